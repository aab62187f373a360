"""Many spaces in one worker, asyncio, and the calls that notebooks and the dashboard make."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd

import streamsim
from benchmarks import generate, ours, server
from benchmarks.datasets import RatingsFile
from benchmarks.processes import background, python
from benchmarks.ratings import Ratings
from benchmarks.report import Result, at_least, at_most
from benchmarks.timing import seconds, take_turns
from streamsim import aio

SPACES, SMALL_RATINGS, IDLE_SECONDS = 100, 2_000, 35
TASKS, LOOKUPS_A_TASK = 100, 50
MATRIX_ITEMS = 2_000
SEARCHED_IDS = 1_000_000
QUERIES = "", "1", "73421", "the night", "e 99", "Night, The (1999)", "absent"


def run(scale: float, durable: bool) -> Iterator[Result]:
    ratings = generate.dense(scale)
    with server.start(durable=durable) as redis:
        yield from _many_spaces(redis, ratings)
        space = ours.connect(redis)
        yield _concurrent_lookups(space, ratings)
        yield from _matrix(space, ratings)
    with server.start(durable=False) as redis:
        yield from _search(ours.connect(redis), round(SEARCHED_IDS * scale))


def _many_spaces(redis: server.Server, ratings: Ratings) -> Iterator[Result]:
    """It leaves the ratings loaded."""
    first = streamsim.connect(redis.url, "idle")
    spaces = [first.beside(f"shop{number}") for number in range(SPACES)]
    file = RatingsFile.write(redis.folder / "large.csv", ratings.events())
    command = python("-m", "streamsim", "worker", "--all-spaces", "--url", redis.url)
    with background(command, redis.folder / "worker.log") as worker:
        for number, space in enumerate(spaces):
            space.rate_many(ratings[number * SMALL_RATINGS :][:SMALL_RATINGS].events())
        for space in spaces:
            space.wait(apply=False)
        time.sleep(15)
        busy = _cpu_seconds(worker.pid)
        time.sleep(IDLE_SECONDS)
        share = 100 * (_cpu_seconds(worker.pid) - busy) / IDLE_SECONDS
        yield Result(f"{SPACES} idle spaces, of one core", "%", share, "", None)
        waits = [seconds(ours.send, space, [("a", "b", 1)]) for space in spaces]
        yield Result("An event in one that sleeps", "ms", 1e3 * sum(waits) / SPACES, "", None)
        target = at_most(400, absolute=True)
        yield Result("The worker at its peak", "MB", _peak_mb(worker.pid), "", None, target)

        load = ours.command(redis, "load", "--compare", "items", file.path)
        with background(load, redis.folder / "load.log") as loading:
            waits = []
            while loading.poll() is None:
                waits.append(seconds(ours.send, spaces[len(waits) % SPACES], [("a", "c", 2)]))
        what = f"The slowest event while another loads {len(ratings):,}"
        yield Result(what, "s", max(waits), "", None, at_most(2, absolute=True))


def _cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _peak_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1000


def _concurrent_lookups(space: streamsim.Space, ratings: Ratings) -> Result:
    pairs = ratings.named(ratings.sample_pairs(TASKS * LOOKUPS_A_TASK))

    async def rate(look_up: Callable[..., Awaitable[object]]) -> float:
        async def task(first: int) -> None:
            for pair in pairs[first::TASKS]:
                await look_up(*pair)

        began = time.perf_counter()
        await asyncio.gather(*map(task, range(TASKS)))
        return len(pairs) / (time.perf_counter() - began)

    with asyncio.Runner() as runner:
        awaited = aio.Space.like(space)
        calls = (
            awaited.items.similarity,
            lambda a, b: asyncio.to_thread(space.items.similarity, a, b),
        )
        timers = [partial(lambda call: runner.run(rate(call)), call) for call in calls]
        own, threaded = take_turns(*timers, rounds=7)
        runner.run(awaited.close())
    return Result(f"Pairs, from {TASKS} tasks", "/s", own, "to_thread", threaded, at_least(2))


def _matrix(space: streamsim.Space, ratings: Ratings) -> Iterator[Result]:
    ids = ratings.item_ids[:MATRIX_ITEMS]
    frame = pd.DataFrame(ratings.events()).pivot(index=0, columns=1, values=2)
    for metric, some in ("pearson", ids), ("spearman", ids[: MATRIX_ITEMS // 10]):
        began = time.perf_counter()
        expected = frame[some].corr(metric)
        theirs, own = time.perf_counter() - began, seconds(space.items.matrix, some, metric)
        found = space.items.matrix(some, metric).to_pandas()
        pd.testing.assert_frame_equal(found, expected, check_names=False)
        target = at_most(1 / 5) if metric == "pearson" else None
        yield Result(f"matrix of {len(some):,}, {metric}", "s", own, "pandas", theirs, target)


def _search(space: streamsim.Space, count: int) -> Iterator[Result]:
    words = ["The", "Night", "Léon", "River", "of", "Last", "Red", "Monsters,", "Inc."]
    space.wait(space.rate_many((item // 2, item, 1) for item in range(count)))
    space.items.label(
        {
            item: f"{words[item % 9]} {words[item // 9 % 9]} {item // 81} ({1900 + item % 127})"
            for item in range(count)
        }
    )
    first = seconds(space.items.search, "x")
    yield Result(f"The first search of {count:,} labelled ids", "s", first, "", None)
    timers = [partial(seconds, space.items.search, query) for query in QUERIES]
    slowest = 1e3 * max(take_turns(*timers, rounds=5))
    yield Result("The slowest after it", "ms", slowest, "", None, at_most(50, absolute=True))
