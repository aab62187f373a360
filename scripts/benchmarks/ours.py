"""streamsim as a user drives it, comparing items."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import streamsim
from benchmarks.processes import background, output, python
from benchmarks.ratings import Event
from benchmarks.server import Server

SPACE = "bench"
WAIT_SECONDS = 300


def command(server: Server, name: str, *arguments: object) -> list[str]:
    return python("-m", "streamsim", name, "--url", server.url, "--space", SPACE, *arguments)


def connect(server: Server) -> streamsim.Space:
    return streamsim.connect(server.url, space=SPACE, compare="items")


def load(server: Server, path: Path) -> None:
    output(command(server, "load", "--compare", "items", path))


@contextmanager
def with_worker(server: Server) -> Iterator[streamsim.Space]:
    """A space whose events are applied by a worker in another process."""
    worker = command(server, "worker", "--compare", "items")
    with background(worker, server.folder / "worker.log"), connect(server) as space:
        yield space


def send(space: streamsim.Space, events: list[Event]) -> None:
    """Log one batch, and return once the worker has made it visible."""
    if len(events) == 1:
        space.rate(*events[0])
    else:
        space.rate_many(events)
    space.wait(timeout=WAIT_SECONDS, apply=False)
