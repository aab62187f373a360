"""Kernels are compiled once, and again when anything that went into them changes."""

import shutil
import subprocess
import sys
from pathlib import Path

import streamsim

EVERY_PATH = """
import sys, streamsim
from streamsim.engine.kernels import ahead
from streamsim.engine.warmup import warm_up
from tests.support.histories import TINY, play, random_events
from tests.support.model import Model

def signatures():
    modules = [m for name, m in sys.modules.items() if name.startswith("streamsim.engine.")]
    return sum(len(getattr(each, "overloads", ())) for m in modules for each in vars(m).values())

warm_up()
before, space = signatures(), streamsim.connect("memory://", compare="both", shards=2)
space._waiter.tuning = TINY
ahead.call_with_nothing("writing"), ahead.call_with_nothing("fold")
for seed in range(5):
    play(space, Model(), random_events(seed, 40))
    space.wait(space.erase_user(f"u{seed}"))
print(before, signatures())
"""


def python(program, folder):
    command = [sys.executable, "-c", program]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def test_warming_up_leaves_nothing_to_compile():
    before, after = map(int, python(EVERY_PATH, Path(__file__).parents[2]).split())
    assert 0 < before == after


def test_a_changed_layout_is_not_served_from_the_cache(tmp_path):
    package = tmp_path / "streamsim"
    shutil.copytree(
        Path(streamsim.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    program = """
import numpy as np
from streamsim.engine.kernels import touched
from streamsim.format import journal
print(touched.effective(np.array([(0, 0, 1, 2, 0)], journal.CHANGE), False)[0])
"""
    assert python(program, tmp_path) == "True\n"
    with (package / "events" / "table.py").open("a") as layout:
        layout.write("REMOVED = 5\n")
    assert python(program, tmp_path) == "False\n"
