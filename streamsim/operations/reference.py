"""What a shard should hold, worked out with SciPy from a copy of its ratings and the log.

It shares no arithmetic with the worker.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from streamsim.engine.intake import Batch
from streamsim.events.ids import KINDS, Kind
from streamsim.events.table import EVENT, REMOVED, Events
from streamsim.events.times import UNTIMED
from streamsim.store import erasures
from streamsim.store.definition import Definition

# The powers of x and y in n, Σx, Σy, Σx², Σy² and Σxy.
_POWERS = (0, 0), (1, 0), (0, 1), (2, 0), (0, 2), (1, 1)


class Reference:
    """It numbers names in its own way, and keeps an erased name's number."""

    def __init__(
        self, definition: Definition, erased: dict[bytes, bytes], tables: Iterable[Events]
    ) -> None:
        self._definition = definition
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
        self._parts += map(self._numbered, batch.tables)
        for kind, name, ms, _ in batch.erasures:
            self.erased[erasures.mark(self._definition.secrets[0], kind, name)] = b"%d" % ms
            number = self.numbers(kind, [name])
            self._parts = [rows[rows[kind.noun] != number] for rows in self._parts]

    def events(self) -> Events:
        """The one that counts for each user and item, which may be a removal."""
        self._parts = [_latest(np.concatenate(self._parts))]
        return Events((self.names(Kind.USER), self.names(Kind.ITEM)), self._parts[0])

    def powers(self, kind: Kind) -> list[Any]:
        """Sparse matrices with a row for each of this kind: of ones, ratings and their squares."""
        shape = len(self._numbers[kind]), len(self._numbers[kind.other])
        if not self._matrices or self._matrices[kind][0].shape != shape:
            latest = self.events().rows
            rated = latest.compress(latest["steps"] != REMOVED)
            places = rated[kind.noun], rated[kind.other.noun]
            steps = rated["steps"].astype(int)
            own = [sparse.csr_array((steps**power, places), shape) for power in range(3)]
            self._matrices = {kind: own, kind.other: [matrix.T.tocsr() for matrix in own]}
        return self._matrices[kind]

    def sums(self, kind: Kind, rows: NDArray[Any]) -> list[Any]:
        """Six sparse matrices: these rows against all. Each row's own column is in them too."""
        own, others = self.powers(kind), self.powers(kind.other)
        return [own[p][rows] @ others[q] for p, q in _POWERS]

    def _numbered(self, events: Events) -> NDArray[np.void]:
        rows, kept = events.rows.copy(), np.ones(len(events.rows), bool)
        for kind in KINDS:
            names, codes = events.names[kind], events.rows[kind.noun]
            rows[kind.noun] = self.numbers(kind, names)[codes]
            if self.erased:
                look_up = partial(map, self.erased.get)
                erased_ms = erasures.times(self._definition.secrets, kind, names, look_up)
                kept &= erasures.outlasts(rows["ms"], erased_ms[codes])
        return rows[kept]


def _latest(rows: NDArray[np.void]) -> NDArray[np.void]:
    """For each user and item: the last event of those with the latest time, or with none."""
    keys = rows["user"].astype(int) << 32 | rows["item"]
    order = keys.argsort(kind="stable")
    rows, firsts = rows.take(order), np.diff(keys[order], prepend=-1) != 0
    untimed = rows["ms"] >= UNTIMED
    ms = rows["ms"] - untimed * UNTIMED
    starts = np.flatnonzero(firsts)
    latest_ms = np.maximum.reduceat(ms, starts)
    may_win = untimed | (ms == latest_ms[firsts.cumsum() - 1])
    winners: NDArray[np.void] = rows.take(
        np.maximum.reduceat(np.arange(len(rows)) * may_win, starts)
    )
    winners["ms"] = latest_ms
    return winners
