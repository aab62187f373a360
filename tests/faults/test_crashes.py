"""A worker dies, stalls or is replaced."""

import signal
import subprocess
from copy import deepcopy
from itertools import count, permutations, product

import pytest

import streamsim
from streamsim.engine.tuning import Tuning
from streamsim.events.ids import KINDS
from streamsim.format.state import Stage
from streamsim.query.view import View
from streamsim.store.fence import Fence
from tests.support.histories import play, random_events
from tests.support.model import Model, assert_matches, stored_sums
from tests.support.moves import wanting
from tests.support.servers import until
from tests.support.workers import Load, Processes, lease_holders, mid_batch

ONE_UNIT_A_SLICE = Tuning(page_cells=2, slice_bytes=200, least_tail=3)


class CrashError(Exception):
    pass


def wait_and_crash(space, monkeypatch, slice, after):
    """Apply the log, dying just before or after one slice. Returns its cursor, if it came."""
    write, slices = Fence.write, count()

    def crashing(self, packed, cursor, wait):
        if next(slices) != slice:
            return write(self, packed, cursor, wait=wait)
        if after:
            write(self, packed, cursor, wait=True)
        raise CrashError(cursor)

    with monkeypatch.context() as patch:
        patch.setattr(Fence, "write", crashing)
        try:
            space.wait()
        except CrashError as crash:
            return crash.args[0]


OF_TIME = Stage.AMOUNTS, Stage.TIMELINE, Stage.RECEIPTS, Stage.USER_SWEEP, Stage.ITEM_SWEEP
"""`test_once.py` crashes in these."""
MOVES = {
    "widening": {Stage.USER_WIDENING, Stage.ITEM_WIDENING},
    "narrowing": {Stage.USER_NARROWING, Stage.ITEM_NARROWING},
}


def assert_not_torn(space, before, after):
    """Each pair counts each shared rating once, with either side's as it was or as it will be."""
    for kind in KINDS:
        tables, rows = [each.by(kind.plural) for each in (before, after)], stored_sums(space, kind)
        for a, b in permutations(tables[0].keys() & tables[1].keys(), 2):
            terms = []
            for feature in {f for table in tables for f in table[a]}:
                sides = ([table[side].get(feature) for table in tables] for side in (a, b))
                steps = [[int(r * 10**4) for r in pair] for pair in product(*sides) if all(pair)]
                terms.append({(1, x, y, x * x, y * y, x * y) for x, y in steps})
                if len(steps) < 4:
                    terms[-1].add((0,) * 6)
            possible = {tuple(map(sum, zip(*chosen, strict=True))) for chosen in product(*terms)}
            assert rows.get((a, b), (0,) * 6) in possible
            pair = View(space._catalog).readers[0].pair(kind, a.encode(), b.encode())
            assert tuple(pair) in possible


# Redis is the same before one slice as after the last, so one case is enough for "before".
@pytest.mark.parametrize(
    ("move", "after"), [("none wide", False), *((move, True) for move in ("some wide", *MOVES))]
)
@pytest.mark.parametrize("batch", ["events", "erasure"])
def test_a_crash_at_every_slice(server, new_space, monkeypatch, batch, move, after):
    wide_at_first = move in ("some wide", "narrowing")
    wide_later = move in ("some wide", "widening")
    stages = set()
    for slice in count():
        space, model = new_space(tuning=ONE_UNIT_A_SLICE, compare="both"), Model()
        play(space, model, random_events(1, 14, users=4, items=3))
        with wanting(lambda ordinal: wide_at_first and ordinal != 1):
            space.wait()
        before = deepcopy(model)
        if batch == "events":
            play(space, model, random_events(2, 14, users=5, items=4))
            server.client.xadd(space._catalog.keys.log, {"user": "malformed"})
        else:
            space.erase_user("u1")
            model.erase("users", "u1")
        with wanting(lambda ordinal: wide_later and ordinal != 1):
            cursor = wait_and_crash(space, monkeypatch, slice, after)
            if cursor is None:
                break
            stages.add(cursor.stage)
            assert_not_torn(space, before, model)
            # A successor, whose slices are of another size, dies too before a third finishes.
            successor = streamsim.connect(server.url, space.name)
            successor._waiter.tuning = Tuning(page_cells=3, slice_bytes=2500)
            wait_and_crash(successor, monkeypatch, 1, after)
            space.wait()
            assert space.verify().ok
        assert_matches(space, model)
        assert space.info()["rejected"] == (batch == "events")
    assert bool(space.info()["wide"]) == wide_later
    # The last stage shares its slice with the end of the batch, and an erasure adds no names.
    unreached = {Stage.POSITION, *([Stage.USER_NAMES, Stage.ITEM_NAMES] * (batch == "erasure"))}
    unreached.update(OF_TIME, *(each for name, each in MOVES.items() if name != move))
    assert stages == set(Stage) - unreached


def stopped_mid_batch(space, worker):
    """Freeze a worker at a moment when it has a batch half written."""

    def attempt():
        worker.send_signal(signal.SIGSTOP)
        if all(mid_batch(space) for _ in range(20)):  # what it had sent has time to arrive
            return True
        worker.send_signal(signal.SIGCONT)
        return False

    until(attempt, what="a batch in progress")


def test_kill_9_under_load(server, space):
    with Processes(server.url, space.name) as workers, Load(space) as load:
        for _ in range(2):
            before = lease_holders(space)
            worker = workers.start()
            until(lambda before=before: lease_holders(space) not in (before, [None]))
            stopped_mid_batch(space, worker)
            worker.kill()
            assert worker.wait() == -signal.SIGKILL
            assert mid_batch(space)
    space.wait()
    assert_matches(space, load.model)


def test_a_frozen_worker_is_replaced_and_then_writes_nothing(own_server):
    space, client = streamsim.connect(own_server.url, compare="both"), own_server.client
    with Processes(own_server.url, space.name) as workers:
        with Load(space) as load:
            frozen = workers.start(stderr=subprocess.PIPE, text=True)
            first = until(lambda: lease_holders(space)[0])
            replacement = workers.start()
            until(lambda: space.info()["workers"] == 2)
            stopped_mid_batch(space, frozen)
            lease = space._catalog.shards(space._catalog.read())[0].keys.lease
            assert 0 < client.pttl(lease) <= 3000  # the manual promises a takeover in about 3 s
            until(lambda: lease_holders(space)[0] not in (first, None))
        space.wait(apply=False)

        def dump():
            keys = client.scan_iter("*:[0-9a-f]???????:*")
            return {key: client.dump(key) for key in keys}

        replacement.send_signal(signal.SIGSTOP)  # or it would go on moving features
        until(lambda: dump() == dump(), what="its last slice")
        before = dump()
        frozen.send_signal(signal.SIGCONT)
        assert "left shard 0" in frozen.stderr.readline()
        assert dump() == before
        replacement.send_signal(signal.SIGCONT)
    assert_matches(space, load.model)
