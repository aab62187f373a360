"""Imports point one way."""

import ast
from pathlib import Path

import streamsim

PACKAGE = Path(streamsim.__file__).parent
LAYERS = [
    {"errors", "results"},
    {"events", "measures", "options", "settings"},
    {"store"},
    {"query", "engine"},
    {"operations"},
    {"side", "producer", "waiting"},
    {"space", "worker", "io"},
    {"service", "trials"},
    {"web"},
    {"cli"},
    {"__init__", "__main__"},
]
HEIGHT = {name: at for at, names in enumerate(LAYERS) for name in names}


def imports(path):
    """The dotted names that a module takes from the package, without the package's own."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "streamsim":
            yield from (f"{node.module}.{each.name}".partition(".")[2] for each in node.names)


def test_no_module_imports_from_a_higher_layer():
    upward = []
    for path in PACKAGE.rglob("*.py"):
        own = HEIGHT[path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
        upward += [(path, name) for name in imports(path) if HEIGHT[name.split(".")[0]] > own]
    assert upward == []


def test_no_module_imports_a_command():
    """What commands share lives beside them, and each is loaded only when it is asked for."""
    names = [name for path in PACKAGE.rglob("*.py") for name in imports(path)]
    assert [name for name in names if name.startswith("cli.commands")] == []
