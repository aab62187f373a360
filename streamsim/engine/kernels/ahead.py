"""Compiling on two cores. numba takes one at a time, so another process fills its cache meanwhile.

That one compiles `fold`, which takes a third of the time and which a batch reaches late.
"""

import os
import subprocess
import sys
from contextlib import suppress

_HELPING = "STREAMSIM_COMPILES_AHEAD"
_helpers: list["subprocess.Popen[bytes]"] = []


def start() -> None:
    if _HELPING not in os.environ and (os.cpu_count() or 1) > 1:
        command, quiet = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
        environment = os.environ | {_HELPING: "1", "PYTHONPATH": os.pathsep.join(sys.path)}
        with suppress(OSError):  # then this process compiles it
            _helpers.append(subprocess.Popen(command, env=environment, stdin=quiet, stderr=quiet))


def wait() -> None:
    """Before a call of `fold`."""
    with suppress(IndexError):
        _helpers.pop().wait()


def call_with_nothing() -> None:
    """With the types that a batch gives it."""
    import numpy as np

    from streamsim.engine.kernels.accumulate import Scratch
    from streamsim.engine.kernels.fold import fold
    from streamsim.engine.kernels.jobs import JOB, PAGE
    from streamsim.engine.kernels.touched import BOUND, RATING, SHARE, Touched
    from streamsim.engine.kernels.wire import NO_VALUES

    touched = Touched(*(np.empty(0, each) for each in (RATING, RATING, int, int, SHARE, BOUND)))
    tables = touched, np.empty(0, JOB), np.empty(0, PAGE)
    fold(*tables, NO_VALUES, NO_VALUES, Scratch.make(0), 0, 0, NO_VALUES.data)


if __name__ == "__main__":
    call_with_nothing()
