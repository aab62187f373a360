"""Checking a column of values without a Python call for each."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import count
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from streamsim.errors import InputError

T = TypeVar("T")
Array: TypeAlias = NDArray[Any]
Column: TypeAlias = Sequence[Any] | NDArray[Any]


class RowError(InputError):
    """A bad value, with its place in the column."""

    def __init__(self, row: int, cause: object) -> None:
        super().__init__(row, cause)
        self.row, self.cause = row, cause

    def __str__(self) -> str:
        return f"row {self.row} (counting from 0): {self.cause}. Nothing was logged"


def check_row(check: Callable[[Any], T], values: Column, row: int) -> T:
    try:
        return check(values[row])
    except InputError as error:
        raise RowError(row, error) from None


def factorize(values: Iterable[T]) -> tuple[list[T], NDArray[np.uint32]]:
    """The distinct values, and each one's index among them.

    >>> factorize("abac")
    (['a', 'b', 'c'], array([0, 1, 0, 2], dtype=uint32))
    """
    index: defaultdict[T, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(index.__getitem__, values), np.uint32)
    return list(index), codes


def indexes_in(wanted: Array, among: Array) -> Array:
    """Where each of some small whole numbers is among others, or -1 if it is not."""
    place = np.empty(max(wanted.max(initial=0), among.max(initial=0)) + 1, np.intp)
    place[wanted] = -1
    place[among] = np.arange(len(among))
    found: Array = place.take(wanted)
    return found


def check_distinct(
    check: Callable[[Any], T],
    values: Column,
    check_all: Callable[[Collection[Any]], list[T]] | None = None,
) -> tuple[list[T], NDArray[np.uint32]]:
    """Check each distinct value once. Returns the results, and each row's index among them."""
    try:
        # True == 1, so a boolean could hide behind a number that passes.
        if {bool, np.bool_}.isdisjoint(map(type, values)):
            distinct, codes = factorize(values)
            return check_all(distinct) if check_all else list(map(check, distinct)), codes
    except (InputError, TypeError):
        pass  # go through the rows, to name the first bad one
    rows = np.arange(len(values), dtype=np.uint32)
    return [check_row(check, values, row) for row in range(len(values))], rows


def as_numbers(values: Column) -> NDArray[Any] | None:
    """The column as an array, if it holds nothing but plain numbers."""
    if not isinstance(values, np.ndarray):
        if not {int, float, np.int64, np.float64}.issuperset(map(type, values)):
            return None
        values = np.array(values)
    return values if values.dtype.kind in "iuf" else None
