"""What some ratings will cost, in a few passes over them and with memory only for their ids.

An entity's *weight* is Σ(degree − 1) over its features. Drawing entities in proportion to that
and measuring their rows gives an unbiased count of all cells, even when a few rows hold most of
them; drawing uniformly does not.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamsim.events.ids import KINDS, Kind
from streamsim.events.precision import Precision
from streamsim.events.settings import Settings
from streamsim.files.reading import Ratings
from streamsim.format.ratings import RECORD

_WORDS = 3  # of 64 sampled rows, one bit each
_GROUPS = 8  # a partner met through two of these groups of features has more than one in common

# Measured on Redis 7 with jemalloc.
_ROUNDING = 1.2
_ID_BYTES, _ITEM_BYTES, _PAGE_BYTES = 250, 90, 140


class Cost(NamedTuple):
    pairs: int
    memory_bytes: int
    """In Redis, if only this kind is compared."""
    fan_out: int
    """The most pairs that one event can change."""


class Estimate(NamedTuple):
    ratings: int
    users: Cost
    items: Cost
    both_bytes: int

    def bytes_for(self, compare: str) -> int:
        return self.both_bytes if compare == "both" else int(getattr(self, compare).memory_bytes)


def estimate(ratings: Ratings, settings: Settings) -> Estimate:
    degrees = [np.zeros(len(ratings.names(kind)), np.int64) for kind in KINDS]
    for chunk in ratings.chunks():
        for kind in KINDS:
            np.add.at(degrees[kind], chunk[kind.noun], 1)
    typical = _typical(ratings, settings.precision)
    # Every shard repeats the ratings and the ids.
    shared = 2 * RECORD.itemsize * _ROUNDING * ratings.count + _ID_BYTES * sum(map(len, degrees))
    shared = settings.shards * (shared + _ITEM_BYTES * len(degrees[Kind.ITEM]))
    rows = [_rows(ratings, kind, degrees, typical) for kind in KINDS]
    users, items = (
        Cost(round(cells / 2), round(shared + size), _fan_out(ratings, kind, degrees[kind.other]))
        for kind, (cells, size) in zip(KINDS, rows, strict=True)
    )
    return Estimate(ratings.count, users, items, round(shared + rows[0][1] + rows[1][1]))


class _Typical(NamedTuple):
    """The ratings, in units of their common factor."""

    mean: float
    mean_square: float
    largest: float
    signed: bool


def _typical(ratings: Ratings, precision: Precision) -> _Typical:
    factor, total, squares, signed = 0, 0.0, 0.0, False
    for chunk in ratings.chunks():
        steps = precision.round(chunk["rating"])[0].astype(np.int64)
        factor = int(np.gcd.reduce(np.unique(steps), initial=factor))
        total += abs(steps).sum()
        squares += np.square(steps, dtype=float).sum()
        signed = signed or steps.min() < 0
    unit, count = factor or 1, max(ratings.count, 1)
    largest = float(abs(ratings.values).max(initial=0)) / precision.step / unit
    return _Typical(total / count / unit, squares / count / unit**2, largest, signed)


def _rows(
    ratings: Ratings, kind: Kind, degrees: list[NDArray[Any]], typical: _Typical
) -> tuple[float, float]:
    """How many cells all the rows of a kind have, and how many bytes."""
    entity, feature = kind.noun, kind.other.noun
    weights = np.zeros(len(degrees[kind]), np.int64)
    for chunk in ratings.chunks():
        np.add.at(weights, chunk[entity], degrees[kind.other][chunk[feature]] - 1)
    if not weights.any():
        return 0, 0
    # Evenly spaced along the order of weight, which covers light and heavy rows alike.
    order = np.argsort(weights, kind="stable")
    marks = (np.arange(64 * _WORDS) + 0.5) / (64 * _WORDS) * weights.sum()
    sample = order[np.searchsorted(weights[order].cumsum(), marks)]
    cells, multiple = np.concatenate(
        [_measure(ratings, kind, word) for word in sample.reshape(_WORDS, 64)], axis=1
    )

    id_bytes = 2 if len(weights) <= 2**16 else 4
    # A row's closest partner shares about a third of its features, and sets its fields' width.
    most = np.maximum(2, degrees[kind][sample] / 3)
    linear, square = most * typical.mean, most * typical.mean_square + typical.largest**2
    n_bytes, x_bytes, xx_bytes = (_width(s * (1 + typical.signed)) for s in (most, linear, square))
    cell_bytes = id_bytes + n_bytes + 2 * x_bytes + 3 * xx_bytes
    single_bytes = id_bytes + 2 * _width(np.array(4 * typical.largest))
    size = _ROUNDING * (multiple * cell_bytes + (cells - multiple) * single_bytes)
    scale = weights.sum() / weights[sample] / len(sample)
    return float(cells @ scale), float(size @ scale) + _PAGE_BYTES * np.count_nonzero(weights)


def _measure(ratings: Ratings, kind: Kind, sample: NDArray[Any]) -> NDArray[Any]:
    """For 64 entities: how many partners each has, and how many share more than one feature."""
    entity, feature = kind.noun, kind.other.noun
    bits = np.zeros(len(ratings.names(kind)), np.uint64)
    np.bitwise_or.at(bits, sample, np.uint64(1) << np.arange(64, dtype=np.uint64))
    rated_by = np.zeros(len(ratings.names(kind.other)), np.uint64)
    for chunk in ratings.chunks():
        own = bits.take(chunk[entity])
        np.bitwise_or.at(rated_by, chunk[feature][own > 0], own[own > 0])
    met = np.zeros(len(bits) * _GROUPS, np.uint64)
    for chunk in ratings.chunks():
        places = chunk[entity].astype(int) * _GROUPS + chunk[feature] % _GROUPS
        np.bitwise_or.at(met, places, rated_by.take(chunk[feature]))
    once, again = np.zeros_like(bits), np.zeros_like(bits)
    for group in met.reshape(-1, _GROUPS).T & ~bits:
        once, again = once | group, again | (once & group)
    return np.array([_count_bits(once), _count_bits(again)])


def _count_bits(words: NDArray[Any]) -> NDArray[Any]:
    unpacked = np.unpackbits(words[words > 0].astype("<u8").view(np.uint8), bitorder="little")
    return np.asarray(unpacked.reshape(-1, 64).sum(axis=0))


def _width(magnitudes: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(2 ** np.searchsorted([2**8, 2**16, 2**32], magnitudes, "right"))


def _fan_out(ratings: Ratings, kind: Kind, degrees: NDArray[Any]) -> int:
    """Counted again for the most rated features, since a file may repeat a rating."""
    if not ratings.count:
        return 0
    top = np.zeros(len(degrees), bool)
    top[np.argsort(degrees)[-10:]] = True
    found = [chunk.compress(top.take(chunk[kind.other.noun])) for chunk in ratings.chunks()]
    rows = np.concatenate(found)
    distinct = np.unique(rows[kind.other.noun].astype(int) << 32 | rows[kind.noun])
    return int(np.unique(distinct >> 32, return_counts=True)[1].max()) - 1
