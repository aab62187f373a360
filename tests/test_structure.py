"""Imports point one way."""

import ast
from pathlib import Path

import streamsim

LAYERS = [
    {"errors", "results", "logs", "replacing"},
    {"events", "measures", "options", "settings"},
    {"store"},
    {"query", "engine"},
    {"operations"},
    {"side", "producer", "waiting", "throwaway", "supervising"},
    {"space", "worker", "io", "evaluation", "sample", "metrics"},
    {"web"},
    {"cli"},
    {"__init__", "__main__"},
]


def test_no_module_imports_from_a_higher_layer():
    package = Path(streamsim.__file__).parent
    height = {name: at for at, names in enumerate(LAYERS) for name in names}
    upward = []
    for path in package.rglob("*.py"):
        own = path.relative_to(package).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "streamsim":
                other = [*node.module.split("."), node.names[0].name][1]
                upward += [(path.name, other)] * (height[other] > height[own])
    assert upward == []
