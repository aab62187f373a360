"""Redis loses a reply, dies, fills up or loses part of the log."""

import os
import signal

import pytest

import streamsim
from streamsim import Worker
from streamsim.errors import LogLostError, OverloadedError, ServerError
from streamsim.store.local import LocalServer
from tests.conftest import FIVE_USERS
from tests.support.commands import run
from tests.support.histories import play, random_events
from tests.support.model import Model, assert_matches
from tests.support.proxy import Proxy
from tests.support.servers import until
from tests.support.workers import SMALL, Load, running

LOG = "streamsim:{default}:events"


@pytest.fixture
def space(own_server):
    return streamsim.connect(own_server.url, compare="both")


@pytest.mark.parametrize("request_has", [b"RPUSH", b"APPEND", b"SETRANGE", b"MAXLEN"])
def test_the_workers_reply_is_lost(own_server, space, request_has):
    model = Model()
    play(space, model, random_events(1, 100))
    space.wait()
    play(space, model, random_events(2, 30))
    with Proxy(own_server) as proxy:
        proxy.lose_reply_to = request_has
        with running(Worker(streamsim.connect(proxy.url), tuning=SMALL)) as errors:
            space.wait(apply=False, timeout=60)
            until(lambda: proxy.lost)
    assert (proxy.lost, errors) == (1, [])
    assert_matches(space, model)


def test_kill_9_of_the_private_server(tmp_path):
    space, reader = streamsim.connect(tmp_path, compare="both"), streamsim.connect(tmp_path)
    pids = set()
    try:
        with running(Worker(space, tuning=SMALL)) as errors:
            with Load(space) as load:
                for _ in range(3):
                    space.wait(apply=False, timeout=60)
                    assert reader.users.similarity("u1", "u2").overlap >= 0
                    pids.add(pid := int((tmp_path / "redis.pid").read_text()))
                    os.kill(pid, signal.SIGKILL)
                    until(lambda sent=load.events: load.events > sent + 40)
            space.wait(apply=False, timeout=60)
        assert (len(pids), errors) == (3, [])
        assert_matches(reader, load.model)
    finally:
        LocalServer(tmp_path).stop()


def deleted(client, last):
    assert client.delete(LOG)


def trimmed(client, last):
    assert client.xtrim(LOG, maxlen=0, approximate=False)


def entry_removed(client, last):
    assert client.xdel(LOG, last)


def position_reissued(client, last):
    ((position, _), *_) = client.xrange(LOG)
    client.delete(LOG)
    client.xadd(LOG, {"user": "x", "item": "y", "rating": "nan"}, position)


@pytest.mark.parametrize("fault", [deleted, trimmed, entry_removed, position_reissued])
def test_a_broken_log_stops_the_worker_until_a_rebuild(own_server, space, fault):
    space.wait(space.rate_many(FIVE_USERS))
    fault(own_server.client, space.rate("lost", "event", 1))
    space.rate("later", "event", 2)
    for _ in "found", "remembered":
        assert (
            "streamsim rebuild"
            in run("worker", "--burst", "--url", own_server.url, expect=1).stderr
        )
    assert "streamsim rebuild" in space.info()["problems"][0]
    with pytest.raises(LogLostError):
        space.wait()

    space.rebuild()
    space.wait(space.rate("after", "event", 3))
    assert_matches(space, Model([*FIVE_USERS, ("later", "event", 2), ("after", "event", 3)]))
    assert space.info()["problems"] == []


def test_a_position_that_was_passed_over_is_not_visible(own_server, space):
    space.wait(space.rate_many(FIVE_USERS))
    entry_removed(own_server.client, lost := space.rate("lost", "event", 1))
    with pytest.raises(LogLostError):
        space.wait(space.rate("later", "event", 2))
    assert space.rating("later", "event") == 2
    with pytest.raises(LogLostError):
        space.wait(lost)


def test_a_log_trimmed_before_it_was_ever_read(own_server, space):
    space.rate_many(FIVE_USERS)
    space.rate("a", "b", 1)
    assert own_server.client.xtrim(LOG, maxlen=1, approximate=False) == 1
    with pytest.raises(LogLostError):
        space.wait()


def test_a_server_that_goes_back_in_time_is_noticed(own_server, space):
    with running(Worker(space)) as errors:
        space.wait(space.rate_many(FIVE_USERS), apply=False)
        own_server.client.save()
        space.wait(space.rate("lost", "event", 1), apply=False)
        own_server.kill()
        own_server.start()
        assert space.rating("lost", "event") is None
        until(lambda: errors)
    assert isinstance(errors[0], LogLostError)
    space.rebuild()
    assert_matches(space, Model(FIVE_USERS))


def test_a_server_that_evicts_is_refused(own_server, space):
    own_server.client.config_set("maxmemory-policy", "allkeys-lru")
    for write in space.create, lambda: space.rate(1, 1, 1):
        with pytest.raises(ServerError, match="maxmemory-policy allkeys-lru"):
            write()
    assert own_server.client.dbsize() == 0
    own_server.client.config_set("maxmemory-policy", "volatile-lru")
    space.rate(1, 1, 1)
    own_server.client.config_set("maxmemory-policy", "allkeys-lfu")
    with pytest.raises(ServerError, match="noeviction"):
        space.wait()
    assert "allkeys-lfu" in space.info()["problems"][0]


def test_a_long_backlog_turns_producers_away(own_server):
    space = streamsim.connect(own_server.url, max_backlog=22)
    space.rate_many(FIVE_USERS)
    space.rate("a", "b", 1)
    with pytest.raises(OverloadedError, match="22 events are waiting"):
        space.rate("a", "b", 2)
    space.wait()
    space.wait(space.rate("a", "b", 3))
    assert space.info()["events"] == 23
