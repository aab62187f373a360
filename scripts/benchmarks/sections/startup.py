"""The command line's start-up, beside importing the two libraries that a reader needs."""

from collections.abc import Iterator
from functools import partial

from benchmarks import ours, server
from benchmarks.datasets import RatingsFile
from benchmarks.processes import output, python
from benchmarks.report import Result, at_most
from benchmarks.timing import seconds, take_turns

ROUNDS = 9
IMPORTS = "import redis, numpy"
EVENTS = [("ann", "dune", 5), ("ann", "alien", 4), ("bob", "dune", 2), ("bob", "alien", 3)]


def run(durable: bool) -> Iterator[Result]:
    with server.start(durable=durable) as redis:
        ours.load(redis, RatingsFile.write(redis.folder / "few.csv", EVENTS).path)
        commands = (
            python("-m", "streamsim", "--help"),
            ours.command(redis, "similarity", "dune", "alien"),
            python("-c", IMPORTS),
        )
        help_ms, similarity_ms, import_ms = take_turns(
            *(partial(_milliseconds, command) for command in commands), rounds=ROUNDS
        )
    yield Result("streamsim --help", "ms", help_ms, IMPORTS, import_ms, at_most(2))
    yield Result("streamsim similarity", "ms", similarity_ms, IMPORTS, import_ms, at_most(2))


def _milliseconds(command: list[str]) -> float:
    return 1e3 * seconds(output, command)
