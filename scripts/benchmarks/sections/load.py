"""A first load: its time beside Surprise, and its memory beside the textbook layout."""

import os
from collections.abc import Iterator
from functools import partial

from benchmarks import ours, server
from benchmarks.datasets import Dataset, RatingsFile
from benchmarks.peers.textbook import Textbook
from benchmarks.processes import output, python
from benchmarks.ratings import Ratings
from benchmarks.report import Result, at_least, at_most, note
from benchmarks.timing import seconds, take_turns

ROUNDS = 3
BUDGET_SECONDS = 20
WARM_UP_EVENTS = 1_000
SAMPLED_PAIRS = 100_000
SURPRISE_BYTES_A_CELL = 7 * 8


def run(data: Dataset, durable: bool) -> Iterator[Result]:
    _warm_up(data.ratings)
    grown_bytes = []

    def our_seconds() -> float:
        with server.start(durable=durable) as redis:
            before = redis.used_bytes()
            taken = seconds(ours.load, redis, data.file.path, data.compare)
            grown_bytes.append(redis.used_bytes() - before)
            return taken

    contenders = [our_seconds]
    if _surprise_fits(data.compared):
        contenders.append(partial(surprise_seconds, data.file, data.compare))
    else:
        note("Surprise is left out: its square matrices would take over half of the RAM.")
    our_time, *theirs = take_turns(*contenders, rounds=ROUNDS, budget_seconds=BUDGET_SECONDS)
    their_time = theirs[0] if theirs else None
    yield Result("Load, from start to exit", "s", our_time, "Surprise", their_time)

    count = len(data.ratings)
    their_rate = count / their_time if their_time else None
    yield Result("Load rate", "ratings/s", count / our_time, "Surprise", their_rate, at_least(6))

    note(f"The textbook's memory is that of {SAMPLED_PAIRS:,} random pairs, without the ratings.")
    our_bytes = max(grown_bytes) / len(data.compared.pairs)
    their_bytes = textbook_bytes_a_pair(data.compared)
    target = at_most(28, absolute=True)
    yield Result("Redis memory a pair", "B", our_bytes, "textbook", their_bytes, target)


def surprise_seconds(file: RatingsFile, compare: str) -> float:
    arguments = file.path, file.separator, file.header_lines, compare
    return seconds(output, python("-m", "benchmarks.peers.surprise_fit", *arguments))


def textbook_bytes_a_pair(ratings: Ratings) -> float:
    pairs = ratings.sample_pairs(SAMPLED_PAIRS)
    with server.start(durable=False) as redis:
        textbook = Textbook(redis.client)
        before = redis.used_bytes()
        textbook.seed_pairs(ratings, pairs)
        return (redis.used_bytes() - before) / len(pairs)


def _warm_up(ratings: Ratings) -> None:
    """Have numba compile and cache the kernels, which happens once for an installation."""
    with server.start(durable=False) as redis:
        file = RatingsFile.write(redis.folder / "few.csv", ratings[:WARM_UP_EVENTS].events())
        ours.load(redis, file.path)


def _surprise_fits(ratings: Ratings) -> bool:
    ram_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return SURPRISE_BYTES_A_CELL * len(ratings.item_ids) ** 2 < ram_bytes / 2
