"""What some ratings will cost, in a few passes over them and with memory only for their ids.

An entity's *weight* is Σ(degree − 1) over its features. Drawing entities in proportion to that
and measuring their rows gives an unbiased count of all cells, even when a few rows hold most of
them; drawing uniformly does not.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamsim.engine.choice import ALWAYS_NARROW, Outlook, by_size
from streamsim.engine.sizing import PAGE_BYTES, Rows, totals_bytes
from streamsim.engine.tuning import Tuning
from streamsim.events.columns import Array
from streamsim.events.ids import KINDS, Kind
from streamsim.events.settings import Settings
from streamsim.files.ratings import Ratings

_WORDS = 3  # of 64 sampled rows, one bit each
_GROUPS = 8  # a partner met through two of these groups of features has more than one in common


class Cost(NamedTuple):
    pairs: int
    """Those that are stored."""
    memory_bytes: int
    """In Redis, if only this kind is compared."""
    fan_out: int
    """The most pairs that one event can change."""
    wide: int
    """How many features are left out of the pairs."""
    least_bytes: int
    """The memory that is enough if more are left out."""


class Estimate(NamedTuple):
    ratings: int
    users: Cost
    items: Cost
    both_bytes: int
    both_least_bytes: int


def estimate(ratings: Ratings, settings: Settings) -> Estimate:
    """On a server with memory to spare."""
    costs, shared = [], _shared_bytes(ratings, settings)
    for kind in KINDS:
        outlook = Outlook.of(kind, ratings.totals, settings.shards)
        wide = by_size(outlook, Tuning())
        cells, size = _rows(ratings, kind, outlook.after, wide, settings.shards)
        least = least_bytes(ratings, settings.changed({"compare": kind.plural}))
        memory = round(shared + size)
        fan_out = _fan_out(ratings, kind, outlook.after.degrees * ~wide)
        costs.append(Cost(round(cells / 2), memory, fan_out, int(wide.sum()), min(least, memory)))
    users, items = costs
    both = users.memory_bytes + items.memory_bytes, users.least_bytes + items.least_bytes
    return Estimate(ratings.count, users, items, *(each - round(shared) for each in both))


def memory_bytes(ratings: Ratings, settings: Settings, wide: list[Array]) -> int:
    """With these users and these items wide."""
    size = _shared_bytes(ratings, settings)
    for kind in settings.kinds:
        rows = Outlook.of(kind, ratings.totals, settings.shards).after
        size += _rows(ratings, kind, rows, wide[kind.other], settings.shards)[1]
    return round(size)


def least_bytes(ratings: Ratings, settings: Settings) -> int:
    """With as many features wide as will help."""
    size = _shared_bytes(ratings, settings)
    for kind in settings.kinds:
        rows = Outlook.of(kind, ratings.totals, settings.shards).after
        choices = rows.degrees > ALWAYS_NARROW, np.zeros(len(rows.degrees), bool)
        size += settings.shards * min(map(rows.size_bytes, choices))
    return round(size)


def _shared_bytes(ratings: Ratings, settings: Settings) -> float:
    """Every shard repeats the ratings and the ids."""
    return settings.shards * totals_bytes(ratings.totals)


def _rows(
    ratings: Ratings, kind: Kind, rows: Rows, wide: Array, shards: int
) -> tuple[float, float]:
    """How many cells all the rows of a kind have, and how many bytes with the wide lists."""
    weights, counts = np.zeros((2, rows.issued))
    for chunk in _narrow(ratings, kind, wide):
        np.add.at(weights, chunk[kind.noun], rows.degrees[chunk[kind.other.noun]] - 1)
        np.add.at(counts, chunk[kind.noun], 1.0)
    lists_bytes = shards * rows.wide_lists_bytes(wide)
    if not weights.any():
        return 0, lists_bytes
    # Evenly spaced along the order of weight, which covers light and heavy rows alike.
    order = np.argsort(weights, kind="stable")
    marks = (np.arange(64 * _WORDS) + 0.5) / (64 * _WORDS) * weights.sum()
    sample = order[np.searchsorted(weights[order].cumsum(), marks)]
    cells, multiple = np.concatenate(
        [_measure(ratings, kind, wide, word) for word in sample.reshape(_WORDS, 64)], axis=1
    )

    cell_bytes = rows.widths.cell_bytes(counts[sample], len(rows.degrees))
    size = multiple * cell_bytes + (cells - multiple) * rows.widths.single_bytes
    scale = weights.sum() / weights[sample] / len(sample)
    pages_bytes = float(size @ scale) + PAGE_BYTES * np.count_nonzero(weights)
    return float(cells @ scale), pages_bytes + lists_bytes


def _narrow(ratings: Ratings, kind: Kind, wide: Array) -> Iterator[Array]:
    return (chunk.compress(~wide[chunk[kind.other.noun]]) for chunk in ratings.kept_chunks())


def _measure(ratings: Ratings, kind: Kind, wide: Array, sample: NDArray[Any]) -> NDArray[Any]:
    """For 64 entities: how many partners each has, and how many share more than one feature."""
    entity, feature = kind.noun, kind.other.noun
    bits = np.zeros(len(ratings.names(kind)), np.uint64)
    np.bitwise_or.at(bits, sample, np.uint64(1) << np.arange(64, dtype=np.uint64))
    rated_by = np.zeros(len(ratings.names(kind.other)), np.uint64)
    for chunk in ratings.kept_chunks():
        own = bits.take(chunk[entity])
        np.bitwise_or.at(rated_by, chunk[feature][own > 0], own[own > 0])
    rated_by[wide] = 0
    met = np.zeros(len(bits) * _GROUPS, np.uint64)
    for chunk in ratings.kept_chunks():
        places = chunk[entity].astype(int) * _GROUPS + chunk[feature] % _GROUPS
        np.bitwise_or.at(met, places, rated_by.take(chunk[feature]))
    once, again = np.zeros_like(bits), np.zeros_like(bits)
    for group in met.reshape(-1, _GROUPS).T & ~bits:
        once, again = once | group, again | (once & group)
    return np.array([_count_bits(once), _count_bits(again)])


def _count_bits(words: NDArray[Any]) -> NDArray[Any]:
    unpacked = np.unpackbits(words[words > 0].astype("<u8").view(np.uint8), bitorder="little")
    return np.asarray(unpacked.reshape(-1, 64).sum(axis=0))


def _fan_out(ratings: Ratings, kind: Kind, degrees: NDArray[Any]) -> int:
    """Counted again for the most rated features, since a file may repeat a rating."""
    if not degrees.any():
        return 0
    top = np.zeros(len(degrees), bool)
    top[np.argsort(degrees)[-10:]] = True
    top &= degrees > 0
    found = [chunk.compress(top.take(chunk[kind.other.noun])) for chunk in ratings.kept_chunks()]
    rows = np.concatenate(found)
    distinct = np.unique(rows[kind.other.noun].astype(int) << 32 | rows[kind.noun])
    return int(np.unique(distinct >> 32, return_counts=True)[1].max()) - 1
