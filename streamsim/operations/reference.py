"""What a shard should hold, worked out with SciPy from a copy of its ratings and the log.

It shares no sums with the worker, only the rules for which events count.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from streamsim.engine.protocol.batch import Batch
from streamsim.events.ids import KINDS, Kind
from streamsim.events.table import EVENT, REMOVED, Events, join_rows
from streamsim.events.times import UNTIMED, plain_ms, whole_second
from streamsim.format import amounts, erasures
from streamsim.format.definition import Definition

# The powers of x and y in n, Σx, Σy, Σx², Σy² and Σxy.
_POWERS = (0, 0), (1, 0), (0, 1), (2, 0), (0, 2), (1, 1)


class Reference:
    """It numbers names in its own way, and keeps an erased name's number."""

    def __init__(
        self,
        definition: Definition,
        erased: dict[bytes, bytes],
        cutoff_ms: int,
        tables: Iterable[Events],
    ) -> None:
        self._definition, self._settings = definition, definition.settings
        self.cutoff_ms = cutoff_ms
        self.erased = dict(erased)
        """As a shard's `erased` hash."""
        self._numbers: tuple[dict[bytes, int], ...] = ({}, {})
        self._parts = [np.empty(0, EVENT), *map(self._numbered, tables)]
        self._matrices: dict[Kind, list[Any]] = {}

    def numbers(self, kind: Kind, names: Iterable[bytes]) -> NDArray[Any]:
        known = self._numbers[kind]
        return np.array([known.setdefault(name, len(known)) for name in names], int)

    def names(self, kind: Kind) -> list[bytes]:
        return list(self._numbers[kind])

    def apply(self, batch: Batch) -> None:
        self._matrices = {}
        times = join_rows(table.rows for table in batch.tables)["ms"]
        self.cutoff_ms = int(batch.cutoffs(times, self.cutoff_ms, self._settings.window_ms)[-1])
        self._parts += map(self._numbered, batch.tables)
        for kind, name, ms, _ in batch.erasures:
            self.erased[erasures.mark(self._definition.secrets[0], kind, name)] = b"%d" % ms
            number = self.numbers(kind, [name])
            self._parts = [rows[rows[kind.noun] != number] for rows in self._parts]

    def events(self) -> Events:
        """Those that count, which may be removals. Unless they add up, that is one for a pair."""
        rows = np.concatenate(self._parts)
        if self._settings.adds:
            rows["ms"] = amounts.settled_ms(_pairs(rows), rows["ms"])
            rows = rows[amounts.counting(_pairs(rows), rows["steps"], rows["ms"], self.cutoff_ms)]
        else:
            rows = _latest(rows)
        self._parts = [rows.compress(plain_ms(rows["ms"]) >= self.cutoff_ms)]
        return Events((self.names(Kind.USER), self.names(Kind.ITEM)), self._parts[0])

    def powers(self, kind: Kind) -> list[Any]:
        """Sparse matrices with a row for each of this kind: of ones, ratings and their squares."""
        shape = len(self._numbers[kind]), len(self._numbers[kind.other])
        if not self._matrices or self._matrices[kind][0].shape != shape:
            latest = self.events().rows
            rated = latest.compress(latest["steps"] != REMOVED)
            places = rated[kind.noun], rated[kind.other.noun]
            totals = sparse.csr_array((rated["steps"].astype(int), places), shape)
            steps = totals.data.clip(*self._definition.precision.bounds)
            layout = totals.indices, totals.indptr
            own = [sparse.csr_array((steps**power, *layout), shape) for power in range(3)]
            self._matrices = {kind: own, kind.other: [matrix.T.tocsr() for matrix in own]}
        return self._matrices[kind]

    def sums(self, kind: Kind, rows: NDArray[Any], wide: NDArray[Any]) -> list[Any]:
        """Six sparse matrices: these rows against all, over the features that are not in `wide`.

        Each row's own column is in them too.
        """
        own, others = [matrix[rows] for matrix in self.powers(kind)], self.powers(kind.other)
        for matrix in own:
            matrix.data[np.isin(matrix.indices, wide)] = 0
            matrix.eliminate_zeros()
        return [own[p] @ others[q] for p, q in _POWERS]

    def _numbered(self, events: Events) -> NDArray[np.void]:
        rows = events.rows.copy()
        if self.erased:
            look_up = partial(map, self.erased.get)
            rows = rows[
                erasures.outlast(events._replace(rows=rows), self._definition.secrets, look_up)
            ]
        for kind in KINDS:
            rows[kind.noun] = self.numbers(kind, events.names[kind])[rows[kind.noun]]
        return rows


def _pairs(rows: NDArray[np.void]) -> NDArray[Any]:
    pairs: NDArray[Any] = rows["user"].astype(int) << 32 | rows["item"]
    return pairs


def _latest(rows: NDArray[np.void]) -> NDArray[np.void]:
    """For each user and item, the event that counts, with the latest time of them all."""
    keys = _pairs(rows)
    order = keys.argsort(kind="stable")
    rows, firsts = rows.take(order), np.diff(keys[order], prepend=-1) != 0
    starts, group = np.flatnonzero(firsts), firsts.cumsum() - 1

    def last_of_each(which: NDArray[np.bool_]) -> NDArray[np.intp]:
        return np.maximum.reduceat(np.arange(len(rows)) * which, starts)

    untimed, ms = rows["ms"] >= UNTIMED, plain_ms(rows["ms"])
    latest_ms = np.maximum.reduceat(ms, starts)
    winning = untimed | (ms == latest_ms[group])
    ends_untimed = untimed[last_of_each(winning)]
    tying = ends_untimed[group] & (ms == whole_second(latest_ms)[group])
    winners: NDArray[np.void] = rows.take(last_of_each(winning | tying))
    winners["ms"] = latest_ms + UNTIMED * ends_untimed
    return winners
