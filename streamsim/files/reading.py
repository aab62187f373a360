"""Reading and checking files in full, before anything is logged."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamsim.errors import InputError, quote
from streamsim.events.columns import Array
from streamsim.events.fitting import fitted, most_decimals
from streamsim.events.ids import KINDS
from streamsim.events.precision import Precision, Rounding
from streamsim.events.times import WHEN_LOGGED
from streamsim.files.cells import SHOWN, Cells
from streamsim.files.hints import SAY_MISSING, SAY_REPEATS, DoubtError, Hints
from streamsim.files.layout import find_layout
from streamsim.files.names import is_quantity
from streamsim.files.opening import name_of, open_file
from streamsim.files.ratings import ROW, Ratings
from streamsim.files.source import Source
from streamsim.files.tables import open_table
from streamsim.files.values import placeholder


class Target(NamedTuple):
    """What is known of the space that the ratings are for."""

    precision: Precision
    choose_decimals: bool
    repeats_named: bool = False
    spans: Callable[[float], bool] = lambda _: False
    """Whether a value lies among the ratings that it has."""


@dataclass
class Reading:
    """How one file was read. Each of its rows is a rating, a repeat, missing or bad."""

    file: str
    form: str
    columns: str
    rows: int = 0
    """In a matrix, the cells."""
    ratings: int = 0
    repeats: int = 0
    """Rows with the user and the item of an earlier one."""
    missing: int = 0
    bad: int = 0
    problems: list[str] = field(default_factory=list)
    """The first few bad rows."""


class Reader:
    def __init__(self, target: Target, hints: Hints, default_ms: int = WHEN_LOGGED) -> None:
        self.ratings = Ratings(target.precision)
        self.readings: list[Reading] = []
        self.values: NDArray[np.float64] = np.empty(0)
        """Each rating, once."""
        self.repeats = 0
        """In all the files together."""
        self._target, self._hints, self._default_ms = target, hints, default_ms
        self._rating_names: list[str | None] = []

    def add_files(self, paths: Iterable[Path], on_progress: Callable[[int], None]) -> None:
        for path in paths:
            with open_file(path, self._hints) as source:
                self.add(source, name_of(path))
            on_progress(self.ratings.count)

    def add(self, source: Source, name: str) -> None:
        layout = find_layout(source, self._hints)
        self._require_alike(layout.rating_name(source))
        cells = Cells(source, layout, self._hints)
        times = f"; times are {cells.times.form}" if cells.times.form else ""
        reading = Reading(name, source.form, layout.describe(source) + times, missing=cells.blanks)
        ratings, start = self.ratings, self.ratings.count
        objections = self._objections(cells.ratings)
        unfit = np.isinf(cells.ratings)
        unfit[list(objections)] = True
        used = {role: np.zeros(count, bool) for role, count in cells.count_codes().items()}
        for coded, missing, bad in cells.chunks(unfit):
            for row in coded[bad][: SHOWN - len(reading.problems)]:
                cause = cells.cause(row) or objections[row["rating"]]
                reading.problems.append(f"{source.unit} {row['place']}: {cause}")
            reading.missing += int(missing.sum())
            reading.bad += int(bad.sum())
            for role, marks in used.items():
                marks[coded[role][~missing & ~bad]] = True
        self._keep(cells, unfit, used)
        ratings.files.append(own := range(start, ratings.count))
        reading.ratings = ratings.count_pairs(own)
        reading.repeats = len(own) - reading.ratings
        reading.rows = len(own) + reading.missing + reading.bad
        self.readings.append(reading)

    def _keep(self, cells: Cells, unfit: Array, used: dict[str, Array]) -> None:
        """The good rows, and only the ids and the values that they have."""
        numbers = [np.zeros(len(names), np.uint32) for names in cells.names]
        for kind in KINDS:
            names: list[Any] = list(compress(cells.names[kind], used[kind.noun].tolist()))
            numbers[kind][used[kind.noun]] = self.ratings.number(kind, names)
        self.values = np.union1d(self.values, cells.ratings[used["rating"]])
        for coded, missing, bad in cells.chunks(unfit):
            coded = coded.compress(~missing & ~bad)
            rows = np.empty(len(coded), ROW)
            rows["user"], rows["item"] = (numbers[kind][coded[kind.noun]] for kind in KINDS)
            rows["rating"], rows["ms"] = cells.ratings[coded["rating"]], np.nan_to_num(coded["ms"])
            rows["ms"][np.isnan(coded["ms"])] = self._default_ms
            self.ratings.append(rows)

    def require_clean(self, remedy: str) -> None:
        for reading in self.readings:
            if reading.bad:
                lines = [f"{reading.file} has {reading.bad:,} bad row{'s' * (reading.bad > 1)}:"]
                lines += reading.problems
                if reading.bad > SHOWN:
                    lines.append(f"and {reading.bad - SHOWN:,} more")
                raise InputError("\n  ".join(lines) + f"\n{remedy}")

    def finish(self) -> Ratings:
        """Ask about what only all the rows together show, and choose the precision."""
        ratings, target, self.repeats = self.ratings, self._target, self.readings[0].repeats
        if len(self.readings) > 1:
            self.repeats = ratings.count - ratings.count_pairs(range(ratings.count))
        quantity = next(filter(is_quantity, filter(None, self._rating_names)), None)
        if self.repeats and quantity and not (target.precision.adds or target.repeats_named):
            rows = f"{self.repeats:,} of {ratings.count:,} rows"
            doubt = f"{rows} repeat a user and an item, and {quote(quantity)} may add up"
            raise DoubtError(doubt, SAY_REPEATS)
        is_settled = self._hints.missing is not None or target.precision.scale
        mark = None if is_settled or quantity or target.precision.adds else placeholder(self.values)
        if mark is not None and not target.spans(mark):
            others = self.values[self.values != mark]
            scale = f"the other ratings run from {others[0]:g} to {others[-1]:g}"
            raise DoubtError(f"{scale}, so {mark} may mean 'not rated'", SAY_MISSING)
        if target.choose_decimals:
            ratings.precision = fitted(target.precision, self.values)
        return ratings

    def _require_alike(self, rating_name: str | None) -> None:
        """Rows that count as 1 would replace the real ratings of the same users and items."""
        self._rating_names.append(rating_name)
        if len({name is None for name in self._rating_names}) > 1:
            raise InputError(
                f"of this file and {self.readings[0].file}, only one has a column of ratings; "
                "name it with --columns, or load them one at a time"
            )

    def _objections(self, values: NDArray[np.float64]) -> dict[int, str]:
        """Why the space cannot hold some of these ratings, by their index."""
        precision = self._target.precision
        if self._target.choose_decimals:  # only the scale is known
            if not precision.scale:
                return {}
            decimals = most_decimals(np.array(precision.scale))
            precision = Precision(decimals, precision.scale, Rounding.ANY)
        finite = np.flatnonzero(np.isfinite(values))
        doubtful = finite[precision.round(values[finite])[1]].tolist()
        return {at: cause for at in doubtful if (cause := precision.objection(float(values[at])))}


def read_table(table: Any, target: Target, hints: Hints) -> Ratings:
    """For `rate_many`."""
    reader = Reader(target, hints)
    try:
        if not (source := open_table(table)).sample:
            return reader.ratings
        reader.add(source, "the table")
        reader.require_clean("Rows are counted from 0. Nothing was logged")
        return reader.finish()
    except DoubtError as error:
        raise InputError(error.in_python) from None
