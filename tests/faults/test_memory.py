"""Redis is full, or would be."""

import gc
from contextlib import suppress
from functools import partial
from itertools import count

import pytest
import redis

import streamsim
from streamsim import Worker
from streamsim.engine.tuning import Tuning
from streamsim.errors import OverloadedError
from streamsim.store.fence import Fence
from tests.conftest import FIVE_USERS
from tests.scaling.test_security import documented_acls
from tests.support.commands import run
from tests.support.histories import play, random_events
from tests.support.model import Model, assert_matches
from tests.support.moves import restless
from tests.support.servers import until
from tests.support.workers import SMALL, mid_batch, running

LOG = "streamsim:{default}:events"


@pytest.fixture
def space(own_server):
    return streamsim.connect(own_server.url, compare="both")


def leave_room(server, size):
    server.client.config_set("maxmemory", server.client.info()["used_memory"] + size)


def use_up_the_overdraft(server):
    server.client.setrange("ballast", 70_000_000, "x")


def fill_up_at(server, monkeypatch, slice):
    """Redis turns out to be full as a worker is about to write one of its slices."""
    write, slices = Fence.write, count()

    def filling(self, commands, cursor, wait):
        if next(slices) == slice:
            server.client.config_set("maxmemory", 1)
        write(self, commands, cursor, wait=True)

    monkeypatch.setattr(Fence, "write", filling)


def refusals(server):
    return server.client.info("errorstats").get("errorstat_OOM", {}).get("count", 0)


def test_memory_full(own_server, space, caplog):
    model = Model(FIVE_USERS)
    space.wait(space.rate_many(FIVE_USERS))
    play(space, model, random_events(1, 50))
    own_server.client.config_set("maxmemory", 1)
    own_server.client.script_flush()
    for write in lambda: space.rate(1, 1, 1), lambda: space.rate_many([(1, 1, 1)]), space.wait:
        with pytest.raises(OverloadedError, match="out of memory") as raised:
            write()
        assert isinstance(raised.value, streamsim.RetryableError)
    assert space.users.similarity(1, 5).overlap == 3
    assert space.recommend(1)
    assert space.verify().ok
    assert "memory is full" in space.info()["problems"][0]
    with running(Worker(space)) as errors:
        until(lambda: "out of memory" in caplog.text)
        own_server.client.config_set("maxmemory", 0)
        space.wait(apply=False, timeout=60)
    assert errors == space.info()["problems"] == []
    assert_matches(space, model)


def test_a_batch_that_has_begun_is_finished(own_server, space, monkeypatch):
    model, space._waiter.tuning = Model(), Tuning(slice_bytes=20_000)
    play(space, model, random_events(1, 300, users=40))
    space.wait()
    play(space, model, random_events(2, 60, users=40))
    fill_up_at(own_server, monkeypatch, 1)
    space.wait()
    assert refusals(own_server)
    assert_matches(space, model)


def test_but_not_past_the_overdraft(own_server, space, monkeypatch):
    model, space._waiter.tuning = Model(), SMALL
    play(space, model, random_events(1, 100))
    use_up_the_overdraft(own_server)
    fill_up_at(own_server, monkeypatch, 3)
    with pytest.raises(OverloadedError):
        space.wait()
    assert mid_batch(space)
    own_server.client.delete("ballast")
    assert space.verify().ok
    assert_matches(space, model)


def test_a_worker_that_was_replaced_cannot_overdraw(own_server, space, monkeypatch):
    space.wait(space.rate_many(FIVE_USERS))
    space.erase_user(1)
    own_server.client.config_set("maxmemory", 1)
    shard, force = space._catalog.shards(space._catalog.read())[0], Fence._force

    def replaced(self, transaction):
        assert own_server.client.hdel(shard.keys.state, "owner")
        return force(self, transaction)

    monkeypatch.setattr(Fence, "_force", replaced)
    with pytest.raises(streamsim.errors.WaitTimeoutError):
        space.wait(timeout=0.3)
    assert refusals(own_server)
    assert_matches(space, Model(FIVE_USERS))


def test_ratings_fill_redis_and_all_else_goes_on(own_server, space, tmp_path):
    where, users = ("--url", own_server.url), count()
    leave_room(own_server, 12_000_000)

    def stream():
        while True:
            space.wait(space.rate_many((n := next(users), n % 50, 1 + n % 5) for _ in range(1000)))

    with pytest.raises(OverloadedError, match="out of memory"):
        stream()
    info = space.info()
    assert (info["ratings"] > 15_000, info["wide_items"]) == (True, 50)
    leave_room(own_server, 200_000)
    with pytest.raises(redis.OutOfMemoryError):  # noqa: PT012
        for user in users:  # a plain XADD is not held back, so these wait in the log
            own_server.client.xadd(LOG, {"user": user, "item": "late", "rating": 1})

    run("erase", 7, *where)
    assert (space.users.ratings(7), space.info()["backlog"]) == ({}, 0)
    assert "memory is full" in space.info()["problems"][0]
    with pytest.raises(OverloadedError):
        space.rate("a", "b", 1)
    ratings = space.info()["ratings"]
    assert ratings > info["ratings"] + 1000
    assert space.verify().ok
    assert space.backup(tmp_path / "backup") == ratings
    assert len(run("export", *where).stdout.splitlines()) == 1 + ratings
    assert space.drop()
    space.wait(space.rate("a", "b", 1))


def test_the_documented_acls_can_erase_when_it_is_full(own_server):
    space, model = streamsim.connect(own_server.url, "movies"), Model(FIVE_USERS)
    space.wait(space.rate_many(FIVE_USERS))
    space.users.label({1: "Ann"})
    for rule in documented_acls():
        own_server.client.execute_command(*rule.split())
    producer, worker = (
        streamsim.connect(own_server.url.replace("//", f"//{user}:PASSWORD@"), "movies")
        for user in ("producer", "worker")
    )
    play(producer, model, random_events(1, 50))
    own_server.client.config_set("maxmemory", 1)
    producer.erase_user(1)
    model.erase("users", "1")
    with running(Worker(worker)) as errors:
        producer.wait(apply=False, timeout=60)
        until(lambda: own_server.client.xlen(space._catalog.keys.log) == 1)
    assert (errors, space.users.labels([1])) == ([], {})
    assert_matches(space, model)


def test_a_backlog_that_could_not_be_applied_is_refused(own_server, space):
    leave_room(own_server, 10_000_000)
    with pytest.raises(OverloadedError, match="would be out of memory with 200,000 events"):
        space.rate_many((n, n, 1) for n in range(200_000))
    assert space.info()["backlog"] == 0


def dense(users, items):
    return [(user, item, 1 + user * item % 5) for user in range(users) for item in range(items)]


def test_pairs_give_way_and_come_back(own_server):
    space = streamsim.connect(own_server.url)
    space.wait(space.rate_many(dense(1500, 3)))
    expected, used = space.users.neighbors(1), space.info()["memory_used_bytes"]
    own_server.client.config_set("maxmemory", used // 2)
    with restless(), running(Worker(space)) as errors:
        until(lambda: space.info()["wide"] == 3)
        assert refusals(own_server)
        assert (space.info()["wide_reason"], space.info()["problems"]) == ("memory", [])
        assert space.users.neighbors(1) == expected
        own_server.client.config_set("maxmemory", 0)
        until(lambda: space.info()["wide"] == 0)
    assert (errors, space.users.neighbors(1), space.verify().ok) == ([], expected, True)


def test_one_space_makes_room_for_another(own_server):
    first, second = (streamsim.connect(own_server.url, name) for name in ("first", "second"))
    leave_room(own_server, 30_000_000)
    first.wait(first.rate_many(dense(1350, 3)))
    assert first.info()["wide"] == 0
    assert first.info()["memory_used_bytes"] > 14_000_000

    def is_taken(rows):
        with suppress(OverloadedError):
            second.wait(second.rate_many(rows))
            return True

    with restless(), running(Worker(first)):
        for start in range(0, 40_000, 2000):
            until(partial(is_taken, [(n, n, 1) for n in range(start, start + 2000)]))
    assert (first.info()["wide"], second.info()["ratings"]) == (3, 40_000)
    assert first.verify().ok


def test_a_backup_of_a_full_redis_has_what_waits_in_the_log(own_server, space, new_space, tmp_path):
    model = Model()
    play(space, model, random_events(1, 80))
    space.users.label({"u1": "Gone", "u2": "Kept"})
    space.wait()
    play(space, model, random_events(2, 80))
    space.erase_user("u1")
    model.erase("users", "u1")
    play(space, model, [("u1", "late", 1, 5), ("u2", "i1", 2)])
    use_up_the_overdraft(own_server)
    own_server.client.config_set("maxmemory", 1)
    written = space.backup(tmp_path / "backup")
    assert space.info()["backlog"] > 80

    copy = new_space()
    copy.restore(tmp_path / "backup")
    copy.wait(copy.rate("u1", "late", 1, 5))
    assert_matches(copy, model)
    assert (written, copy.users.labels(["u1", "u2"])) == (copy.info()["ratings"], {"u2": "Kept"})


def test_retrying_on_a_full_redis_leaves_no_cache_or_batch_behind(own_server, space, monkeypatch):
    space._waiter.tuning = SMALL
    space.rate_many(dense(100, 3))
    use_up_the_overdraft(own_server)
    fill_up_at(own_server, monkeypatch, 3)

    def retry(times):
        """Returns how many caches and batches are then held, and how many writes were refused."""
        for _ in range(times):
            with pytest.raises(OverloadedError):
                space.wait()
        held = sum(type(each).__name__ in ("Mirror", "Plan") for each in gc.get_objects())
        return held, refusals(own_server)

    gc.disable()
    try:
        held, refused = retry(3)
        held_later, refused_later = retry(8)
    finally:
        gc.enable()
    assert refused_later >= refused + 8
    assert 0 < held_later <= held
