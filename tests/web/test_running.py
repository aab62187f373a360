"""The service as processes: stopping, supervising, and losing Redis."""

import os
import re
import signal
import socket
import subprocess
import threading
from itertools import count

import httpx
import pytest

import streamsim
from tests.support.commands import run, start
from tests.support.servers import free_port, until
from tests.support.service import answers, serving


@pytest.fixture
def server(own_server):
    """The service's worker takes on every space, and so must not see those of other tests."""
    return own_server


def worker_pids(space):
    return [int(name.split(":")[1]) for name in space._catalog.workers.alive()]


def test_sigterm_under_load_loses_nothing_acknowledged(server, space):
    acknowledged = []

    def produce(user):
        try:
            for item in count():
                event = {"user": user, "item": item, "rating": 1}
                service.client.post("/v1/ratings", json=event).raise_for_status()
                acknowledged.append((user, item))
        except httpx.TransportError:
            return

    with serving(server.url, space.name, "--compare", "both", "--processes", 2) as service:
        producers = [threading.Thread(target=produce, args=(user,)) for user in "abc"]
        for producer in producers:
            producer.start()
        until(lambda: len(acknowledged) > 100 and space.info()["ratings"])
        service.process.terminate()
        assert service.process.wait(60) == 0
        for producer in producers:
            producer.join()
    assert worker_pids(space) == []
    space.wait()
    stored = {user: space.users.ratings(user) for user in "abc"}
    assert all(str(item) in stored[user] for user, item in acknowledged)


def test_the_worker_is_restarted_and_never_left_behind(server, space):
    with serving(server.url, space.name, "--compare", "both", "--processes", 2) as service:
        (first,) = until(lambda: worker_pids(space))
        os.kill(first, signal.SIGKILL)
        event = {"user": 1, "item": 1, "rating": 1}
        assert (
            service.client.post("/v1/ratings?wait=true&timeout=60", json=event).status_code == 200
        )
        assert "the worker exited" in service.log()
        service.process.kill()
        until(lambda: not worker_pids(space) and not answers(f"{service.url}/health/live"))


def test_a_write_that_is_waiting_at_shutdown_is_acknowledged(server, space):
    with serving(server.url, space.name, "--compare", "both", "--no-worker") as service:
        stopper = threading.Thread(
            target=lambda: until(lambda: space.info()["backlog"]) and service.process.terminate()
        )
        stopper.start()
        event = {"user": 1, "item": 1, "rating": 1}
        assert (
            service.client.post("/v1/ratings?wait=true&timeout=60", json=event).status_code == 202
        )
        stopper.join()


def test_redis_full_or_away_is_503(own_server):
    with serving(own_server.url, "default", "--no-worker") as service:
        own_server.client.config_set("maxmemory", 1)
        full = service.client.post("/v1/ratings", json={"user": 1, "item": 1, "rating": 1})
        assert (full.status_code, full.json()["error"], full.headers["Retry-After"]) == (
            503,
            "overloaded",
            "1",
        )
        own_server.kill()
        paths = "/health/live", "/health/ready", "/v1/users/similarity?a=1&b=2"
        assert [service.client.get(path).status_code for path in paths] == [200, 503, 503]
        for path in "/metrics", "/metrics?space=other":
            assert re.search(r'streamsim_up\{space="\w+"\} 0', service.client.get(path).text)
        own_server.start()
        assert [service.client.get(path).status_code for path in paths] == [200] * 3


def test_a_workers_own_metrics(server, cli):
    port, space = free_port(), streamsim.connect(server.url, cli)
    worker = start("worker", "--metrics-port", port, stderr=subprocess.DEVNULL)
    try:
        space.wait(space.rate("a", "b", 1), apply=False)
        url = f"http://127.0.0.1:{port}/metrics"
        until(
            lambda: (
                answers(url)
                and f'seconds_count{{space="{cli}"}} 1.0' in httpx.get(url, trust_env=False).text
            )
        )
        assert answers(f"{url}?space={cli}")
        assert httpx.get(f"{url}?space=other", trust_env=False).status_code == 404
    finally:
        worker.terminate()
    assert worker.wait(60) == 0


@pytest.mark.parametrize("processes", [1, 2])
def test_a_metrics_port_in_use_is_bad_input(cli, processes):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refused = run(
            "worker", "--burst", "--processes", processes, "--metrics-port", port, expect=2
        )
    assert f"port {port} (Address already in use); try another --metrics-port" in refused.stderr
