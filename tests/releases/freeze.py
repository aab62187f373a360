"""How the files in `format-1/` were written. They are frozen: do not write them again.

This runs only against the commit b30c44f, whose internals it uses. With that commit checked out
in RELEASE:

    PYTHONPATH=RELEASE python tests/releases/freeze.py
"""

import time
from itertools import count
from pathlib import Path

import dumps
import pytest

import streamsim
from streamsim.engine.tuning import Tuning
from tests.faults.test_crashes import wait_and_crash
from tests.support.histories import play, random_events
from tests.support.model import Model
from tests.support.servers import RedisServer

FOLDER = Path(__file__).with_name("format-1")
LOG = "streamsim:{default}:events"
SPLITTING = Tuning(page_cells=4, slice_bytes=200, least_tail=6)
COMPOSED, DECOMPOSED = "\u00e9", "e\u0301"


def stocked(server, **settings):
    """Split pages with tails, removals, an erasure, a rejection, labels and hidden ids."""
    server.client.flushall()
    space, model = streamsim.connect(server.url, compare="both", **settings), Model()
    space.waiter.tuning = SPLITTING
    play(space, model, random_events(1, 60, users=9, items=7))
    server.client.xadd(LOG, {"user": "malformed"})
    space.wait(space.erase_user("u8"))
    model.erase("users", "u8")
    play(space, model, [*random_events(2, 6, users=8, items=7), ("u0", "old", 2.5, 1000)])
    space.wait()
    space.items.label({"i1": "Dune", "i2": "Léon"})
    space.users.hide("u2")
    assert server.client.keys("*:routes")
    assert server.client.keys("*:t:*")
    return space, model


def save(server, name, model):
    events = [(*pair, None if r is None else float(r)) for pair, (r, _) in model.latest.items()]
    dumps.save(server.client, FOLDER / f"{name}.json.gz", ratings=events)


def settled(server):
    space, model = stocked(server, decimals=1, scale=(0, 5))
    save(server, "one-shard", model)
    space.backup(FOLDER / "backup.gz")
    save(server, "three-shards", stocked(server, shards=3)[1])


def unapplied(server):
    space, model = stocked(server, shards=2)
    play(space, model, [*random_events(3, 12), ("u1", "i1", None), ("u3", "i1", 2)])
    space.erase_item("i3")
    model.erase("items", "i3")
    assert {b"packed", b"user"} <= {next(iter(fields)) for _, fields in server.client.xrange(LOG)}
    save(server, "unapplied", model)


def interrupted(server, batch):
    """Once for each step at which the commit's cursor can be left."""
    steps = set()
    for slice in count():
        space, model = stocked(server)
        if batch == "events":
            play(space, model, random_events(4, 10, users=12, items=9))
        else:
            space.erase_user("u1")
            model.erase("users", "u1")
        cursor = wait_and_crash(space, pytest.MonkeyPatch(), slice, after=True)
        if cursor is None:
            return
        if cursor.step not in steps:
            steps.add(cursor.step)
            save(server, f"interrupted-{batch}-{cursor.step}", model)


def spellings(server):
    """Ids that differ only in their Unicode form, with erasures under either form."""
    space, model = stocked(server, shards=2)
    for user, item, rating, timestamp in [
        ("ann", f"Am{COMPOSED}lie", 5, 10),
        ("bob", f"Am{DECOMPOSED}lie", 4, 10),
        ("cy", f"Am{COMPOSED}lie", 1, 10),
        ("cy", f"Am{DECOMPOSED}lie", 2, 20),
        (f"Ren{DECOMPOSED}", "i1", 3, 10),
    ]:
        space.rate(user, item, rating, timestamp)
        model.rate(*(id.replace(DECOMPOSED, COMPOSED) for id in (user, item)), rating, timestamp)
    for name, stored, erased in [
        ("Zo", DECOMPOSED, DECOMPOSED),
        ("Chlo", DECOMPOSED, COMPOSED),
        ("No", COMPOSED, DECOMPOSED),
    ]:
        space.rate(name + stored, "i1", 1, 10)
        space.erase_user(name + erased)
    space.wait()
    space.items.label({f"Am{DECOMPOSED}lie": "A film"})
    space.users.hide(f"Ren{DECOMPOSED}")
    save(server, "spellings", model)
    space.backup(FOLDER / "backup-of-spellings.gz")


def microseconds(server):
    """A producer chose its entry's id, so that all later times were taken for the far future."""
    space, model = stocked(server)
    server.client.xadd(LOG, {"user": "u0", "item": "x", "rating": 1}, f"{time.time_ns() // 1000}-0")
    model.rate("u0", "x", 1)
    play(space, model, [("u1", "x", 2), ("u1", "i1", 3)])
    space.wait(space.erase_user("u7"))
    model.erase("users", "u7")
    save(server, "microseconds", model)


if __name__ == "__main__":
    with RedisServer() as running:
        settled(running)
        unapplied(running)
        interrupted(running, "events")
        interrupted(running, "erasure")
        spellings(running)
        microseconds(running)
