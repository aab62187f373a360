"""A top 10 on ml-latest-small, by users and by items, beside LensKit's two kNN models."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from statistics import median

from benchmarks import datasets, ours, server
from benchmarks.peers import lenskit_knn
from benchmarks.processes import dialogue, output
from benchmarks.report import Result, at_most, note
from benchmarks.timing import microseconds_each, take_turns
from streamsim import Space

ROUNDS = 5
BUDGET_SECONDS = 10
USERS = 50
KINDS = ("users", "items")
INTERPRETER = "STREAMSIM_BENCH_LENSKIT_PYTHON"
FIND_LENSKIT = "from importlib.util import find_spec; print(find_spec('lenskit') or '')"


def run(durable: bool) -> Iterator[Result]:
    with server.start(durable=durable) as redis:
        for data in datasets.prepare(["ml-latest-small"], 1, redis.folder, "users"):
            after_write, by_users, by_items, *theirs = _microseconds(redis, data)
            user_knn, item_knn = theirs or (None, None)
            what, target = f"recommend on {data.name}, by", at_most(0.5)
            yield Result(f"{what} users", "µs", by_users, "LensKit by users", user_knn, target)
            yield Result(f"{what} users", "µs", by_users, "LensKit by items", item_knn, target)
            for when, ours_us in ("nothing changed", by_items), ("after a write", after_write):
                yield Result(f"{what} items, {when}", "µs", ours_us, "LensKit by items", item_knn)


def _microseconds(redis: server.Server, data: datasets.Dataset) -> list[float]:
    """Ours by items after a write, ours for each of `KINDS`, and LensKit's if it is installed."""
    ours.load(redis, data.file.path, "both")
    users = data.ratings.sample_users(USERS)
    interpreter = os.environ.get(INTERPRETER) or sys.executable
    with ours.connect(redis, "both") as space, ExitStack() as stack:
        contenders: list[Callable[[], float]] = [
            partial(microseconds_each, partial(space.recommend, by=by), [(u,) for u in users])
            for by in KINDS
        ]
        if output([interpreter, "-c", FIND_LENSKIT]).strip():
            command = [interpreter, lenskit_knn.__file__, str(data.file.path)]
            ask = stack.enter_context(dialogue(command))
            contenders += [partial(_ask_lenskit, ask, by, users) for by in KINDS]
        else:
            note(f"LensKit is left out: install it, or set {INTERPRETER} to a Python that has it.")
        take_turns(*contenders, rounds=1)  # warms both up
        steady = take_turns(*contenders, rounds=ROUNDS, budget_seconds=BUDGET_SECONDS)
        return [median(_after_write(space, user) for user in users), *steady]


def _after_write(space: Space, user: str) -> float:
    """A write makes the reader forget the items' lists that it has worked out."""
    space.wait(space.rate("someone new", user, 1))
    return microseconds_each(partial(space.recommend, by="items"), [(user,)])


def _ask_lenskit(ask: Callable[[str], str], by: str, users: list[str]) -> float:
    return float(ask(" ".join([by, *users])))
