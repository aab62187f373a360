"""Redis is busy or old, or set up with limits."""

import threading
from contextlib import suppress

import pytest
import redis

import streamsim
from streamsim import Worker
from streamsim.errors import ServerError, UnavailableError
from streamsim.events.table import Event, Events
from streamsim.format import entries
from tests.conftest import FIVE_USERS
from tests.support.commands import run_json
from tests.support.model import Model, assert_matches
from tests.support.servers import until
from tests.support.workers import SMALL, running

LOG = "streamsim:{default}:events"


@pytest.fixture
def space(own_server):
    return streamsim.connect(own_server.url, compare="both")


def test_a_worker_waits_while_redis_is_busy(own_server, space, caplog):
    own_server.client.config_set("busy-reply-threshold", 20)

    def hog():
        with suppress(redis.ResponseError):
            own_server.client.eval("while true do end", 0)

    with running(Worker(space)) as errors:
        space.wait(space.rate_many(FIVE_USERS), apply=False)
        (script := threading.Thread(target=hog)).start()
        try:
            until(lambda: "is busy" in caplog.text or errors)
            with pytest.raises(streamsim.RetryableError):
                space.rate("refused", "b", 1)
        finally:
            own_server.client.script_kill()
            script.join()
        space.wait(space.rate("a", "b", 1), timeout=30, apply=False)
    assert errors == []
    assert_matches(space, Model([*FIVE_USERS, ("a", "b", 1)]))


def test_a_small_query_buffer(own_server):
    own_server.client.config_set("client-query-buffer-limit", "1mb")
    space = streamsim.connect(own_server.url)
    space.rate_many((f"{user:0200}", user % 10_000, 1) for user in range(12_000))
    space.wait(timeout=30)
    assert space.info()["ratings"] == 12_000


def test_a_limit_that_cannot_be_asked_for_is_named(own_server):
    space = streamsim.connect(own_server.url)
    space.rate_many((user, user, 1) for user in range(150_000))
    own_server.client.config_set("client-query-buffer-limit", "1mb")
    own_server.client.execute_command("ACL", "SETUSER", "default", "-config")
    with pytest.raises(UnavailableError, match="client-query-buffer-limit"):
        space.wait(timeout=30)


def test_large_entries_under_an_output_limit(own_server, space):
    for at in range(600):
        own_server.client.xadd(LOG, {"user": "a", "item": "b", "rating": at % 5})
    table = Events.of([Event(b"a", b"b", 7, 2**63 - 1)] * 20_000)
    for _ in range(20):
        own_server.client.execute_command("XADD", LOG, "*", *entries.packed(table, 0))
    own_server.client.config_set("client-output-buffer-limit", "normal 2mb 0 0")
    with pytest.raises(redis.ConnectionError):
        own_server.client.xrange(LOG)
    space.wait(timeout=30)
    assert (space.rating("a", "b"), space.info()["events"]) == (7, 400_600)


def test_a_cold_worker_does_not_read_the_long_rows_that_it_appends_to(own_server, space):
    space.rate_many([(f"fan{n}", "hit", 1) for n in range(1500)])
    space.wait(space.rate_many([(f"loner{n}", n, 1) for n in range(1500)]))
    cold = streamsim.connect(own_server.url)
    own_server.client.config_set("client-output-buffer-limit", "normal 2mb 0 0")
    cold.wait(cold.rate("another", "hit", 1), timeout=30)
    assert cold.users.similarity("another", "fan7").overlap == 1


def test_a_huge_rejected_entry_leaves_the_log(own_server, space):
    space.wait(own_server.client.xadd(LOG, {"junk": "x" * 9_000_000}).decode())
    assert own_server.client.memory_usage(LOG) < 100_000
    assert (space.info()["rejected"], space.info()["backlog"]) == (1, 0)


def test_an_idle_timeout_is_no_outage(own_server, space, caplog):
    with running(Worker(space, tuning=SMALL)) as errors:
        space.wait(space.rate_many(FIVE_USERS), apply=False)
        (session,) = (
            c["id"]
            for c in own_server.client.client_list()
            if c["cmd"] == "hmget" and int(c.get("watch", 1))
        )
        own_server.client.config_set("timeout", 1)
        until(lambda: not own_server.client.client_list(client_id=[session]))
        space.wait(space.rate("a", "b", 1), apply=False)
    assert errors == [each for each in caplog.records if each.levelname != "INFO"] == []


def test_redis_6_is_named(own_server, monkeypatch):
    call = streamsim.store.link.Link.call

    def as_redis_6(link, *command):
        return (
            b"redis_version:6.2.14\r\n" if command == ("INFO", "server") else call(link, *command)
        )

    monkeypatch.setattr(streamsim.store.link.Link, "call", as_redis_6)
    with pytest.raises(ServerError, match=r"Redis 6\.2\.14, and streamsim needs Redis 7"):
        streamsim.connect(own_server.url)


def test_a_backlog_with_no_worker_is_a_problem(cli):
    run_json("rate", "a", "b", 1, "--no-wait")
    (problem,) = run_json("info")["problems"]
    assert f"streamsim worker --space {cli}" in problem
    run_json("rate", "a", "b", 2)
    assert run_json("info")["problems"] == []
