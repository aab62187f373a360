"""Finding a Python that has a peer, since some peers need an environment of their own."""

import os
import sys

from benchmarks.processes import output
from benchmarks.report import note

VARIABLE = "STREAMSIM_BENCH_PEERS_PYTHON"


def python_with(module: str) -> str | None:
    find = f"from importlib.util import find_spec; print(find_spec({module!r}) or '')"
    for python in filter(None, (sys.executable, os.environ.get(VARIABLE))):
        if output([python, "-c", find]).strip():
            return python
    note(f"{module} is left out: install it, or set {VARIABLE} to a Python that has it.")
    return None
