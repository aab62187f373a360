"""The similarity measures. Each serves one pair or a whole row, and gives NaN if undefined.

None is asked about a pair with nothing in common.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamsim.errors import InputError, quote
from streamsim.measures.sums import (
    Number,
    Sums,
    choose,
    comoments,
    correlation,
    cross,
    larger,
    squared_distance,
)


class Context(NamedTuple):
    """What a measure may need besides the sums. All but `step` cover unshared ratings too."""

    step: float = 1.0
    """The rating that a 1 in the sums stands for."""
    count_a: Number = None
    count_b: Number = None
    sum_a: Number = None
    sum_b: Number = None
    features: Number = None
    """How many there are that anyone has rated."""

    def raised_to(self, s: Sums) -> "Context":
        """Totals may trail the sums by a batch, so they are raised to what is possible."""
        count_a, count_b = larger(self.count_a, s.n), larger(self.count_b, s.n)
        return Context(
            self.step,
            count_a,
            count_b,
            choose(count_a == s.n, s.x, self.sum_a),
            choose(count_b == s.n, s.y, self.sum_b),
            larger(self.features, count_a + count_b - s.n),
        )


def pearson(s: Sums, _: Context | None = None) -> Number:
    """(n·Σxy − Σx·Σy) / sqrt((n·Σx² − (Σx)²) · (n·Σy² − (Σy)²)), over shared ratings.

    Undefined with fewer than two of them, or if one side's are all the same.

    >>> pearson(Sums(n=3, x=6, y=9, xx=20, yy=35, xy=22))
    0.5
    """
    xx, yy, xy = comoments(s)
    return correlation(xy, xx, yy)


def cosine(s: Sums, _: Context) -> Number:
    """Σxy / sqrt(Σx² · Σy²), over shared ratings. Undefined if one side's are all zero."""
    return correlation(s.xy, s.xx, s.yy)


def adjusted_cosine(s: Sums, c: Context) -> Number:
    """The cosine of shared ratings, each less its own side's overall mean: right for users.

    n·Σ(x − μ)² = (n·Σx² − (Σx)²) + (Σx − n·μ)². Both terms are exact and neither is negative,
    so ratings that all equal the mean give exactly zero, and the measure is undefined.
    """
    xx, yy, xy = comoments(s)
    a = cross(c.count_a, s.x, s.n, c.sum_a) / c.count_a
    b = cross(c.count_b, s.y, s.n, c.sum_b) / c.count_b
    return correlation(xy + a * b, xx + a * a, yy + b * b)


def msd(s: Sums, c: Context) -> Number:
    """1 / (1 + the mean squared difference of the shared ratings).

    >>> msd(Sums(n=2, x=3, y=7, xx=5, yy=25, xy=11), Context())
    0.2
    """
    return 1 / (1 + _mean_squared_difference(s, c))


def euclidean(s: Sums, c: Context) -> Number:
    """1 / (1 + the root of the mean squared difference of the shared ratings)."""
    return 1 / (1 + np.sqrt(_mean_squared_difference(s, c)))


def jaccard(s: Sums, c: Context) -> Number:
    """|A ∩ B| / |A ∪ B|, where A and B are what each side has rated, with any value."""
    return s.n / (c.count_a + c.count_b - s.n)


def binary_cosine(s: Sums, c: Context) -> Number:
    """|A ∩ B| / sqrt(|A|·|B|)."""
    return s.n / np.sqrt(c.count_a * c.count_b)


def loglikelihood(s: Sums, c: Context) -> Number:
    """1 − 1 / (1 + G). G measures surprise, so an overlap far below chance scores high too."""
    return g_as_similarity(signed_g(s, c))


def g_as_similarity(g: Number) -> Number:
    return 1 - 1 / (1 + abs(g))


def signed_g(s: Sums, c: Context) -> Number:
    """Dunning's G = 2·Σ k·ln(k / expected k) over both, one or neither; negative below chance."""
    a, b, total = c.count_a, c.count_b, c.features

    def term(k: Number, row: Number, column: Number) -> Number:
        expected = larger(1, row * column)  # times `total`; it is 0 only where k is
        return k * np.log1p(choose(k > 0, (k * total - expected) / expected, 0))

    agreeing = term(s.n, a, b) + term(total - a - b + s.n, total - a, total - b)
    differing = term(a - s.n, a, total - b) + term(b - s.n, b, total - a)
    return larger(0, 2 * (agreeing + differing)) * choose(s.n * total < a * b, -1, 1)


def _mean_squared_difference(s: Sums, c: Context) -> Number:
    return squared_distance(s) / s.n * c.step**2


class Measure(NamedTuple):
    formula: Callable[[Sums, Context], Number]
    needs_totals: bool = False
    least_overlap: int = 1
    centres_on_users: bool = False
    """It takes each user's mean from their ratings, which the sums of two items cannot do."""
    on_ranks: bool = False
    """It is taken over the ranks of the shared ratings, which the stored sums know nothing of."""
    ranks_by_g: bool = False
    """In place of the shrunk value, which would be decided by the shrinkage alone."""

    def reads_ratings(self, of_items: int) -> bool:
        return self.on_ranks or (self.centres_on_users and bool(of_items))


MEASURES = {
    "pearson": Measure(pearson, least_overlap=2),
    "spearman": Measure(pearson, least_overlap=2, on_ranks=True),
    "cosine": Measure(cosine),
    "adjusted_cosine": Measure(adjusted_cosine, needs_totals=True, centres_on_users=True),
    "euclidean": Measure(euclidean),
    "msd": Measure(msd),
    "jaccard": Measure(jaccard, needs_totals=True),
    "binary_cosine": Measure(binary_cosine, needs_totals=True),
    "loglikelihood": Measure(loglikelihood, needs_totals=True, ranks_by_g=True),
}


def measure_named(metric: str) -> Measure:
    try:
        return MEASURES[metric]
    except (KeyError, TypeError):
        raise InputError(f"{quote(metric)} is not a metric; use {', '.join(MEASURES)}") from None
