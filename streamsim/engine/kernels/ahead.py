"""Compiling on several cores. numba takes one, so other processes fill its cache meanwhile.

They have the kernels that a batch reaches last, and each ends by itself within seconds.
"""

import os
import subprocess
import sys
from contextlib import suppress

_HELPING = "STREAMSIM_COMPILES_AHEAD"
_PARTS = "writing", "fold"
_helpers: dict[str, "subprocess.Popen[bytes]"] = {}


def start() -> None:
    if _HELPING in os.environ or (os.cpu_count() or 1) < 2:
        return
    command, quiet = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    for part in _PARTS:
        environment = os.environ | {_HELPING: part, "PYTHONPATH": os.pathsep.join(sys.path)}
        with suppress(OSError):  # then this process compiles it
            _helpers[part] = subprocess.Popen(
                command, env=environment, stdin=quiet, stdout=quiet, stderr=quiet
            )


def wait(part: str) -> None:
    """Before the first call of a part's kernels."""
    if helper := _helpers.pop(part, None):
        helper.wait()


def call_with_nothing(part: str) -> None:
    """With the types that a batch gives them."""
    import numpy as np

    from streamsim.engine.kernels.accumulate import Scratch
    from streamsim.engine.kernels.changes import cut_totals
    from streamsim.engine.kernels.fold import fold
    from streamsim.engine.kernels.jobs import JOB, PAGE, SPAN, assign
    from streamsim.engine.kernels.ring import SLOT, change
    from streamsim.engine.kernels.tails import encode_tails
    from streamsim.engine.kernels.touched import BOUND, RATING, SHARE, Touched
    from streamsim.engine.kernels.wire import NO_VALUES, encode_bulk
    from streamsim.format.ratings import TOTALS
    from streamsim.store.writes import READ_STRINGS

    touched = Touched(*(np.empty(0, each) for each in (RATING, RATING, int, int, SHARE, BOUND)))
    tables = touched, np.empty(0, JOB), np.empty(0, PAGE)
    if part == "fold":
        fold(*tables, NO_VALUES, NO_VALUES, Scratch.make(0), 0, 0, NO_VALUES.data)
    else:
        places, none = np.empty((0, 1), int), np.empty(0, int)
        assign(touched, np.empty(0, SPAN), np.empty(0, PAGE), np.empty(0, TOTALS), 0, 0.0, 0)
        encode_tails(*tables)
        encode_bulk(READ_STRINGS, b"", places, none)
        change(NO_VALUES.data, none, np.empty(0, SLOT), places, *NO_VALUES, False)
        cut_totals(NO_VALUES.data, none)


if __name__ == "__main__":
    if os.environ[_HELPING] == "fold":
        os.nice(10)  # it is needed last
    call_with_nothing(os.environ[_HELPING])
