"""One worker for many spaces."""

import threading

import pytest

import streamsim
from streamsim import Worker
from streamsim.engine.protocol.writer import Writer
from streamsim.engine.tuning import Tuning
from tests.conftest import FIVE_USERS
from tests.support.commands import run, run_json
from tests.support.model import Model, assert_matches
from tests.support.servers import until
from tests.support.workers import running


@pytest.fixture
def first(own_server, monkeypatch):
    monkeypatch.setattr("streamsim.client.worker._LINGER_SECONDS", 0)
    return streamsim.connect(own_server.url)


def applied(space, position=None):
    space.wait(position, timeout=60, apply=False)


def test_spaces_are_listed_until_they_are_dropped(own_server, first):
    first.beside("made").create()
    first.beside("sharded", shards=2).rate(1, 1, 1)
    own_server.client.xadd("streamsim:{läg}:events", {"user": 1, "item": 1, "rating": 1})
    assert streamsim.spaces(own_server.url) == first.spaces() == ["läg", "made", "sharded"]
    first.beside("made").drop()
    assert run_json("spaces", "--url", own_server.url) == first.spaces() == ["läg", "sharded"]


def test_new_spaces_are_served_and_sleep_when_idle(own_server, first):
    with running(Worker(first, all_spaces=True)) as errors:
        spaces = [first.beside(f"shop{n}", shards=1 + n % 2) for n in range(6)]
        for space in spaces:
            space.rate_many([*FIVE_USERS, ("gone", 101, 1)])
        own_server.client.xadd("streamsim:{raw}:events", {"user": 1, "item": 1, "rating": 1})
        for space in *spaces, first.beside("raw"):
            applied(space)
        until(lambda: not list(own_server.client.scan_iter("*:lease")))
        for space in spaces:
            assert space.info()["workers"] == 1
            applied(space, space.erase_user("gone"))
            assert_matches(space, Model(FIVE_USERS))
    assert (errors, first.exists(), spaces[0].info()["workers"]) == ([], False, 0)


def test_a_wait_leaves_the_work_to_a_worker_that_sleeps(own_server, first, monkeypatch):
    monkeypatch.setattr("streamsim.client.waiting._GRACE_SECONDS", 60)
    other, batches = first.beside("other"), []
    with running(Worker(first, other, on_batch=batches.append)):
        applied(other, other.rate(1, 1, 1))
        until(lambda: not list(own_server.client.scan_iter("*:lease")))
        other.wait(other.rate(2, 1, 1))
    assert [(batch.space, batch.events) for batch in batches] == [("other", 1)] * 2


def test_neither_a_long_batch_nor_a_loss_holds_up_other_spaces(
    own_server, first, monkeypatch, caplog
):
    slow, lost, quick = map(first.beside, ("slow", "lost", "quick"))
    lost.wait(lost.rate(1, 1, 1))
    own_server.client.delete("streamsim:{lost}:events")
    entered, release, apply = threading.Event(), threading.Event(), Writer.apply

    def stalling(writer, batch):
        if batch.logged > 1:
            entered.set()
            release.wait(60)
        apply(writer, batch)

    monkeypatch.setattr(Writer, "apply", stalling)
    with running(Worker(first, all_spaces=True)) as errors:
        slow.rate_many(FIVE_USERS)
        assert entered.wait(60)
        until(lambda: "cannot apply the log of 'lost'" in caplog.text)
        applied(quick, quick.rate(1, 1, 1))
        assert slow.info()["ratings"] == 0
        release.set()
        applied(slow)
    assert errors == []


def test_spaces_share_one_cache(first):
    spaces, limit = [first, *map(first.beside, "abc")], 1_500_000
    worker = Worker(*spaces, tuning=Tuning(cache_bytes=limit))
    with running(worker):
        for space in spaces:
            applied(space, space.rate_many(FIVE_USERS))
        until(lambda: sum(each.duty.cached_bytes() for each in worker._charges.values()) <= limit)
        for space in spaces:
            applied(space, space.unrate(1, 101))
            assert_matches(space, Model(FIVE_USERS[1:]))


@pytest.mark.parametrize(
    ("options", "left"),
    [(["--space", "a", "--space", "b"], [0, 0, 1]), (["--all-spaces"], [0] * 3)],
)
def test_the_command(own_server, first, options, left):
    spaces = list(map(first.beside, "abc"))
    for space in spaces:
        space.rate(1, 1, 1)
    run("worker", "--burst", "--url", own_server.url, *options)
    assert [space.info()["backlog"] for space in spaces] == left


def test_a_worker_that_is_starting_is_no_problem(first, monkeypatch):
    compiled = threading.Event()
    monkeypatch.setattr("streamsim.engine.warmup.warm_up", lambda: compiled.wait(60))
    first.rate(1, 1, 1)
    assert "no worker is running" in first.info()["problems"][0]
    with running(Worker(first)):
        until(lambda: first.info()["worker_starting"])
        assert first.info()["problems"] == []
        compiled.set()
        applied(first)
        assert not first.info()["worker_starting"]


def test_a_worker_that_died_asleep_is_given_no_shard(first):
    (sharded := first.beside("sharded", shards=2)).create()
    sharded._catalog.workers.join("died asleep", 600_000)
    with running(Worker(first, sharded)):
        applied(sharded, sharded.rate_many(FIVE_USERS))
        assert sharded.info()["workers"] == 2
