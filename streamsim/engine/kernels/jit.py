"""What the numba kernels are built from."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast
from zlib import crc32

import numpy as np

from streamsim.engine.kernels.intrinsics import cached, inline, loop
from streamsim.events.columns import Array

Record: TypeAlias = Any
"""One element of a structured array. In a kernel it is a reference, so it can be assigned to."""
_F = TypeVar("_F", bound=Callable[..., Any])


@cache
def _digest() -> int:
    """Of the files that kernels take code or constants from."""
    package = Path(__file__).parents[2]
    others = "events/table.py", "events/times.py", "engine/tuning.py", "store/writes.py"
    kernels = package.glob("engine/kernels/*.py")
    layouts = [*package.glob("format/*.py"), *(package / path for path in others)]
    return crc32(b"".join(map(Path.read_bytes, sorted([*kernels, *layouts]))))


def kernel(function: _F) -> _F:
    """Compile on first use. The GIL is released, so that leases are renewed meanwhile."""
    # numba's cache goes by the name and checks only the kernel's own file. After an upgrade, it
    # would keep running the old functions and layouts that were compiled in from other files.
    function.__qualname__ += f"_{_digest():x}"
    return cached(function, nogil=True, error_model="numpy")


wide = cast(Callable[[Any], int], np.int64)
"""Widen an integer. In a kernel, `int` would leave it as narrow or unsigned as it is."""

_SCAN_BELOW = 200
"""Sorting an ordinal costs about as much as passing over this many."""

SLACK = 8
"""The bytes that a buffer needs to spare at its end, for `load_word` and `store_word`."""


# An unsigned index is never counted from the end. That lets LLVM move many bytes at once.
@inline
def load_word(buffer: Array, at: int) -> int:
    """Eight bytes at any offset, the lowest first."""
    word = 0
    for i in range(8):
        word |= wide(buffer[np.uint64(at + i)]) << 8 * i
    return word


@inline
def store_word(buffer: Array, at: int, word: int) -> None:
    """Storing fields in order, each over the excess of the last, packs them without a branch."""
    for i in range(8):
        buffer[np.uint64(at + i)] = word >> 8 * i


@inline
def copy_bytes(target: Array, at: int, source: Array, start: int, size: int) -> None:
    """The two ranges may overlap, unless the target's starts after the source's."""
    for i in range(size):
        target[np.uint64(at + i)] = source[np.uint64(start + i)]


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
    """Sort by counting, at a cost that does not depend on how many ordinals have been issued.

    Returns the distinct ordinals, sorted; where each one's group starts; and the indexes that sort
    the input stably. `notes` is scratch space by ordinal, and is all zero before and after.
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
    distinct = distinct[:found]
    _sort(distinct, notes)
    starts = np.zeros(found + 1, np.int64)
    for i in range(found):
        starts[i + 1] = starts[i] + notes[distinct[i]]
        notes[distinct[i]] = 0
    return distinct, starts


@loop
def _sort(ordinals: Array, notes: Array) -> None:
    """They are those whose notes are set. `np.sort` would take a second to compile."""
    if len(notes) < _SCAN_BELOW * len(ordinals):
        found = 0
        for ordinal in range(len(notes)):
            if notes[ordinal]:
                ordinals[found], found = ordinal, found + 1
        return
    gap = len(ordinals)
    while gap > 1:  # Shell's method
        gap = max(1, gap // 3) | 1
        for i in range(gap, len(ordinals)):
            ordinal = ordinals[i]
            while i >= gap and ordinals[i - gap] > ordinal:
                ordinals[i], i = ordinals[i - gap], i - gap
            ordinals[i] = ordinal
