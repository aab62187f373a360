"""Lists on ml-latest-small: `recommend` beside LensKit's item kNN, `related`, and everyone's."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from statistics import mean

from benchmarks import datasets, ours, server
from benchmarks.peers import lenskit_knn
from benchmarks.peers.interpreters import python_with
from benchmarks.processes import dialogue
from benchmarks.report import Result, at_most
from benchmarks.timing import microseconds_each, take_turns
from streamsim import Space

ROUNDS = 5
BUDGET_SECONDS = 10
IDS = 50


def run(durable: bool) -> Iterator[Result]:
    with server.start(durable=durable) as redis, ExitStack() as stack:
        for data in datasets.prepare(["ml-latest-small"], 1, redis.folder, "users"):
            users, lenskit = data.ratings.sample_users(IDS), []
            if python := python_with("lenskit"):
                command = [python, lenskit_knn.__file__, str(data.file.path)]
                ask = stack.enter_context(dialogue(command))
                lenskit.append(partial(_ask_lenskit, ask, users))
            for compare in "users", "items", "both":
                ours.load(redis, data.file.path, compare)
                with ours.connect(redis, compare) as space:
                    yield from _recommend(space, users, lenskit)
                    yield _related(redis, space, data.ratings.sample_items(IDS))
                    yield _everyone(space)
                    space.drop()


def _in_turns(*contenders: Callable[[], float]) -> list[float]:
    take_turns(*contenders, rounds=1)  # warms them up
    return take_turns(*contenders, rounds=ROUNDS, budget_seconds=BUDGET_SECONDS)


def _recommend(
    space: Space, users: list[str], lenskit: Sequence[Callable[[], float]]
) -> Iterator[Result]:
    def after_write(user: str) -> float:
        space.wait(space.rate("someone new", user, 1))
        return microseconds_each(space.recommend, [(user,)])

    steady, written, *theirs = _in_turns(
        partial(microseconds_each, space.recommend, [(user,) for user in users]),
        lambda: mean(map(after_write, users)),
        *lenskit,
    )
    for when, our_us in ("", steady), (", after a write", written):
        what = f"recommend, comparing {space.settings.compare}{when}"
        yield Result(what, "µs", our_us, "LensKit", next(iter(theirs), None), at_most(0.5))


def _related(redis: server.Server, space: Space, items: list[str]) -> Result:
    related = partial(microseconds_each, space.items.related, [(item,) for item in items])
    our_us, get_us = _in_turns(related, redis.get_microseconds)
    what = f"related, comparing {space.settings.compare}"
    return Result(what, "µs", our_us, "GET", get_us, at_most(6))


def _everyone(space: Space) -> Result:
    at_once, each = take_turns(
        partial(microseconds_each, lambda: list(space.all_recommendations()), [()]),
        partial(microseconds_each, lambda: list(map(space.recommend, space.users.ids())), [()]),
        rounds=1,
    )
    what = f"everyone's lists, comparing {space.settings.compare}"
    return Result(what, "ms", at_once / 1000, "recommend for each", each / 1000, at_most(0.33))


def _ask_lenskit(ask: Callable[[str], str], users: list[str]) -> float:
    return float(ask(" ".join(users)))
