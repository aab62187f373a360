"""What pyproject.toml declares. `scripts/lowest` tests the versions."""

import ast
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[1]


def declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    lines = project["dependencies"] + extras["kafka"] + extras["pandas"]
    return {canonicalize_name(each.name): each.specifier for each in map(Requirement, lines)}


def imported():
    for path in (ROOT / "streamsim").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (each.name for each in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def test_every_third_party_import_is_declared():
    modules = {name.partition(".")[0] for name in imported()}
    modules -= {"streamsim", *sys.stdlib_module_names}
    providers, names = packages_distributions(), declared().keys()
    undeclared = [
        module
        for module in modules
        if names.isdisjoint(map(canonicalize_name, providers.get(module, [module])))
    ]
    assert "numba" in modules
    assert undeclared == []


def test_numba_has_a_ceiling_while_its_internals_are_used():
    uses_internals = any(name.startswith(("numba.core", "numba.cpython")) for name in imported())
    assert any(bound.operator == "<" for bound in declared()["numba"]) == uses_internals


@pytest.mark.parametrize("before", ["enable", "disable"])
def test_importing_leaves_the_garbage_collector_as_it_was(before):
    program = f"import gc; gc.{before}(); import streamsim; print(gc.isenabled())"
    said = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert said.strip() == str(before == "enable")
