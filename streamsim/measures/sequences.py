"""Pearson's correlation of two sequences in hand, with no server."""

import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from numbers import Integral, Real
from operator import mul
from typing import Any, TypeAlias

from streamsim.errors import InputError, quote

Ratings: TypeAlias = Iterable[float | None] | Mapping[Any, float | None]


def pearson(x: Ratings, y: Ratings) -> float | None:
    """The correlation of two aligned sequences, or of two mappings over their shared keys.

    `None` and NaN are missing values. The result is `None` with fewer than two complete pairs,
    or if one side is constant. Any finite floats work: the sums are taken in whole numbers.

    >>> pearson([5, 3, 2.5, None], [4, 3, 2, 1])
    0.944911182523068
    >>> pearson({"a": 3.3, "b": 3.3}, {"a": 1, "b": 2}) is None
    True
    """
    pairs = [(a, b) for a, b in zip(*_aligned(x, y), strict=True) if a and b]
    if len(pairs) < 2:
        return None
    xs, ys = (_centred(side) for side in zip(*pairs, strict=True))
    xx, yy, xy = sum(map(mul, xs, xs)), sum(map(mul, ys, ys)), sum(map(mul, xs, ys))
    if not xx or not yy:
        return None
    # These integers may be far past the range of a float, but their quotient is not.
    return (xy << 128) / math.isqrt((xx * yy) << 256)


_Ratio: TypeAlias = tuple[int, int]


def _aligned(x: Any, y: Any) -> tuple[list[_Ratio | None], list[_Ratio | None]]:
    if hasattr(x, "items") and hasattr(y, "items"):  # mappings, or pandas Series
        first, second = dict(x.items()), dict(y.items())
        if (len(first), len(second)) != (len(x), len(y)):
            raise InputError("the index repeats a key, so values cannot be matched; pass .values")
        shared = [key for key in first if key in second]
        x, y = [first[key] for key in shared], [second[key] for key in shared]
    if any(isinstance(side, Mapping) or not isinstance(side, Iterable) for side in (x, y)):
        raise InputError("pearson takes two sequences of numbers, or two mappings")
    xs, ys = list(map(_ratio, x)), list(map(_ratio, y))
    if len(xs) != len(ys):
        raise InputError(
            f"the sequences have {len(xs)} and {len(ys)} values; align them, with None for a gap"
        )
    return xs, ys


def _ratio(value: Any) -> _Ratio | None:
    if value is None or type(value).__name__ == "NAType":  # pandas.NA
        return None
    if isinstance(value, Integral):
        return int(value), 1
    if not isinstance(value, Real | Decimal) or value in (math.inf, -math.inf):
        raise InputError(f"{quote(value)} is not a finite number; use None for a missing value")
    return None if value != value else value.as_integer_ratio()  # type: ignore[union-attr]


def _centred(ratios: tuple[_Ratio, ...]) -> list[int]:
    """Whole numbers in proportion to each value's distance from the mean."""
    common = math.lcm(*{denominator for _, denominator in ratios})
    values = [numerator * (common // denominator) for numerator, denominator in ratios]
    total = sum(values)
    return [len(values) * value - total for value in values]
