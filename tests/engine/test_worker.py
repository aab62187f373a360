import signal
import subprocess
import sys

import pytest

import streamsim
from streamsim import Worker
from streamsim.engine.protocol.consumer import Consumer
from streamsim.engine.tuning import Tuning
from streamsim.errors import WaitTimeoutError
from streamsim.store.log import Log
from tests.conftest import FIVE_USERS
from tests.support.commands import run, start
from tests.support.model import Model, assert_matches
from tests.support.servers import until
from tests.support.workers import running


def test_an_embedded_worker(new_space, url):
    space, batches = new_space(url), []
    with running(Worker(space, on_batch=batches.append)):
        space.wait(space.rate_many(FIVE_USERS), timeout=120, apply=False)
        assert space.info()["workers"] == 1
    assert_matches(space, Model(FIVE_USERS))
    assert [batch.events for batch in batches] == [21]
    assert space.info()["workers"] == 0


def test_without_a_worker_only_waiting_times_out(space):
    space.rate_many(FIVE_USERS)
    position = space.rate("a", "b", 1)
    with pytest.raises(WaitTimeoutError, match="streamsim worker"):
        space.wait(position, timeout=0.05, apply=False)
    assert (space.info()["backlog"], space.info()["ratings"]) == (22, 0)
    assert space.info()["lag_seconds"] >= 0.05
    Worker(space).run(burst=True)
    space.wait(position, timeout=0, apply=False)
    assert (space.info()["backlog"], space.info()["lag_seconds"]) == (0, 0)


def test_two_handles_take_turns_applying(server, space):
    other, model = streamsim.connect(server.url, space.name), Model()
    for at, row in enumerate(FIVE_USERS):
        each = (space, other)[at % 3 == 1]
        each.wait(each.rate(*row))
        model.rate(*row)
    assert_matches(space, model)


def test_a_worker_leaves_the_settings_to_the_first_write(server, new_space):
    unsettled = new_space()
    with running(Worker(unsettled)):
        space = streamsim.connect(server.url, unsettled.name, compare="items")
        space.wait(space.rate_many(FIVE_USERS), timeout=120, apply=False)
    assert unsettled.settings.compare == "items"


def test_sigterm_stops_gracefully_and_frees_the_lease(server, cli):
    space = streamsim.connect(server.url, cli)
    worker = start("worker", stderr=subprocess.PIPE)
    space.wait(space.rate("a", "b", 1), timeout=120, apply=False)
    worker.send_signal(signal.SIGTERM)
    assert "Stopping" in worker.communicate(timeout=30)[1]
    assert worker.returncode == 0
    assert not list(server.client.scan_iter(f"*{cli}*:lease"))


def test_a_burst_with_nothing_to_do_creates_nothing(server, cli):
    run("worker", "--burst")
    assert not list(server.client.scan_iter(f"*{cli}*"))


def test_producers_and_readers_load_neither_numba_nor_duckdb(server, space):
    program = f"""
import sys, streamsim
space = streamsim.connect({server.url!r}, {space.name!r})
space.wait(space.rate_many([("a", 1, 1), ("b", 1, 2)]))
assert space.users.similarity("a", "b").overlap == 1
assert not {{"numba", "duckdb", "fakeredis", "pandas", "scipy"}} & sys.modules.keys()
"""
    with running(Worker(space)):
        until(lambda: list(server.client.scan_iter(f"*{space.name}*:lease")))
        subprocess.run([sys.executable, "-c", program], check=True)


def test_trimming_on_a_workers_behalf_is_no_loss(server, five_users):
    catalog = five_users._catalog
    consumer = Consumer(catalog, catalog.read(), catalog.shards(catalog.read())[0], Tuning())
    with consumer.turn() as turn:
        five_users.rate("a", "b", 1)
        turn.apply_next()
        Log(catalog).trim_for(catalog.read())  # as a rebuild does when it ends
        assert server.client.xlen(catalog.keys.log) == 1
    assert five_users.info()["problems"] == []
