"""Checked rows, on their way to the log."""

from collections.abc import Iterator
from functools import cached_property
from hashlib import sha1
from tempfile import SpooledTemporaryFile
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from streamsim.events.columns import Array, factorize
from streamsim.events.ids import KINDS, Kind
from streamsim.events.precision import Precision
from streamsim.events.table import EVENT, TABLE_EVENTS, Events
from streamsim.events.times import now_ms
from streamsim.format.ratings import TOTALS, add_to_totals

ROW = np.dtype([("user", "<u4"), ("item", "<u4"), ("rating", "<f8"), ("ms", "<i8")])
SPOOL_BYTES = 64_000_000

_ROWS_A_SORT = 16_000_000


class Ratings:
    """Rows in order. They wait in a temporary file, so memory holds only their ids."""

    def __init__(self, precision: Precision) -> None:
        self.precision = precision
        self.count = self.window_ms = 0
        self.files: list[range] = []
        """The rows of each."""
        self._names: list[list[bytes]] = [[], []]
        self._spool = SpooledTemporaryFile(SPOOL_BYTES)  # noqa: SIM115  (it goes with this object)

    def number(self, kind: Kind, names: list[bytes]) -> Array:
        """The numbers that stand for these names in the rows."""
        known = self._names[kind]
        if not known and len(set(names)) == len(names):  # which is quicker to tell than to number
            self._names[kind] = names
            return np.arange(len(names))
        self._names[kind], codes = factorize(known + names)
        return codes[len(known) :]

    def append(self, rows: NDArray[np.void]) -> None:
        self._spool.seek(self.count * ROW.itemsize)
        self._spool.write(rows.tobytes())
        self.count += len(rows)

    def count_pairs(self, rows: range) -> int:
        """The distinct pairs of a user and an item. Many rows are counted a part at a time."""
        found, parts = 0, 1 + len(rows) // _ROWS_A_SORT
        for part in range(parts if rows else 0):
            each = (c["user"].astype(np.int64) << 32 | c["item"] for c in self.chunks(rows))
            pairs = np.concatenate(
                [some[some % parts == part] for some in each] if parts > 1 else [*each]
            )
            pairs.sort()
            found += len(pairs) - int((pairs[1:] == pairs[:-1]).sum())
        return found

    @cached_property
    def totals(self) -> list[NDArray[np.void]]:
        """Those of the users and of the items, with a repeated rating counted each time."""
        found = [np.zeros(len(names), TOTALS) for names in self._names]
        for chunk in self.kept_chunks():
            steps = self.precision.round(chunk["rating"])[0]
            for kind in KINDS:
                add_to_totals(found[kind], chunk[kind.noun], steps)
        return found

    def names(self, kind: Kind) -> list[bytes]:
        return self._names[kind]

    def chunks(self, rows: range | None = None) -> Iterator[NDArray[np.void]]:
        rows = range(self.count) if rows is None else rows
        for start in rows[::TABLE_EVENTS]:
            self._spool.seek(start * ROW.itemsize)
            size = min(TABLE_EVENTS, rows.stop - start) * ROW.itemsize
            yield np.frombuffer(self._spool.read(size), ROW)

    def kept_chunks(self) -> Iterator[NDArray[np.void]]:
        """Of the rows that a window of `window_ms` would keep."""
        if not self.window_ms:
            return self.chunks()
        newest_ms = min(max(int(chunk["ms"].max()) for chunk in self.chunks()), now_ms())
        return (each[each["ms"] > newest_ms - self.window_ms] for each in self.chunks())

    def digest(self, rows: range) -> bytes:
        """Of what some rows say, however that was written and whatever was read before them."""
        digest = sha1(usedforsecurity=False)
        for chunk in self.chunks(rows):
            ids = (self._checksums[kind].take(chunk[kind.noun]) for kind in KINDS)
            for column in *ids, chunk["rating"].copy(), chunk["ms"].copy():
                digest.update(column.data)
        return digest.hexdigest().encode()

    @cached_property
    def _checksums(self) -> list[NDArray[np.uint32]]:
        return [np.fromiter(map(crc32, names), np.uint32) for names in self._names]

    def tables(self, of: range | None = None) -> Iterator[Events]:
        names = self._names[0], self._names[1]
        for chunk in self.chunks(of):
            rows = np.empty(len(chunk), EVENT)
            rows["user"], rows["item"], rows["ms"] = chunk["user"], chunk["item"], chunk["ms"]
            rows["steps"] = self.precision.column_to_steps(chunk["rating"])
            yield Events(names, rows).take(slice(None))
