"""Only `intrinsics.py` touches the internals of numba and llvmlite."""

import ast
import re
from pathlib import Path

import pytest

import streamsim

PACKAGE = Path(streamsim.__file__).parent
INTERNAL = re.compile(
    r"(llvmlite|numba\.(core|cpython|extending))(\..*)?|_nrt|forceinline|no_\w+_wrapper|_dbg_\w+"
)


def names(source):
    """What it imports, its dotted names, and the keywords and strings that may be options."""
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Import():
                yield from (each.name for each in node.names)
            case ast.ImportFrom():
                yield from (f"{node.module}.{each.name}" for each in node.names)
            case ast.Attribute():
                yield ast.unparse(node)
            case ast.keyword(arg=str(name)) | ast.Constant(value=str(name)):
                yield name


def uses_internals(source):
    return any(map(INTERNAL.fullmatch, names(source)))


def test_one_module_uses_internals():
    found = [path for path in PACKAGE.rglob("*.py") if uses_internals(path.read_bytes())]
    assert found == [PACKAGE / "engine" / "kernels" / "intrinsics.py"]


@pytest.mark.parametrize(
    "source",
    [
        "import llvmlite.ir",
        "from numba import extending",
        "from numba.cpython.unsafe import numbers",
        "numba.core.event.register()",
        "numba.njit(_nrt=False)",
        "numba.njit(**{'no_cfunc_wrapper': True})",
    ],
)
def test_each_kind_of_use_is_noticed(source):
    assert uses_internals(source)
