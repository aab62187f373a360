"""The Dockerfile's warm-up, run as a plain process."""

import json
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]

# Runs a module as `python -m` does, and then does what a worker does as it starts.
PROGRAM = """
import contextlib, importlib, json, pkgutil, runpy, sys
from numba.extending import is_jitted
import streamsim.engine

del sys.argv[0]
with contextlib.suppress(SystemExit), contextlib.redirect_stdout(sys.stderr):
    runpy.run_module(sys.argv[0], run_name="__main__")

found = pkgutil.walk_packages(streamsim.engine.__path__, "streamsim.engine.")
modules = [importlib.import_module(module.name) for module in found]
kernels = {each for module in modules for each in vars(module).values() if is_jitted(each)}
loaded = {kernel: len(kernel.signatures) for kernel in kernels}

# A kernel that comes from the cache has those that it calls built in, and does not load them.
compiled = [kernel for kernel in kernels if loaded[kernel]]
for caller in compiled:
    names = caller.py_func.__code__.co_names
    compiled += [k for k in kernels if k.__name__ in names and k not in compiled]

streamsim.engine.warmup.warm_up()
left = [k for k in kernels if k not in compiled or len(k.signatures) > loaded[k]]
print(json.dumps([len(kernels), [kernel.__name__ for kernel in left]]))
"""


def test_the_image_leaves_no_kernel_to_compile():
    last_step = re.findall(r"^RUN (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[-1]
    command = [sys.executable, "-c", PROGRAM, *last_step.removeprefix("python -m ").split()]
    kernels, left = json.loads(subprocess.check_output(command, cwd=ROOT))
    assert kernels > 0
    assert left == []
