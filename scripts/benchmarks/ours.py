"""streamsim as a user drives it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import streamsim
from benchmarks.processes import background, output, python
from benchmarks.ratings import Event
from benchmarks.server import Server
from streamsim.client.side import Side

SPACE = "bench"
WAIT_SECONDS = 300


def command(server: Server, name: str, *arguments: object) -> list[str]:
    return python("-m", "streamsim", name, "--url", server.url, "--space", SPACE, *arguments)


def connect(server: Server, compare: str = "items") -> streamsim.Space:
    return streamsim.connect(server.url, space=SPACE, compare=compare)


def side(space: streamsim.Space, compare: str) -> Side:
    return space.items if compare == "items" else space.users


def load(server: Server, path: Path, compare: str = "items") -> None:
    output(command(server, "load", "--compare", compare, path))


@contextmanager
def with_worker(server: Server, compare: str = "items") -> Iterator[streamsim.Space]:
    """A space whose events are applied by a worker in another process."""
    worker = command(server, "worker", "--compare", compare)
    with background(worker, server.folder / "worker.log"), connect(server, compare) as space:
        yield space


def send(space: streamsim.Space, events: list[Event]) -> None:
    """Log one batch, and return once the worker has made it visible."""
    if len(events) == 1:
        space.rate(*events[0])
    else:
        space.rate_many(events)
    space.wait(timeout=WAIT_SECONDS, apply=False)
