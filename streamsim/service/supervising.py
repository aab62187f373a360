"""Workers in processes of their own."""

import logging
import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from tempfile import TemporaryDirectory

# The pause before a restart grows with each exit, and shrinks for as long as a worker stays up.
_LEAST_PAUSE_SECONDS = 1.0
_MOST_PAUSE_SECONDS = 30.0
_POLL_SECONDS = 0.1


def _worker(all_spaces: bool) -> list[str]:
    """It stops when its standard input closes, so it cannot outlive us even if we are killed."""
    command = [sys.executable, "-m", "streamsim", "worker", "--bundled"]
    return [*command, "--all-spaces"] if all_spaces else command


@contextmanager
def shared_with_children(url: str | None, space: str) -> Iterator[None]:
    """Tell child processes where the spaces are, and where to pool their metrics.

    The environment, unlike arguments, keeps a password out of the process list.
    """
    with TemporaryDirectory(prefix="streamsim-") as folder:
        os.environ.update(STREAMSIM_SPACE=space, PROMETHEUS_MULTIPROC_DIR=folder)
        if url:
            os.environ["STREAMSIM_URL"] = url
        yield


@contextmanager
def worker_processes(count: int, all_spaces: bool) -> Iterator[None]:
    """Keep this many running, and on the way out let each finish its batch."""
    done = threading.Event()
    supervise = partial(_supervise, _worker(all_spaces), done)
    supervisors = [threading.Thread(target=supervise) for _ in range(count)]
    for supervisor in supervisors:
        supervisor.start()
    try:
        yield
    finally:
        done.set()
        for supervisor in supervisors:
            supervisor.join()


def burst_processes(count: int, all_spaces: bool) -> int:
    """Run this many until the log is applied. Returns the worst exit status, or 1 for a signal."""
    command = [*_worker(all_spaces), "--burst"]
    workers = [subprocess.Popen(command, stdin=subprocess.PIPE) for _ in range(count)]
    return max(1 if (status := worker.wait()) < 0 else status for worker in workers)


def _supervise(command: list[str], done: threading.Event) -> None:
    pause = _LEAST_PAUSE_SECONDS
    while not done.is_set():
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as worker:
            while worker.poll() is None and not done.wait(_POLL_SECONDS):
                pause = max(_LEAST_PAUSE_SECONDS, pause - _POLL_SECONDS)
        if not done.is_set():
            logging.getLogger("streamsim").warning(
                "the worker exited with %d; starting another in %.0f s", worker.returncode, pause
            )
            done.wait(pause)
            pause = min(2 * pause + 3, _MOST_PAUSE_SECONDS)
