"""Reading and checking files in full, before anything is logged."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha1
from itertools import accumulate, pairwise, starmap
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import Any
from zlib import crc32

import duckdb
import numpy as np
from numpy.typing import NDArray

from streamsim.errors import InputError
from streamsim.events.fitting import fitted, most_decimals
from streamsim.events.ids import KINDS, Kind
from streamsim.events.precision import Precision, Rounding
from streamsim.events.table import EVENT, TABLE_EVENTS, Events
from streamsim.events.times import WHEN_LOGGED, now_ms
from streamsim.files.cells import ROW, Cells
from streamsim.files.hints import Hints
from streamsim.files.layout import Layout, find_layout
from streamsim.files.opening import open_file
from streamsim.files.source import Source, workspace
from streamsim.format.ratings import TOTALS, add_to_totals

_SHOWN = 5
_SPOOL_BYTES = 64_000_000


@dataclass
class Reading:
    """How one file was read."""

    file: str
    form: str
    columns: str
    ratings: int = 0
    missing: int = 0
    bad: int = 0
    problems: list[str] = field(default_factory=list)
    """The first few bad rows."""


class Ratings:
    """Checked rows, in order. They wait in a temporary file, so memory holds only their ids."""

    def __init__(
        self, precision: Precision, choose_decimals: bool, default_ms: int = WHEN_LOGGED
    ) -> None:
        self.readings: list[Reading] = []
        self.count = self.window_ms = 0
        self._given, self._choose_decimals = precision, choose_decimals
        self._default_ms = default_ms
        self._codes: tuple[dict[bytes, int], ...] = ({}, {})
        self._rated: set[bool] = set()
        self._spool = SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115  (it goes with this object)
        self._values = [np.empty(0)]

    def add_files(
        self, paths: Iterable[Path], hints: Hints, on_progress: Callable[[int], None]
    ) -> None:
        for path in paths:
            name = "standard input" if str(path) == "-" else str(path)
            with workspace(f"{name}: ") as (database, folder):
                source = open_file(database, path, folder, hints)
                self.add(database, source, name, hints, on_progress)

    def require_clean(self, remedy: str) -> None:
        for reading in self.readings:
            if reading.bad:
                lines = [f"{reading.file} has {reading.bad:,} bad row{'s' * (reading.bad > 1)}:"]
                lines += reading.problems
                if reading.bad > _SHOWN:
                    lines.append(f"and {reading.bad - _SHOWN:,} more")
                raise InputError("\n  ".join(lines) + f"\n{remedy}")

    @cached_property
    def values(self) -> NDArray[np.float64]:
        """Each rating at least once. Like `precision`, it is for when all have been read."""
        return np.concatenate(self._values)

    @cached_property
    def precision(self) -> Precision:
        return fitted(self._given, self.values) if self._choose_decimals else self._given

    @cached_property
    def totals(self) -> list[NDArray[np.void]]:
        """Those of the users and of the items, with a repeated rating counted each time."""
        found = [np.zeros(len(codes), TOTALS) for codes in self._codes]
        for chunk in self.kept_chunks():
            steps = self.precision.round(chunk["rating"])[0]
            for kind in KINDS:
                add_to_totals(found[kind], chunk[kind.noun], steps)
        return found

    def names(self, kind: Kind) -> list[bytes]:
        return list(self._codes[kind])

    def files(self) -> list[range]:
        """The rows of each."""
        ends = accumulate((reading.ratings for reading in self.readings), initial=0)
        return list(starmap(range, pairwise(ends)))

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
        return [np.fromiter(map(crc32, codes), np.uint32) for codes in self._codes]

    def tables(self, of: range | None = None) -> Iterator[Events]:
        names = list(self._codes[0]), list(self._codes[1])
        for chunk in self.chunks(of):
            rows = np.empty(len(chunk), EVENT)
            rows["user"], rows["item"], rows["ms"] = chunk["user"], chunk["item"], chunk["ms"]
            rows["steps"] = self.precision.column_to_steps(chunk["rating"])
            yield Events(names, rows).take(slice(None))

    def add(
        self,
        database: duckdb.DuckDBPyConnection,
        source: Source,
        name: str,
        hints: Hints,
        on_progress: Callable[[int], None],
    ) -> None:
        if not source.sample:
            raise InputError("it has no rows of data")
        layout = find_layout(source, hints.columns)
        self._require_alike(layout)
        cells = Cells(database, source, layout, hints)
        times = f"; times are {cells.time_form}" if cells.time_form else ""
        reading = Reading(
            name, source.form, layout.describe(source) + times, bad=len(cells.refused)
        )
        self.readings.append(reading)
        problems = cells.refused[:_SHOWN]
        codes = [np.full(len(names), -1) for names in cells.ids]
        for start, rows, missing, bad in cells.chunks(self._default_ms):
            unfit = self._unfit(rows["rating"], ~missing & ~bad)
            bad[list(unfit)] = True
            if len(problems) < 2 * _SHOWN and len(first := np.flatnonzero(bad)[:_SHOWN]):
                found = zip(first.tolist(), cells.causes((start + first).tolist()), strict=True)
                problems += [(place, unfit.get(at) or cause) for at, (place, cause) in found]
            rows = rows.compress(~missing & ~bad)
            for kind in KINDS:
                rows[kind.noun] = self._recode(kind, rows[kind.noun], cells.ids[kind], codes[kind])
            self._values.append(np.unique(rows["rating"]))
            self._spool.write(rows.tobytes())
            reading.ratings += len(rows)
            reading.missing += int(missing.sum())
            reading.bad += int(bad.sum())
            self.count += len(rows)
            on_progress(self.count)
        reading.problems = [
            f"{source.unit} {place}: {cause}" for place, cause in sorted(problems)[:_SHOWN]
        ]

    def _require_alike(self, layout: Layout) -> None:
        """Rows that count as 1 would replace the real ratings of the same users and items."""
        self._rated.add(layout.matrix or "rating" in layout.columns)
        if len(self._rated) > 1:
            raise InputError(
                f"of this file and {self.readings[0].file}, only one has a column of ratings; "
                "name it with --columns, or load them one at a time"
            )

    def _unfit(self, ratings: NDArray[Any], which: NDArray[Any]) -> dict[int, str]:
        """Why the space cannot hold some of these ratings, by row."""
        precision = self._given
        if self._choose_decimals:  # only the scale is known
            if not precision.scale:
                return {}
            decimals = most_decimals(np.array(precision.scale))
            precision = Precision(decimals, precision.scale, Rounding.ANY)
        rows = np.flatnonzero(which)
        rows = rows[precision.round(ratings[rows])[1]]
        values, codes = np.unique(ratings[rows], return_inverse=True)
        causes = list(map(precision.objection, values.tolist()))
        return {
            row: cause
            for row, code in zip(rows.tolist(), codes.tolist(), strict=True)
            if (cause := causes[code])
        }

    def _recode(
        self, kind: Kind, local: NDArray[Any], names: list[Any], codes: NDArray[Any]
    ) -> NDArray[Any]:
        """From one source's numbering to ours, which has only the ids of rows that are kept."""
        known, used = self._codes[kind], np.flatnonzero(np.bincount(local))
        new = used[codes[used] < 0]
        codes[new] = [known.setdefault(names[at], len(known)) for at in new.tolist()]
        return codes.take(local)
