"""An amount counts once, whatever is repeated, replayed or interrupted."""

from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

import streamsim
from streamsim import InputError, RetryableError
from streamsim.engine.protocol.intake import Intake
from streamsim.engine.tuning import Tuning
from streamsim.errors import UnavailableError
from streamsim.format.receipts import DAY_MS
from streamsim.format.state import Stage
from streamsim.operations.snapshot import Snapshot
from streamsim.store import lanes
from streamsim.store.log import Log
from tests.faults.test_crashes import ONE_UNIT_A_SLICE, wait_and_crash
from tests.support.commands import run, run_json
from tests.support.model import assert_matches
from tests.support.proxy import Proxy
from tests.support.streams import StreamModel, random_writes, write_all

LOG = "streamsim:{default}:events"


@pytest.fixture
def space(own_server):
    return streamsim.connect(own_server.url, repeats="add")


def test_threads_lose_no_count(space):
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: space.rate("a", "x", 1), range(100)))
    space.wait()
    assert space.rating("a", "x") == 100


@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
@pytest.mark.parametrize("repeats", ["replace", "add"])
def test_a_crash_at_every_slice(new_space, monkeypatch, repeats, after):
    stages, settings = set(), {"window": 300, "repeats": repeats}
    for slice in count():
        space, model = new_space(tuning=ONE_UNIT_A_SLICE, **settings), StreamModel(**settings)
        for start in 0, 45:  # these leave free ordinals
            write_all(space, model, [("rate", None, (start, start, 1, start * 100 // 3))])
            space.wait()
        write_all(space, model, random_writes(3, 3, start=45))
        space.wait()
        write_all(space, model, [("rate", "key", ("u2", "new", 1, 1700)), *random_writes(5, 3, 54)])
        if (cursor := wait_and_crash(space, monkeypatch, slice, after)) is None:
            break
        stages.add(cursor.stage)
        write_all(space, model, [("rate", "key", ("u2", "new", 2, 1700)), *random_writes(7, 2, 57)])
        space.wait()
        assert_matches(space, model)
        assert space.verify().ok
    wanted = {Stage.TIMELINE, Stage.RECEIPTS, Stage.USER_SWEEP, Stage.ITEM_SWEEP}
    assert stages >= wanted | ({Stage.AMOUNTS} if repeats == "add" else set())


@pytest.mark.parametrize("job", ["rebuild", "verify", "backup"])
@pytest.mark.parametrize("window", [None, 1500])
@pytest.mark.parametrize("repeats", ["replace", "add"])
def test_a_copy_that_the_stream_overtakes(
    server, new_space, monkeypatch, tmp_path, job, window, repeats
):
    settings = {"window": window, "repeats": repeats}
    space, model, reads = new_space(**settings), StreamModel(**settings), count()
    other, read = streamsim.connect(server.url, space.name), Snapshot._read
    write_all(space, model, random_writes(1, 90))
    space.wait()

    def overtaken(self, *arguments):
        if (at := next(reads)) < 3:
            write_all(other, model, random_writes(2 + at, 20, 90 + 20 * at))
            other.wait()
        return read(self, *arguments)

    monkeypatch.setattr("streamsim.operations.snapshot._FIRST_LISTS", 1)
    monkeypatch.setattr(Snapshot, "_read", overtaken)
    if job == "backup":
        space.backup(tmp_path / "backup")
        space = new_space()
        space.restore(tmp_path / "backup")
        stored = {(user, item) for user, item, _, _ in space.all_ratings()}
        assert stored <= model.history.keys()  # though ordinals have gone to others meanwhile
    elif job == "rebuild":
        space.rebuild(shards=2)
        write_all(space, model, random_writes(9, 10, 150))
        space.wait()
        assert_matches(space, model)
    assert space.verify().examples == []
    assert next(reads) >= 3


@pytest.mark.parametrize("full", [False, True])
def test_a_backup_has_amounts_keys_and_the_cutoff(own_server, new_space, tmp_path, full):
    settings = {"window": 1500, "repeats": "add"}
    space, model = streamsim.connect(own_server.url, **settings), StreamModel(**settings)
    write_all(space, model, random_writes(1, 60))
    space.wait()
    write_all(space, model, [*random_writes(2, 9, 60), ("rate", "last", ("a", "x", 1, 2200))])
    if full:
        own_server.client.setrange("ballast", 70_000_000, "x")
        own_server.client.config_set("maxmemory", 1)
    space.backup(tmp_path / "backup")
    assert bool(space.info()["backlog"]) == full
    copy = new_space()
    copy.restore(tmp_path / "backup")
    assert_matches(copy, model)
    write_all(copy, model, [("rate", "last", ("a", "x", 1, 2200)), *random_writes(3, 30, 69)])
    copy.wait()
    assert_matches(copy, model)


@pytest.mark.parametrize(
    "send", [lambda s: s.rate("a", "b", 1), lambda s: s.rate_many([("a", "b", 1)])]
)
def test_a_lost_reply_is_retried(own_server, space, send):
    space.wait(space.rate("a", "b", 1))
    with Proxy(own_server) as proxy:
        proxy.lose_reply_to = b"lane:"
        space.wait(send(streamsim.connect(proxy.url)))
    assert (proxy.lost, space.rating("a", "b"), space.info()["events"]) == (1, 2, 2)


def test_a_server_that_stays_away_is_given_up_on(own_server, space, monkeypatch):
    monkeypatch.setattr(lanes, "_RETRY_SECONDS", 0.1)
    send = lanes._send

    def last_words(*arguments):
        try:
            return send(*arguments)
        finally:
            own_server.kill()

    with Proxy(own_server) as proxy:
        (producer := streamsim.connect(proxy.url)).rate("a", "b", 1)
        proxy.lose_reply_to = b"lane:"
        monkeypatch.setattr(lanes, "_send", last_words)
        with pytest.raises(RetryableError, match="has a key is safe to send again"):
            producer.rate("a", "b", 1)


def test_lanes_are_forgotten(own_server, space):
    def noted():
        return [f for f in own_server.client.hkeys(space._catalog.keys.meta) if b"lane" in f]

    for _ in range(50):
        streamsim.connect(own_server.url, repeats="add").rate("a", "b", 1)
    (own,) = noted()
    own_server.client.hset(space._catalog.keys.meta, "lane:1700000000:old", 9)
    space.wait()
    assert noted() == [own]


def test_a_key_is_used_once_by_any_way_in(own_server, space):
    space.rate("a", "x", 1, key="k")
    space.rate_many([("a", "x", 2), ("a", "y", 2)], key="k")
    own_server.client.xadd(LOG, {"user": "a", "item": "x", "rating": 4, "key": "k"})
    space.wait(space.unrate("a", "x", key="k"))
    run("rate", "a", "x", 8, "--key", "k", "--url", own_server.url)
    space.rebuild(shards=2)
    space.wait(space.rate("a", "x", 16, key="k"))
    assert (space.users.ratings("a"), space.info()["duplicates"]) == ({"x": 1}, 6)
    with pytest.raises(InputError, match="1 to 256 bytes"):
        space.rate("a", "x", 1, key="")


def test_an_event_that_is_set_aside_does_not_use_its_key(own_server, space):
    space.create()
    for rating in "oops", 3, 3:
        own_server.client.xadd(LOG, {"user": "a", "item": "x", "rating": rating, "key": 1})
    space.wait()
    assert space.rating("a", "x") == 3


@pytest.mark.parametrize("batch_events", [1, 1000])
def test_keys_are_forgotten_after_a_day(own_server, space, batch_events):
    space._waiter.tuning = Tuning(batch_events=batch_events)
    space.create()
    start = 1_700_000_000_000
    for days in 0, 0.99, 1.01, 1.5, 9:
        entry = {"user": "a", "item": "x", "rating": 1, "key": "k"}
        own_server.client.xadd(LOG, entry, f"{start + int(days * DAY_MS)}-0")
    space.wait()
    assert (space.rating("a", "x"), len(own_server.client.keys("*:receipts:*"))) == (3, 1)
    space.wait(space.rate("a", "x", 1))
    assert own_server.client.keys("*:receipts:*") == []


def test_a_worker_keeps_no_keys_in_memory(space, monkeypatch):
    held, note = [], Intake.note_stored
    monkeypatch.setattr(
        Intake, "note_stored", lambda s: (note(s), held.append(len(s._duplicates.known)))
    )
    space._waiter.tuning = Tuning(batch_events=5)
    for number in range(40):
        space.rate("a", "x", 1, key=number // 2)
    space.wait()
    assert (space.rating("a", "x"), len(held), max(held) <= 1) == (20, 8, True)


def fail_at(monkeypatch, table):
    append, tables = Log.append_table, count()

    def failing(*arguments):
        if next(tables) == table:
            raise UnavailableError("gone")
        return append(*arguments)

    monkeypatch.setattr(Log, "append_table", failing)


def test_a_large_write_that_is_sent_again_is_completed(space, monkeypatch):
    monkeypatch.setattr("streamsim.events.table.TABLE_EVENTS", 10)
    fail_at(monkeypatch, 2)
    with pytest.raises(RetryableError, match="The first 20 rows were logged"):
        space.rate_many([("a", "x", 1)] * 35, key="k")
    for rows in 35, 35, 60, 5:
        space.wait(space.rate_many([("a", "x", 1)] * rows, key="k"))
        assert space.rating("a", "x") == 35


def test_an_interrupted_load_is_run_again(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("streamsim.files.ratings.TABLE_EVENTS", 10)
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    first.write_text("user,item,rating\n" + "a,x,1\n" * 35)
    second.write_text("user,item,rating\nb,y,1\na,x,100\n")
    fail_at(monkeypatch, 2)
    run("load", first, "--repeats", "add", expect=3)
    assert run_json("load", first)["duplicates"] == 20
    assert "Skipped 35 that were loaded before" in run("load", second, first).stdout
    assert run_json("ratings", "a") == {"x": 135}
    run("load", first, "--again")
    assert run_json("ratings", "a") == {"x": 170}


def test_loading_twice_does_not_undo_a_rating(cli, tmp_path):
    (file := tmp_path / "ratings.csv").write_text("user,item,rating\na,x,1\nb,x,2\n")
    run("load", file)
    run("rate", "a", "x", 5)
    assert "Loaded 0 ratings" in run("load", file).stdout
    assert run_json("ratings", "a") == {"x": 5}
