"""Shards change no answer, on one server or on a cluster."""

import subprocess
import threading
from contextlib import ExitStack
from itertools import product

import pytest

import streamsim
from streamsim import Worker
from streamsim.measures.formulas import MEASURES
from streamsim.store import generations
from tests.support import topologies
from tests.support.commands import run, run_json, start
from tests.support.histories import play, random_events
from tests.support.model import Model, assert_matches
from tests.support.servers import until
from tests.support.workers import SMALL, Load, lease_holders, running


@pytest.fixture(scope="module")
def cluster():
    with topologies.cluster() as running_cluster:
        yield running_cluster


def answers(space):
    found = []
    for by, n in product(["users", "items"], range(5)):
        side, ids = getattr(space, by), [f"{by[0]}{at}" for at in range(25)]
        for metric in MEASURES:
            found += (
                side.similarities(product(ids[n::5], ids), metric),
                side.neighbors(ids[n], metric=metric),
            )
        found += side.stats(*ids[n : n + 2]), side.explain(*ids[n : n + 2]), side.search(str(n))
        found += space.predict(f"u{n}", f"i{n}", k=3), space.recommend(f"u{n}", by=by)
        found.append(space.recommend(ratings={f"i{n}": 4, "i9": 1}, by=by))
    return [
        *found,
        [space.info()[name] for name in ("users", "items", "ratings", "rejected", "backlog")],
    ]


def test_answers_equal_one_shards(server, cluster, new_space, tmp_path):
    results = []
    for url, shards in (server.url, 1), (server.url, 3), (cluster.url, 6):
        space, model = new_space(url, SMALL, compare="both", shards=shards), Model()
        for seed in range(3):
            play(space, model, [(*event, seed) for event in random_events(seed, 120, 24, 20)])
            space.wait()
        space.erase_user("u3")
        model.erase("users", "u3")
        space._producer._log.append([b"user", b"malformed"])
        space.items.label({"i1": "One"})
        space.items.hide("i2")
        space.wait()
        assert_matches(space, model)
        assert space.verify().ok
        results.append((answers(space), run("export", "--url", url, "--space", space.name).stdout))
    assert results[0] == results[1] == results[2]

    tags = [shard.keys.tag for shard in space._catalog.shards(space._catalog.read())]
    assert sorted(map([cluster.owner(tag) for tag in tags].count, cluster.primaries())) == [2, 2, 2]
    space.backup(tmp_path / "backup")
    space.rebuild(shards=2)
    assert answers(space) == results[0][0]
    assert space.drop()
    assert generations.find(space._catalog) == {}
    assert not any(list(node.client.scan_iter(f"*{space.name}*")) for node in cluster.primaries())
    copy = new_space(cluster.url)
    copy.restore(tmp_path / "backup")
    assert answers(copy)[:-1] == results[0][0][:-1]


def test_a_slot_migration_under_load_changes_no_answer(cluster, new_space):
    space, model = new_space(cluster.url, compare="both", shards=3), Model()
    steady = [
        (f"steady{user}", f"s{item}", user * item % 5) for user in range(9) for item in range(5)
    ]
    play(space, model, steady)
    space.wait()
    pairs = [(f"steady{a}", f"steady{b}") for a, b in product(range(9), repeat=2)]
    expected, seen, done = space.users.similarities(pairs), [], threading.Event()

    def read():
        while not done.is_set():
            seen.append([space.users.similarity(*pair) for pair in pairs] == expected)
        seen.append("finished")

    (reader := threading.Thread(target=read)).start()
    with running(Worker(space, tuning=SMALL)) as errors:
        with Load(space) as load:
            space.wait(apply=False)
            for tag in space._catalog.shards(space._catalog.read())[1].keys.tag, space.name:
                assert cluster.migrate(tag, halfway=lambda: done.wait(0.3))
                until(lambda sent=load.events: load.events > sent + 40)
        done.set()
        reader.join()
        space.wait(apply=False, timeout=60)
    assert (errors, set(seen)) == ([], {True, "finished"})
    load.model.latest |= model.latest
    assert_matches(space, load.model)


def test_a_killed_primary_loses_nothing_that_replicas_acknowledged(cluster, new_space):
    space = new_space(f"{cluster.url}?replicas=1", compare="both", shards=3)
    with running(Worker(space, tuning=SMALL)) as errors:
        with Load(space) as load:
            space.wait(apply=False)
            cluster.settle()
            (victim := cluster.owner(space.name)).kill()
            until(lambda: cluster.owner(space.name) is not victim, what="the failover")
            victim.start()
            until(lambda sent=load.events: load.events > sent + 40)
        space.wait(apply=False, timeout=60)
    cluster.settle()
    assert errors == []
    assert_matches(space, load.model)


def test_a_cluster_needs_its_own_scheme(cluster, server):
    other = next(node for node in cluster.primaries() if node is not cluster.owner("default"))
    assert (
        "redis+cluster://"
        in run("info", "--url", f"redis://127.0.0.1:{other.port}", expect=3).stderr
    )


def test_workers_share_the_shards_as_they_come_and_go(new_space):
    space, applied = new_space(shards=4), {"a": set(), "b": set()}

    def division():
        for shards in applied.values():
            shards.clear()
        space.wait(space.rate(1, 1, 1), apply=False)
        return sorted(map(len, applied.values()))

    def worker(name):
        return running(Worker(space, on_batch=lambda batch: applied[name].add(batch.shard)))

    with worker("a"):
        until(lambda: division() == [0, 4])
        with worker("b"):
            until(lambda: division() == [2, 2])
        until(lambda: division() == [0, 4])


def test_worker_processes(server, cli):
    space = streamsim.connect(server.url, cli, shards=2)
    space.rate(1, 1, 1)
    assert start("worker", "--processes", 2, "--burst").wait(120) == 0
    assert run_json("info")["backlog"] == 0
    with ExitStack() as stack:
        parent = stack.enter_context(start("worker", "--processes", 2, stderr=subprocess.DEVNULL))
        stack.callback(parent.terminate)
        until(lambda: space.info()["workers"] == 2 and all(lease_holders(space)))
    assert (parent.returncode, space.info()["workers"]) == (0, 0)
