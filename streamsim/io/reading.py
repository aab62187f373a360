"""Reading and checking files and tables in full, before anything is logged."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import SpooledTemporaryFile, TemporaryDirectory
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from streamsim.errors import InputError
from streamsim.events.ids import KINDS, Kind
from streamsim.events.precision import DECIMALS, MAX_STEPS, Precision
from streamsim.events.table import EVENT, TABLE_EVENTS, Events
from streamsim.events.times import WHEN_LOGGED
from streamsim.io.cells import ROW, Cells
from streamsim.io.files import open_file
from streamsim.io.hints import Hints
from streamsim.io.layout import find_layout, label_columns
from streamsim.io.names import ROLES, is_numbering, role_of
from streamsim.io.source import Source, open_database, typed_source
from streamsim.io.values import parse_ids
from streamsim.settings import Settings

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

    def __init__(self, precision: Precision | None, default_ms: int = WHEN_LOGGED) -> None:
        """With no precision, any finite rating passes: see `fitting_decimals`."""
        self.readings: list[Reading] = []
        self.count = 0
        self.largest = 0.0
        self._precision, self._default_ms = precision, default_ms
        self._codes: tuple[dict[bytes, int], ...] = ({}, {})
        self._spool = SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115  (it goes with this object)
        self.decimals_needed = DECIMALS[0]

    def add_files(
        self, paths: Iterable[Path], hints: Hints, on_progress: Callable[[int], None]
    ) -> None:
        for path in paths:
            name = "standard input" if str(path) == "-" else str(path)
            with _workspace(f"{name}: ") as (database, folder):
                self._add(
                    database, open_file(database, path, folder, hints), name, hints, on_progress
                )

    def add_table(self, table: Any) -> None:
        """A pandas, Polars or Arrow table."""
        if hasattr(table, "reset_index"):
            table = _from_pandas(table)
        with _workspace("") as (database, _):
            database.register("given", table)
            database.execute("CREATE TABLE frame AS FROM given")  # a stream can be read only once
            source = typed_source(database, "frame", "a table")
            source.locate = lambda rows: [row - 1 for row in rows]
            if source.sample:
                self._add(database, source, "the table", Hints(), lambda _: None)

    def require_clean(self, remedy: str) -> None:
        for reading in self.readings:
            if reading.bad:
                more = [f"and {reading.bad - _SHOWN:,} more"] * (reading.bad > _SHOWN)
                heading = f"{reading.file} has {reading.bad:,} bad row{'s' * (reading.bad > 1)}:"
                raise InputError("\n  ".join([heading, *reading.problems, *more]) + f"\n{remedy}")

    def fitting_decimals(self) -> int:
        """The default if it holds the ratings exactly, and else the nearest setting that can."""
        most = next(
            (d for d in reversed(DECIMALS) if self.largest * 10.0**d <= MAX_STEPS), DECIMALS[0]
        )
        needed = self.decimals_needed
        if most < Settings.decimals:  # counts, which may grow: leave them all the room there is
            return min(most, max(needed, 0)) if needed <= most or most >= 0 else 0
        return min(most, max(needed, Settings.decimals))

    def ids(self, kind: Kind) -> int:
        return len(self._codes[kind])

    def chunks(self) -> Iterator[NDArray[np.void]]:
        self._spool.seek(0)
        while data := self._spool.read(TABLE_EVENTS * ROW.itemsize):
            yield np.frombuffer(data, ROW)

    def tables(self, precision: Precision) -> Iterator[Events]:
        names = list(self._codes[0]), list(self._codes[1])
        for chunk in self.chunks():
            rows = np.empty(len(chunk), EVENT)
            rows["user"], rows["item"], rows["ms"] = chunk["user"], chunk["item"], chunk["ms"]
            rows["steps"] = precision.column_to_steps(chunk["rating"])
            yield Events(names, rows).take(slice(None))

    def _add(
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
            self._note_sizes(rows["rating"])
            self._spool.write(rows.tobytes())
            reading.ratings += len(rows)
            reading.missing += int(missing.sum())
            reading.bad += int(bad.sum())
            self.count += len(rows)
            on_progress(self.count)
        reading.problems = [
            f"{source.unit} {place}: {cause}" for place, cause in sorted(problems)[:_SHOWN]
        ]

    def _unfit(self, ratings: NDArray[Any], which: NDArray[Any]) -> dict[int, str]:
        """Why the space cannot hold some of these ratings, by row."""
        if not self._precision:
            return {}
        rows = np.flatnonzero(which)
        rows = rows[self._precision.round(ratings[rows])[1]]
        values, codes = np.unique(ratings[rows], return_inverse=True)
        causes = list(map(self._precision.objection, values.tolist()))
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

    def _note_sizes(self, ratings: NDArray[Any]) -> None:
        values = np.unique(abs(ratings))
        self.largest = max(self.largest, float(values.max(initial=0)))
        while self.decimals_needed < DECIMALS[-1]:
            with np.errstate(all="ignore"):
                scaled = values * 10.0**self.decimals_needed
                if (abs(scaled - np.rint(scaled)) <= 1e-12 * scaled).all():
                    break
            self.decimals_needed += 1


def _from_pandas(frame: Any) -> Any:
    """With plain column names, and with its index as columns if that may hold ids."""
    names = [str(name[-1] if isinstance(name, tuple) else name) for name in frame.columns]
    frame = frame.set_axis(names, axis="columns")
    if levels := [level for level in frame.index.names if level and str(level) not in names]:
        return frame.reset_index(levels).rename(columns=str)
    numeric = bool(names) and frame.dtypes.iloc[0].kind in "iuf"
    unnamed = len(names) <= len(ROLES) and is_numbering(names) and not frame.isna().any(axis=None)
    # Then it may be a matrix, with its ids in the index.
    if (
        numeric
        and not unnamed
        and not role_of(names[0])
        and frame.index.nlevels == 1
        and "index" not in names
    ):
        return frame.rename_axis("index").reset_index()
    return frame


def from_table(table: Any, precision: Precision) -> Iterator[Events]:
    ratings = Ratings(precision)
    ratings.add_table(table)
    ratings.require_clean("Rows are counted from 0. Nothing was logged")
    if missing := sum(reading.missing for reading in ratings.readings):
        logging.getLogger("streamsim").info("Skipped %d missing ratings.", missing)
    return ratings.tables(precision)


def read_labels(path: Path, kind: Kind, hints: Hints) -> dict[str, str]:
    with _workspace(f"{path}: ") as (database, folder):
        source = open_file(database, path, folder, hints)
        id, label = (source.text(at) for at in label_columns(source, kind.noun, hints.columns))
        rows = database.sql(
            f"SELECT coalesce({id}, ''), coalesce({label}, ''), {source.fault} FROM {source.query}"
        ).fetchall()
        texts = [row[0] for row in rows]
        ids = (
            parse_ids(texts)
            if source.typed_by_hand
            else [re.sub(r"^(\d+)\.0$", r"\1", t) for t in texts]
        )
        problems = source.refused()
        for at, (parsed, (_, _, fault)) in enumerate(zip(ids, rows, strict=True), 1):
            if not problems and (fault or not isinstance(parsed, str)):
                problems = [(source.locate([at])[0], str(fault or parsed))]
        for place, cause in problems:
            raise InputError(f"{source.unit} {place}: {cause}. No label was set")
        return {str(id): row[1].strip() for id, row in zip(ids, rows, strict=True) if id}


@contextmanager
def _workspace(prefix: str) -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    try:
        with TemporaryDirectory(prefix="streamsim-") as folder, open_database(folder) as database:
            yield database, Path(folder)
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None
    except duckdb.Error as error:
        raise InputError(f"{prefix}it cannot be read ({str(error).splitlines()[0]})") from None
