"""The six sums of a pair, and exact arithmetic on them.

Every function takes Python integers, for one pair, or int64 arrays, for a whole row.
"""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Number: TypeAlias = Any
"""A Python number, or an array with one for each pair."""


class Sums(NamedTuple):
    """Sums over the features that both sides rated: x are one side's ratings, y the other's."""

    n: Number
    x: Number
    y: Number
    xx: Number
    yy: Number
    xy: Number

    @classmethod
    def with_itself(cls, n: int, x: int, xx: int) -> "Sums":
        return cls(n, x, x, xx, xx, xx)

    def take(self, which: Any) -> "Sums":
        """Some of a row's pairs."""
        return Sums(*(field[which] for field in self))


NO_SUMS = Sums(0, 0, 0, 0, 0, 0)


def larger(a: Number, b: Number) -> Number:
    return np.maximum(a, b) if isinstance(b, np.ndarray) else max(a, b)


def choose(condition: Number, if_so: Number, otherwise: Number) -> Number:
    if isinstance(condition, np.ndarray):
        return np.where(condition, if_so, otherwise)
    return if_so if condition else otherwise


def comoments(s: Sums) -> tuple[Number, Number, Number]:
    """n² times the population variance of x, that of y, and their covariance.

    The subtraction is exact, so a constant side gives exactly zero.

    >>> comoments(Sums(n=3, x=99, y=7, xx=3267, yy=21, xy=231))
    (0.0, 14.0, 0.0)
    """
    n, x, y, xx, yy, xy = s
    if not isinstance(n, np.ndarray):
        return float(n * xx - x * x), float(n * yy - y * y), float(n * xy - x * y)
    # By Cauchy-Schwarz, no result is larger than n·Σx² or n·Σy².
    if not len(n) or int(n.max()) * int(max(xx.max(), yy.max())) < 2**63:
        xx, yy, xy = n * xx - x * x, n * yy - y * y, n * xy - x * y
        return xx.astype(float), yy.astype(float), xy.astype(float)
    return cross(n, xx, x, x), cross(n, yy, y, y), cross(n, xy, x, y)


def cross(a: Number, b: Number, c: Number, d: Number) -> Number:
    """a·b − c·d as a float, without the rounding of either product."""
    return _unwrap(a * b - c * d, 1.0 * a * b - 1.0 * c * d)


def squared_distance(s: Sums) -> Number:
    """Σ(x − y)², as a float."""
    return _unwrap(s.xx + s.yy - 2 * s.xy, 1.0 * s.xx + s.yy - 2.0 * s.xy)


def _unwrap(wrapped: Number, estimate: Number) -> Number:
    """A value from its exact low 64 bits and a float estimate, which supplies the high ones."""
    if not isinstance(wrapped, np.ndarray):
        return float(wrapped)
    # The lowest 32 bits come last, so that it is rounded once, as one pair's integer is.
    low = wrapped & 0xFFFFFFFF
    return 2.0**64 * np.rint((estimate - wrapped) / 2.0**64) + (wrapped - low) + low


def correlation(ab: Number, aa: Number, bb: Number) -> Number:
    """ab / sqrt(aa·bb), kept within ±1 despite rounding. NaN where aa or bb is zero."""
    if not isinstance(ab, np.ndarray):
        return max(-1.0, min(1.0, ab / math.sqrt(float(aa) * bb))) if aa and bb else math.nan
    ratio = np.multiply(aa, bb, dtype=float)
    with np.errstate(invalid="ignore"):
        np.divide(ab, np.sqrt(ratio, out=ratio), out=ratio)
    return ratio.clip(-1.0, 1.0, out=ratio)
