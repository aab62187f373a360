"""About how much memory a shard takes, worked out from its totals alone.

A feature's *degree* is how many ratings it has. One of degree d makes d(d − 1) *meetings*: ordered
pairs of its raters. Pairs meet more than once, so rows have fewer cells than that. The model here
deals all the meetings out among the pairs at random, in proportion to both sides' ratings.
"""

from collections.abc import Sequence
from math import gcd
from typing import NamedTuple

import numpy as np

from streamsim.events.columns import Array
from streamsim.format.pages import rating_width
from streamsim.format.ratings import RECORD
from streamsim.format.wide import WIDE_RATING

# Measured on Redis 7 with jemalloc.
ROUNDING = 1.2
PAGE_BYTES = 140
_ID_BYTES, _ITEM_BYTES, _KEY_BYTES = 250, 90, 80

_SHARES = np.linspace(0, 0.999, 33)


def ratings_bytes(ratings: int, users: int, items: int) -> float:
    """What every shard keeps, whichever kind is compared."""
    lists = 2 * RECORD.itemsize * ROUNDING * ratings
    return lists + _ID_BYTES * (users + items) + _ITEM_BYTES * items


def totals_bytes(totals: Sequence[Array]) -> float:
    """`ratings_bytes` of the users and the items that have these totals."""
    users, items = (each["count"] for each in totals)
    return ratings_bytes(int(users.sum()), int((users > 0).sum()), int((items > 0).sum()))


class Widths(NamedTuple):
    """What sets the widths of a page's fields. Ratings are in units of their common factor."""

    partner_bytes: int
    mean_square: float
    largest: float
    signed: bool

    @classmethod
    def of(cls, totals: Array) -> "Widths":
        """From the entities' totals."""
        rated = totals.compress(totals["count"] > 0)
        # The sums may share more than the ratings' factor, whose square also divides the squares.
        of_sums, of_squares = (int(np.gcd.reduce(rated[name])) or 1 for name in ("sum", "squares"))
        unit = float(gcd(of_sums, of_squares // gcd(of_sums, of_squares)))
        squares = abs(rated["squares"] / unit**2)  # those of a file may have overflowed
        return cls(
            2 if len(totals) <= 2**16 else 4,
            squares.sum() / max(1, rated["count"].sum()),
            (squares / rated["count"]).max(initial=0) ** 0.5,
            bool((rated["sum"] < 0).any()),
        )

    @property
    def single_bytes(self) -> float:
        return ROUNDING * (self.partner_bytes + 2 * rating_width(self.largest))

    def cell_bytes(self, counts: Array, features: int) -> Array:
        """In the rows of entities with so many ratings of features that are not wide."""
        # A row's closest partner sets its fields' widths. It shares a third of the row's features,
        # or more if the row has most that there are.
        most = np.maximum(2, counts * np.clip(counts / max(1, features), 1 / 3, 1))
        sums = most, most * self.mean_square**0.5, most * self.mean_square + self.largest**2
        n_bits, x_bits, xx_bits = (np.log2(1 + each * (1 + self.signed)) + 0.5 for each in sums)
        sums_bytes = (n_bits + 2 * x_bits + 3 * xx_bits) / 8 + 0.5
        size: Array = ROUNDING * (self.partner_bytes + sums_bytes)
        return size


class Rows:
    """The rows of one kind. Each method takes a mask of the features that are wide."""

    def __init__(self, counts: Array, degrees: Array, widths: Widths, shards: int) -> None:
        """`counts` are the entities' numbers of ratings, and `degrees` the features'."""
        self.degrees, self.widths, self.issued = degrees.astype(float), widths, len(counts)
        self.meetings = self.degrees * (self.degrees - 1)
        self._shards = shards
        # Entities with about as many ratings form a class.
        counts = counts[counts > 0].astype(float)
        classes = (2 * np.log2(counts)).astype(int)
        self._members = np.bincount(classes)
        self._counts = np.bincount(classes, counts) / self._members.clip(1)
        self.entities = len(counts)

    def cells(self, wide: Array) -> float:
        """In all shards together."""
        of_widest = self.meetings.max(initial=0, where=~wide)
        return float(max(np.sum(self._cells_by_class(wide)), of_widest))

    def size_bytes(self, wide: Array) -> float:
        """In one shard, with the wide lists."""
        singles, others = self._cells_by_class(wide)
        pages = singles.sum() * self.widths.single_bytes + others @ self._cell_bytes(wide)
        pages += PAGE_BYTES * min(self.entities, singles.sum() + others.sum())
        return float(pages / self._shards + self.wide_lists_bytes(wide))

    def most_bytes(self, wide: Array, so_far_bytes: float, new_cells: float) -> float:
        """What a shard grows to with so many new cells, unless all pairs have one before that."""
        grown = so_far_bytes + new_cells * self.widths.single_bytes / self._shards
        full = (self.entities * self._cell_bytes(wide) + PAGE_BYTES) @ self._members
        return float(min(grown, full / self._shards + self.wide_lists_bytes(wide)))

    def wide_lists_bytes(self, wide: Array) -> float:
        listed = float(self.degrees @ wide)
        keys = min(self.entities, listed) + np.count_nonzero(wide)
        return listed * WIDE_RATING.itemsize * ROUNDING + keys * _KEY_BYTES

    def _cells_by_class(self, wide: Array) -> tuple[Array, Array]:
        """The singles in each class's rows, and the other cells."""
        counts = self._narrow_counts(wide)
        shares = counts / max(1, counts @ self._members)
        expected = (self.meetings @ ~wide) * np.outer(shares, shares)  # meetings of one pair
        once, at_all = expected * np.exp(-expected), -np.expm1(-expected)
        members = self._members
        return members * (once @ members), members * ((at_all - once) @ members)

    def _cell_bytes(self, wide: Array) -> Array:
        return self.widths.cell_bytes(self._narrow_counts(wide), len(self.degrees))

    def _narrow_counts(self, wide: Array) -> Array:
        """Each class has the same share of its ratings wide, but no more than one a feature."""
        most = np.count_nonzero(wide)
        wide_ratings = np.minimum(np.outer(_SHARES, self._counts), most) @ self._members
        share = np.interp(self.degrees @ wide, wide_ratings, _SHARES)
        counts: Array = self._counts - np.minimum(share * self._counts, most)
        return counts
