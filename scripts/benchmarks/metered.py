"""A worker in another process that tells what it has used, leaving out its start-up.

That process is this module as a program. Argument: URL.
"""

import re
import resource
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import streamsim
from benchmarks import ours
from benchmarks.processes import dialogue, python
from benchmarks.ratings import Ratings
from benchmarks.server import Server

LOGGED_AT_ONCE = 1_000_000


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: float
    resident_bytes: float
    """At its peak, with what the start-up took."""


@contextmanager
def after_loading(
    server: Server, ratings: Ratings, compare: str = "items", shards: int = 1
) -> Iterator[tuple[streamsim.Space, Callable[[], Usage]]]:
    """Log the ratings and only then start a worker, so that its batches are the same each time.

    Gives the space once they are visible, and a function that reads the usage so far.
    """
    with streamsim.connect(
        server.url, ours.SPACE, max_backlog=2 * len(ratings), compare=compare, shards=shards
    ) as space:
        for events in ratings.batches(LOGGED_AT_ONCE):
            space.rate_many(events)
        with worker(server) as usage:
            space.wait(timeout=ours.WAIT_SECONDS, apply=False)
            yield space, usage


@contextmanager
def worker(server: Server) -> Iterator[Callable[[], Usage]]:
    """Gives a function that reads the usage so far."""
    with dialogue(python("-m", __name__, server.url)) as ask:
        ask("start")
        yield lambda: Usage(*map(float, ask("usage").split()))


def _usage() -> Usage:
    return Usage(time.perf_counter(), time.process_time(), _peak_bytes(), _peak_bytes())


def _peak_bytes() -> int:
    # On Linux, ru_maxrss starts at the size of the parent process.
    status = Path("/proc/self/status")
    if status.exists() and (match := re.search(r"VmHWM:\s*(\d+) kB", status.read_text())):
        return 1024 * int(match[1])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # macOS counts bytes


def _main(url: str) -> None:
    from streamsim.engine.warmup import warm_up

    warm_up()
    running = streamsim.Worker(streamsim.connect(url, ours.SPACE))
    thread, start = threading.Thread(target=running.run), _usage()
    start = start._replace(resident_bytes=0)
    thread.start()
    for _ in sys.stdin:
        print(*(now - then for now, then in zip(_usage(), start, strict=True)), flush=True)
    running.stop()
    thread.join()


if __name__ == "__main__":
    _main(sys.argv[1])
