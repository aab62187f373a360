"""A new process's first lookup, which should cost the same whatever the pair's overlap."""

from collections.abc import Iterator
from functools import partial
from statistics import median

from benchmarks import ours, server
from benchmarks.datasets import RatingsFile
from benchmarks.processes import output, python
from benchmarks.ratings import Event
from benchmarks.report import Result
from benchmarks.timing import take_turns

ROUNDS = 7
LARGE, SMALL = 100_000, 10


def run(durable: bool) -> Iterator[Result]:
    sent_bytes: dict[int, list[int]] = {LARGE: [], SMALL: []}

    with server.start(durable=durable) as redis:
        file = RatingsFile.write(redis.folder / "pairs.csv", [*_pair(LARGE), *_pair(SMALL)])
        ours.load(redis, file.path)

        def first_lookup_ms(overlap: int) -> float:
            arguments = redis.url, ours.SPACE, *_items(overlap)
            # Redis counts its reply to INFO too, so a first reading finds that reply's size.
            first, before = redis.sent_bytes(), redis.sent_bytes()
            taken, found = output(python("-m", "benchmarks.first_lookup", *arguments)).split()
            sent_bytes[overlap].append(redis.sent_bytes() - before - (before - first))
            if int(found) != overlap:
                raise SystemExit(f"A pair with overlap {overlap} was reported with {found}.")
            return 1e3 * float(taken)

        large_ms, small_ms = take_turns(
            partial(first_lookup_ms, LARGE), partial(first_lookup_ms, SMALL), rounds=ROUNDS
        )

    peer = f"overlap {SMALL}"
    yield Result(f"First lookup, overlap {LARGE:,}", "ms", large_ms, peer, small_ms)
    large_bytes, small_bytes = median(sent_bytes[LARGE]), median(sent_bytes[SMALL])
    yield Result("Sent by Redis to that process", "B", large_bytes, peer, small_bytes)


def _items(overlap: int) -> tuple[str, str]:
    return f"a{overlap}", f"b{overlap}"


def _pair(overlap: int) -> Iterator[Event]:
    a, b = _items(overlap)
    for number in range(overlap):
        user = f"{overlap}-{number}"
        yield user, a, 1 + number % 5
        yield user, b, 1 + number % 3
