"""What the numba kernels are built from."""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast
from zlib import crc32

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic

from streamsim.events.columns import Array

Record: TypeAlias = Any
"""One element of a structured array. In a kernel it is a reference, so it can be assigned to."""
_F = TypeVar("_F", bound=Callable[..., Any])
_BYTE, _WORD = ir.IntType(8), ir.IntType(64)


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


@cache
def _digest() -> int:
    """Of the files that kernels take code or constants from."""
    package = Path(__file__).parents[2]
    others = "events/table.py", "events/times.py", "engine/tuning.py", "store/writes.py"
    kernels = package.glob("engine/kernels/*.py")
    layouts = [*package.glob("format/*.py"), *(package / path for path in others)]
    return crc32(b"".join(map(Path.read_bytes, sorted([*kernels, *layouts]))))


def _compiled(function: _F, **options: object) -> _F:
    # numba's cache goes by the name and checks only the kernel's own file. After an upgrade, it
    # would keep running the old helpers and layouts that were compiled in from other files.
    function.__qualname__ += f"_{_digest():x}"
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


def address(context: Any, builder: Any, kind: Any, array: Any, at: Any, points_to: Any) -> Any:
    """For an intrinsic: a pointer to an element of an array, with no check of its index."""
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), points_to.as_pointer())


def _load_word(_: Any, buffer: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array, at = arguments
        return builder.load(address(context, builder, buffer, array, at, _WORD), align=1)

    return numba.int64(buffer, numba.int64), generate


def _store_word(_: Any, buffer: Any, at: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array, at, value = arguments
        builder.store(value, address(context, builder, buffer, array, at, _WORD), align=1)
        return context.get_dummy_value()

    return numba.void(buffer, numba.int64, numba.int64), generate


def _copy_bytes(_: Any, target: Any, at: Any, source: Any, start: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        to_array, at, from_array, start, size = arguments
        to = address(context, builder, target, to_array, at, _BYTE)
        of = address(context, builder, source, from_array, start, _BYTE)
        cgutils.raw_memmove(builder, to, of, size, 1)
        return context.get_dummy_value()

    return numba.void(target, numba.int64, source, numba.int64, numba.int64), generate


def _prefetch(_: Any, elements: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array, at = arguments
        pointer, flag = address(context, builder, elements, array, at, _BYTE), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, flag, flag, flag])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [pointer, flag(0), flag(3), flag(1)])  # to read, keep close, as data
        return context.get_dummy_value()

    return numba.void(elements, numba.int64), generate


# Eight bytes at any offset, unchecked. Writing fields in order, each over the excess of the one
# before, packs any widths without a branch. Buffers need SLACK bytes to spare at the end.
load_word: Callable[[Array, int], int] = intrinsic(_load_word)
store_word: Callable[[Array, int, int], None] = intrinsic(_store_word)
SLACK = 8

copy_bytes: Callable[[Array, int, Array, int, int], None] = intrinsic(_copy_bytes)
"""To a buffer and offset, from a buffer and offset, so many bytes. The two may overlap."""

prefetch: Callable[[Array, int], None] = intrinsic(_prefetch)
"""Start bringing an element into the processor's cache."""

wide = cast(Callable[[Any], int], np.int64)
"""Widen an integer. In a kernel, `int` would leave it as narrow or unsigned as it is."""

trailing_zeros: Callable[[int], int] = numbers.trailing_zeros


def grown(array: Array, size: int) -> Array:
    """The array, with zeros added if it is shorter than `size`."""
    if len(array) >= size:
        return array
    larger = np.zeros(max(size, len(array) * 3 // 2), array.dtype)
    larger[: len(array)] = array
    return larger


@inline
def gcd(a: int, b: int) -> int:
    while a:
        a, b = b % a, a
    return abs(b)


@kernel
def group(ordinals: Array, notes: Array) -> tuple[Array, Array, Array]:
    """Sort by counting, at a cost that does not depend on how many ordinals there could be.

    Returns the distinct ordinals in order, where each one's group starts, and the stable order of
    the input. `notes` is indexed by ordinal, and is zero before and after.
    """
    distinct, starts = tally(ordinals, notes)
    order = np.empty(len(ordinals), np.int32)
    for i in range(len(distinct)):
        notes[distinct[i]] = starts[i]
    for at in range(len(ordinals)):
        order[notes[ordinals[at]]] = at
        notes[ordinals[at]] += 1
    for ordinal in distinct:
        notes[ordinal] = 0
    return distinct, starts, order


@kernel
def tally(ordinals: Array, notes: Array) -> tuple[Array, Array]:
    """The first two results of `group`."""
    distinct = np.empty(min(len(ordinals), len(notes)), np.int64)
    found = 0
    for ordinal in ordinals:
        if notes[ordinal] == 0:
            distinct[found] = ordinal
            found += 1
        notes[ordinal] += 1
    distinct = np.sort(distinct[:found])
    starts = np.zeros(found + 1, np.int64)
    for i in range(found):
        starts[i + 1] = starts[i] + notes[distinct[i]]
        notes[distinct[i]] = 0
    return distinct, starts


def start() -> None:
    """Most of what numba costs a process is in its first call of any kernel."""
    tally(np.zeros(0, np.uint32), np.zeros(0, np.int32))
