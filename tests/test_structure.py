"""Imports point one way, and each kind of knowledge stays in its package."""

import ast
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import streamsim

PACKAGE = Path(streamsim.__file__).parent
MODULES = {path.relative_to(PACKAGE): ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}
LAYERS = [
    {"errors"},
    {"events", "measures"},
    {"format"},
    {"store"},
    {"query", "engine"},
    {"operations", "files"},
    {"client"},
    {"aio", "trials", "kafka"},
    {"service"},
    {"web"},
    {"cli"},
    {"__init__", "__main__"},
]
HEIGHT = {name: at for at, names in enumerate(LAYERS) for name in names}


def top(path):
    return path.parts[0].removesuffix(".py")


def imports(tree):
    """The dotted names that a module takes from the package, without the package's own."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "streamsim":
            yield from (f"{node.module}.{each.name}".partition(".")[2] for each in node.names)


def test_no_module_imports_from_a_higher_layer():
    upward = [
        (path, name)
        for path, tree in MODULES.items()
        for name in imports(tree)
        if HEIGHT[name.split(".")[0]] > HEIGHT[top(path)]
    ]
    assert upward == []


def test_no_packages_import_each_other():
    def package(parts):
        return ".".join(parts[:2]) if parts[0] == "engine" else parts[0]

    graph = defaultdict(set)
    for path, tree in MODULES.items():
        own = package(path.with_suffix("").parts)
        graph[own] |= {package(name.split(".")) for name in imports(tree)} - {own}
    order = list(TopologicalSorter(graph).static_order())  # raises on a cycle, and names it
    assert (
        order.index("engine.kernels") < order.index("engine.cache") < order.index("engine.protocol")
    )


def test_no_module_imports_a_command():
    """What commands share lives beside them, and each is loaded only when it is asked for."""
    names = [name for tree in MODULES.values() for name in imports(tree)]
    assert [name for name in names if name.startswith("cli.commands")] == []


def test_only_the_store_spells_a_redis_command(server):
    commands = {name.upper() for name in server.client.execute_command("COMMAND LIST")}
    spelt = defaultdict(set)
    for path, tree in MODULES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
                word = (
                    node.value
                    if isinstance(node.value, bytes)
                    else node.value.encode(errors="replace")
                )
                if word in commands:
                    spelt[top(path)].add(word)
    assert b"XADD" in spelt.pop("store")
    assert spelt == {"web": {b"GET"}}  # which is HTTP's


def test_nothing_outside_the_client_reaches_behind_the_facade():
    behind = {"_catalog", "_producer", "_waiter", "_viewer"}
    reaching = [
        (path, node.attr)
        for path, tree in MODULES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute) and node.attr in behind and top(path) != "client"
        if ast.unparse(node.value) != "self"
    ]
    assert reaching == []
