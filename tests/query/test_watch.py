"""Following a pair from Python, the command line and server-sent events."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

import streamsim
from streamsim.errors import SettingsError
from tests.conftest import FIVE_USERS
from tests.support.commands import start
from tests.support.servers import until
from tests.support.service import serving


@pytest.mark.parametrize("shards", [1, 3])
def test_the_present_and_then_each_change(new_space, url, shards):
    space = new_space(url, shards=shards)
    changes = space.users.watch(1, 5, metric="jaccard")
    assert next(changes) == (None, 0, "unknown_id")
    space.wait(space.rate_many(FIVE_USERS))
    assert next(changes) == (0.5, 3, None)
    space.wait(space.rate(2, 107, 1))
    assert changes.wait_briefly() is None
    for item in 104, 105:  # a slow reader gets the latest
        space.wait(space.rate(1, item, 1))
    assert next(changes).overlap == 5
    space.rebuild(shards=2)
    space.wait(space.erase_user(5))
    assert next(changes).reason == "unknown_id"
    changes.close()
    assert list(changes) == []


def test_it_waits_inside_redis_and_leaves_nothing_there(own_server):
    space, client = streamsim.connect(own_server.url), own_server.client
    space.wait(space.rate_many(FIVE_USERS))
    stored, changes = client.dbsize(), space.users.watch(1, 5)
    next(changes)
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, changes)
        until(lambda: client.info("clients")["blocked_clients"])
        assert client.dbsize() == stored
        space.wait(space.rate(1, 104, 1))
        assert coming.result(30) == space.users.similarity(1, 5)
    with pytest.raises(SettingsError):
        space.items.watch(101, 102)


def test_the_command(server, five_users):
    where = "--url", server.url, "--space", five_users.name
    with start("watch", 1, 5, "--json", *where, stdout=subprocess.PIPE) as process:
        try:
            assert json.loads(process.stdout.readline())["overlap"] == 3
            five_users.wait(five_users.rate(1, 104, 1))
            assert json.loads(process.stdout.readline())["overlap"] == 4
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0


def test_over_http(own_server):
    space = streamsim.connect(own_server.url, repeats="add", decimals=1)
    space.wait(space.rate_many((*row, 10) for row in FIVE_USERS))
    with serving(own_server.url, "default", "--no-worker") as service:
        client = service.client
        assert client.get("/v1/items/watch?a=1&b=5").status_code == 400
        with client.stream("GET", "/v1/users/watch?a=1&b=5") as answer:
            assert answer.headers["content-type"].startswith("text/event-stream")
            events = (json.loads(line[5:]) for line in answer.iter_lines() if line[:5] == "data:")
            assert next(events)["overlap"] == 3
            for _ in range(2):
                rating = {"user": 1, "item": 104, "rating": 1}
                client.post("/v1/ratings", json=rating, headers={"Idempotency-Key": "k"})
                client.post("/v1/ratings", json=[rating], headers={"Idempotency-Key": "k"})
            space.wait()
            assert (next(events)["overlap"], space.rating(1, 104)) == (4, 1)
            assert client.post("/v1/expire?before=11").status_code == 202
            space.wait()
            assert next(events)["reason"] == "unknown_id"
        until(lambda: not own_server.client.info("clients")["blocked_clients"])
        calls = own_server.client.info("commandstats")["cmdstat_xread"]["calls"]
        client.get("/v1/wait?timeout=0")
        assert not own_server.client.info("clients")["blocked_clients"]
        assert own_server.client.info("commandstats")["cmdstat_xread"]["calls"] <= calls + 2
        with client.stream("GET", "/v1/users/watch?a=1&b=5") as answer:
            lines = answer.iter_lines()
            assert next(lines).startswith("data:")
            service.process.terminate()
            assert list(lines) == [""]
        assert service.process.wait(30) == 0
        assert "Traceback" not in service.log()
