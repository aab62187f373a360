"""A job in a process of its own, which suspends itself at a chosen point."""

import multiprocessing
import os
import pkgutil
import signal
from contextlib import contextmanager
from itertools import count

import streamsim

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["streamsim.operations.rebuild", "streamsim.operations.verify"])

COPYING = "operations.snapshot:Snapshot._read"
SWITCHING = "store.generations:Builder.switch"
REBUILD_POINTS = [
    "store.generations:Builder._set_name",
    "store.generations:delete",
    COPYING,
    "operations.building:Build.closing_in",
    SWITCHING,
    "store.generations:Builder.leave",
]
VERIFY_POINTS = [
    COPYING,
    "operations.follower:Follower.read",
    "operations.verify:_ShardCheck.check_counts",
]


class Stalled:
    def __init__(self, process, pipe):
        self._process, self._pipe = process, pipe

    def go_on(self):
        os.kill(self._process.pid, signal.SIGCONT)

    def resume(self):
        """Let it finish. Returns its result, or the error that ended it."""
        self.go_on()
        assert self._pipe.poll(120), "it did not finish"
        return self._pipe.recv()

    def kill(self):
        self._process.kill()
        self._process.join()
        assert self._process.exitcode == -signal.SIGKILL


@contextmanager
def stalled(url, space, method, *arguments, before=COPYING, call=0, **options):
    """Call a method of a space, or a function of one. Yields once it is suspended.

    That is just before one call, counted from 0, of the function that `before` names.
    """
    ours, theirs = _context.Pipe()
    job = theirs, url, space, method, arguments, options, before, call
    process = _context.Process(target=_run, args=job)
    process.start()
    try:
        assert ours.poll(120), "it did not start"
        assert (said := ours.recv()) == "stalling", f"it ended without stalling: {said!r}"
        os.kill(process.pid, signal.SIGSTOP)
        ours.send("go on")
        yield Stalled(process, ours)
    finally:
        process.kill()
        process.join()


def _run(pipe, url, space, method, arguments, options, before, call):
    *home, name = before.split(".") if "." in before.partition(":")[2] else before.split(":")
    owner, calls = pkgutil.resolve_name("streamsim." + ".".join(home)), count()
    function = getattr(owner, name)

    def stalling(*arguments, **options):
        if next(calls) == call:
            pipe.send("stalling")
            pipe.recv()
        return function(*arguments, **options)

    setattr(owner, name, stalling)
    try:
        job = getattr(streamsim.Space, method) if isinstance(method, str) else method
        pipe.send(job(streamsim.connect(url, space), *arguments, **options))
    except Exception as error:
        pipe.send(error)


def lapse(server):
    """End every pin and lease now, as the next three seconds of a stall would."""
    assert server.client.delete(*server.client.keys("*:pins"), *server.client.keys("*:lease"))
