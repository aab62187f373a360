"""Every pair of some users, or items, as a square table."""

import os
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from streamsim.errors import InputError
from streamsim.events.columns import Array, indexes_in
from streamsim.events.ids import Kind
from streamsim.query import pairs, ratings
from streamsim.query.scoring import Comparison, measure_pairs
from streamsim.query.view import View

if TYPE_CHECKING:
    from pandas import DataFrame

_CELL_BYTES = 8 + 4
_ROWS_A_READ = 64


class Matrix(NamedTuple):
    ids: list[str]
    values: Array
    """NaN where the measure is undefined."""
    overlap: Array

    def to_pandas(self) -> "DataFrame":
        """The values, as `DataFrame.corr` gives them."""
        from pandas import DataFrame

        return DataFrame(self.values, index=self.ids, columns=self.ids)


def matrix(view: View, kind: Kind, names: list[bytes] | None, asked: Comparison) -> Matrix:
    view.require(kind)
    if names is None:
        _require_room(view.readers[0].ask(view.readers[0].reads.rated(kind)), kind)
        names = list(map(str.encode, ratings.rated(view, kind)))
    _require_room(len(names), kind)
    distinct = list(dict.fromkeys(names))
    values = np.full((len(distinct),) * 2, np.nan)
    overlap = np.zeros(values.shape, np.int32)
    by_reader = defaultdict(list)
    for at, name in enumerate(distinct):
        by_reader[view.reader_of(name)].append(at)
    for reader, own in by_reader.items():
        found = reader.ordinals(kind, distinct)
        known = np.flatnonzero([ordinal is not None for ordinal in found])
        ordinals = np.array([found[at] for at in known], int)
        wanted = [(at, ordinal) for at in own if (ordinal := found[at]) is not None]
        for start in range(0, len(wanted), _ROWS_A_READ):
            some = wanted[start : start + _ROWS_A_READ]
            rows = reader.rows(kind, [ordinal for _, ordinal in some])
            for (at, ordinal), row in zip(some, rows, strict=True):
                # Each pair is worked out once, so that the table is symmetric while events come.
                later = known > at
                among = indexes_in(row.partners, ordinals[later])
                partners, sums = row.take(kept := np.flatnonzero(among >= 0))
                columns, a = known[later][among[kept]], np.array([ordinal])
                figures = measure_pairs(view, reader, kind, a, partners, sums, asked.measure)
                values[at, columns] = values[columns, at] = figures
                overlap[at, columns] = overlap[columns, at] = sums.n
    if distinct:
        twins = np.arange(len(distinct)).repeat(2).reshape(-1, 2)
        for at, itself in enumerate(pairs.similarities(view, kind, distinct, twins, asked)):
            values[at, at], overlap[at, at] = itself.value, itself.overlap
    values[overlap < asked.min_overlap] = np.nan
    if len(distinct) < len(names):
        places = {name: at for at, name in enumerate(distinct)}
        spread = np.ix_(*2 * [[places[name] for name in names]])
        values, overlap = values[spread], overlap[spread]
    return Matrix(list(map(bytes.decode, names)), values, overlap)


def _require_room(count: int, kind: Kind) -> None:
    most_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 3
    if (size := count**2 * _CELL_BYTES) > most_bytes:
        raise InputError(
            f"a matrix of {count:,} {kind.plural} would take {size / 1e9:,.1f} GB of memory; "
            f"pass at most {int((most_bytes / _CELL_BYTES) ** 0.5):,} ids, or use neighbors"
        )
