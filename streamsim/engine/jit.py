"""What the numba kernels are built from."""

import logging
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import event
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any
"""One element of a structured array. In a kernel it is a reference, so it can be assigned to."""
_F = TypeVar("_F", bound=Callable[..., Any])
_WORD = ir.IntType(64)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains the pause when a kernel is not in numba's cache."""

    announced = False

    def on_start(self, compiling: Any) -> None:
        if not self.announced and compiling.data["dispatcher"].__module__.startswith("streamsim"):
            self.announced = True
            logging.getLogger("streamsim").info("Compiling for this machine, just this once...")

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def _compiled(function: _F, **options: object) -> _F:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(_F, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return cast(_F, numba.njit(**options)(function))


def kernel(function: _F) -> _F:
    """Compile on first use. The GIL is released, so that leases are renewed meanwhile."""
    return _compiled(function)


def loop(function: _F) -> _F:
    """A kernel that allocates nothing, and so need not count references to each array it uses."""
    return _compiled(function, _nrt=False)


def inline(function: _F) -> _F:
    """A helper of loops, which only other kernels call."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return cast(_F, numba.njit(_nrt=False, forceinline=True, **options)(function))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _WORD.as_pointer())


def _load_word(_: Any, buffer: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=1)

    return numba.int64(buffer, numba.int64), generate


def _store_word(_: Any, buffer: Any, at: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=1)
        return context.get_dummy_value()

    return numba.void(buffer, numba.int64, numba.int64), generate


# Eight bytes at any offset, unchecked. Writing fields in order, each over the excess of the one
# before, packs any widths without a branch. Buffers need SLACK bytes to spare at the end.
load_word: Callable[[Array, int], int] = intrinsic(_load_word)
store_word: Callable[[Array, int, int], None] = intrinsic(_store_word)
SLACK = 8

wide = cast(Callable[[Any], int], np.int64)
"""Widen an integer. In a kernel, `int` would leave it as narrow or unsigned as it is."""

trailing_zeros: Callable[[int], int] = numbers.trailing_zeros


@inline
def load(buffer: Array, at: int, width: int) -> int:
    """The integer in `abs(width)` bytes, which is signed if `width` is negative."""
    spare = 64 - 8 * abs(width)
    word = load_word(buffer, at) << spare
    return word >> spare if width < 0 else wide(np.uint64(word) >> np.uint64(spare))


@inline
def gcd(a: int, b: int) -> int:
    while a:
        a, b = b % a, a
    return abs(b)


@kernel
def group(ids: Array, marks: Array) -> tuple[Array, Array, Array]:
    """Sort by counting, at a cost that does not depend on how many ids there could be.

    Returns the distinct ids in order, where each one's group starts, and the stable order of
    the input. `marks` is indexed by id, and is zero before and after.
    """
    distinct, starts = tally(ids, marks)
    order = np.empty(len(ids), np.int32)
    for i in range(len(distinct)):
        marks[distinct[i]] = starts[i]
    for at in range(len(ids)):
        order[marks[ids[at]]] = at
        marks[ids[at]] += 1
    for id in distinct:
        marks[id] = 0
    return distinct, starts, order


@kernel
def tally(ids: Array, marks: Array) -> tuple[Array, Array]:
    """The first two results of `group`."""
    distinct = np.empty(min(len(ids), len(marks)), np.int64)
    found = 0
    for id in ids:
        if marks[id] == 0:
            distinct[found] = id
            found += 1
        marks[id] += 1
    distinct = np.sort(distinct[:found])
    starts = np.zeros(found + 1, np.int64)
    for i in range(found):
        starts[i + 1] = starts[i] + marks[distinct[i]]
        marks[distinct[i]] = 0
    return distinct, starts
