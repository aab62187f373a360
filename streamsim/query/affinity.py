"""What recommending by users and by items share: whom it is for, weights, and giving reasons."""

from typing import NamedTuple

import numpy as np

from streamsim.events.columns import Array
from streamsim.events.ids import Kind
from streamsim.measures.formulas import Context, Measure, binary_cosine, pearson
from streamsim.measures.sums import Number, Sums
from streamsim.query.ranking import Filter
from streamsim.query.reader import Reader
from streamsim.query.scoring import shrunk

# `docs/measures.md` says how these were chosen.
SHRINKAGE = 5
_LEAN = 0.1

_REASONS = 3


class Profile(NamedTuple):
    """Whom the items are for."""

    reader: Reader
    """The shard that the ordinals are from."""
    user: int | None
    """`None` for a visitor, whose ratings are not stored."""
    items: Array
    steps: Array
    rated: int
    total: int
    """These two cover a visitor's ratings of unknown items too."""

    def liked(self, steps: Array) -> Array:
        """Which ratings can be given as a reason: those that are not below one's own mean."""
        return steps >= max(1, self.total / self.rated)


class Scored(NamedTuple):
    name: bytes
    score: float
    because: list[bytes]


def _blend(s: Sums, c: Context) -> Number:
    """Rating the same things counts most, and agreeing about them adds to it or takes away.

    It leans a little against partners with many ratings, who overlap with everyone.
    """
    overlap, agreement = binary_cosine(s, c) * (c.count_a / c.count_b) ** _LEAN, pearson(s)
    agreement[np.isnan(agreement)] = 0
    return overlap * (1 + shrunk(agreement, s.n, SHRINKAGE))


BLEND = Measure(_blend, needs_totals=True)


def weigh(values: Array, sums: Sums) -> Array:
    """Squared, so that a few close neighbours outweigh many distant ones. NaN unless positive."""
    return np.where(values > 0, shrunk(values, sums.n, SHRINKAGE) ** 2, np.nan)


def reasons(shown: Filter, reader: Reader, items: Array, evidence: Array) -> list[list[bytes]]:
    """For each pick, the best few of these items, from a table of how much each speaks for it."""
    # Rounded, because the last bits of a matrix product depend on the order of its columns.
    table = shown.without_hidden(reader, items, evidence.astype(np.float32), 0)
    good = table > 0
    if len(items) > _REASONS:
        good &= table >= np.partition(table, -_REASONS)[:, -_REASONS, None]
    picks, columns = good.nonzero()
    names = reader.names(Kind.ITEM, items.take(columns).tolist())
    shown.check_shown(names)
    found: list[list[bytes]] = [[] for _ in table]
    for _, name, pick in sorted(zip((-table[good]).tolist(), names, picks.tolist(), strict=True)):
        found[pick].append(name)
    return [each[:_REASONS] for each in found]
