"""Descriptive statistics of a pair's shared ratings, and the uncertainty of their correlation."""

import math
from typing import NamedTuple

from streamsim.measures.sums import Sums, comoments

_Z_95 = 1.959963984540054


class Moments(NamedTuple):
    mean_a: float | None = None
    mean_b: float | None = None
    var_a: float | None = None
    var_b: float | None = None
    sd_a: float | None = None
    sd_b: float | None = None
    cov: float | None = None


def moments(s: Sums, decimals: int, ddof: int) -> Moments:
    """Dividing by n − ddof. A figure is `None` if there are too few ratings for it.

    >>> moments(Sums(n=3, x=105, y=90, xx=4025, yy=2900, xy=3400), decimals=1, ddof=1)[2:]
    (1.75, 1.0, 1.3228756555322954, 1.0, 1.25)
    """
    if not s.n:
        return Moments()
    steps = 10.0**decimals
    means = s.x / (s.n * steps), s.y / (s.n * steps)
    if s.n <= ddof:
        return Moments(*means)
    var_a, var_b, cov = (each / (s.n * (s.n - ddof) * steps**2) for each in comoments(s))
    return Moments(*means, var_a, var_b, math.sqrt(var_a), math.sqrt(var_b), cov)


def p_value(r: float, n: int) -> float:
    """The two-sided chance of a correlation this strong between independent normal ratings."""
    from scipy.special import betainc  # slow to import, and needed nowhere else

    return float(betainc((n - 2) / 2, 0.5, (1 - r) * (1 + r))) if n > 2 else 1.0


def interval(r: float, n: int) -> tuple[float, float]:
    """The 95% confidence interval of a correlation, by Fisher's transformation."""
    if n <= 3:
        return -1.0, 1.0
    if abs(r) == 1:
        return r, r
    z, margin = math.atanh(r), _Z_95 / math.sqrt(n - 3)
    return math.tanh(z - margin), math.tanh(z + margin)
