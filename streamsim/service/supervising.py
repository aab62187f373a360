"""Workers in processes of their own."""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

# The pause before a restart grows with each exit, and shrinks for as long as a worker stays up.
_LEAST_PAUSE_SECONDS = 1.0
_MOST_PAUSE_SECONDS = 30.0
_POLL_SECONDS = 0.1

WORKER = [sys.executable, "-m", "streamsim", "worker", "--bundled"]
"""It stops when its standard input closes, so it cannot outlive us even if we are killed."""


@contextmanager
def shared_with_children(url: str | None, space: str) -> Iterator[None]:
    """Tell child processes where the space is, and where to pool their metrics.

    The environment, unlike arguments, keeps a password out of the process list.
    """
    with TemporaryDirectory(prefix="streamsim-") as folder:
        os.environ.update(STREAMSIM_SPACE=space, PROMETHEUS_MULTIPROC_DIR=folder)
        if url:
            os.environ["STREAMSIM_URL"] = url
        yield


@contextmanager
def worker_processes(count: int) -> Iterator[None]:
    """Keep this many running, and on the way out let each finish its batch."""
    done = threading.Event()
    supervisors = [threading.Thread(target=_supervise, args=(done,)) for _ in range(count)]
    for supervisor in supervisors:
        supervisor.start()
    try:
        yield
    finally:
        done.set()
        for supervisor in supervisors:
            supervisor.join()


def burst_processes(count: int) -> int:
    """Run this many until the log is applied. Returns the worst exit status, or 1 for a signal."""
    workers = [subprocess.Popen([*WORKER, "--burst"], stdin=subprocess.PIPE) for _ in range(count)]
    return max(1 if (status := worker.wait()) < 0 else status for worker in workers)


def _supervise(done: threading.Event) -> None:
    pause = _LEAST_PAUSE_SECONDS
    while not done.is_set():
        with subprocess.Popen(WORKER, stdin=subprocess.PIPE, start_new_session=True) as worker:
            while worker.poll() is None and not done.wait(_POLL_SECONDS):
                pause = max(_LEAST_PAUSE_SECONDS, pause - _POLL_SECONDS)
        if not done.is_set():
            logging.getLogger("streamsim").warning(
                "the worker exited with %d; starting another in %.0f s", worker.returncode, pause
            )
            done.wait(pause)
            pause = min(2 * pause + 3, _MOST_PAUSE_SECONDS)
