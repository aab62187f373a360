"""From a source's cells to checked rows.

What a cell means can depend on its whole column, as with a decimal comma. So the rows are first
set aside with a code for each distinct value, and each value is then read once.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from tempfile import SpooledTemporaryFile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamsim.errors import quote
from streamsim.events.ids import KINDS
from streamsim.events.times import now_ms, valid_ms
from streamsim.files.dates import Times
from streamsim.files.hints import Hints
from streamsim.files.layout import Layout
from streamsim.files.ratings import SPOOL_BYTES
from streamsim.files.source import Block, Source
from streamsim.files.values import parse_ratings, to_names

SHOWN = 5
"""Of the bad rows."""

_CODED = np.dtype(
    {"names": ["user", "item", "rating", "faulty", "place", "ms"], "formats": [*"III?qd"]},
    align=True,
)
_ROWS_A_CHUNK = 500_000


class Chunk(NamedTuple):
    rows: NDArray[np.void]
    missing: NDArray[np.bool_]
    bad: NDArray[np.bool_]


class Cells:
    def __init__(self, source: Source, layout: Layout, hints: Hints) -> None:
        self.blanks = 0
        """The empty cells of a matrix."""
        self._source, self._layout = source, layout
        self._codes: dict[str, dict[Any, int]] = defaultdict(lambda: defaultdict(count().__next__))
        self._faults: dict[int, str] = {}
        self._spool = SpooledTemporaryFile(SPOOL_BYTES)  # noqa: SIM115  (it goes with this object)
        at = layout.columns.get("timestamp", 0)
        self.times = Times(
            source.name(at), hints.day_first, lambda: (b.columns[0] for b in source.blocks([at], 0))
        )
        for roles, block in self._matrix() if layout.matrix else self._list():
            self._set_aside({"user": [hints.user], "rating": [1]} | roles, block)
        self.names = [to_names(k.noun, list(self._codes[k.noun]), source.separator) for k in KINDS]
        """For each kind, by code, the name of an id, or else what is wrong with it."""
        self._nameless = [np.array([type(n) is str for n in each], bool) for each in self.names]
        self._written = list(self._codes["rating"])
        self.ratings = parse_ratings(self._written, source.separator, hints)
        """By code. It is NaN if it is missing, and infinite if it is no number."""

    def count_codes(self) -> dict[str, int]:
        return {role: len(self._codes[role]) for role in ("user", "item", "rating")}

    def chunks(self, unfit: NDArray[np.bool_]) -> Iterator[Chunk]:
        """The rows that are not blank. `unfit` says which of `ratings` make a row bad."""
        users, items = self._nameless
        self._spool.seek(0)
        while data := self._spool.read(_ROWS_A_CHUNK * _CODED.itemsize):
            rows = np.frombuffer(data, _CODED)
            missing = np.isnan(self.ratings)[rows["rating"]] & ~rows["faulty"]
            bad = rows["faulty"] | users[rows["user"]] | items[rows["item"]] | unfit[rows["rating"]]
            yield Chunk(rows, missing, bad & ~missing)

    def cause(self, row: np.void) -> str | None:
        """What is wrong with one of the first bad rows, unless its rating is a number."""
        names = (self.names[kind][row[kind.noun]] for kind in KINDS)
        for problem in self._faults.get(row["place"]), *names:
            if isinstance(problem, str):
                return problem
        if np.isinf(self.ratings[row["rating"]]):
            return f"the rating {quote(self._written[row['rating']])} is not a finite number"
        return None

    def _list(self) -> Iterator[tuple[dict[str, Any], Block]]:
        columns = self._layout.columns
        for block in self._source.blocks(list(columns.values()), columns.get("rating", 0)):
            yield dict(zip(columns, block.columns, strict=True)), block

    def _matrix(self) -> Iterator[tuple[dict[str, Any], Block]]:
        """As a list, with a row for each cell that is not empty."""
        source, down = self._source, next(iter(self._layout.columns))
        across, names = "item" if down == "user" else "user", np.array(source.header, object)
        at = [at for at, name in enumerate(names) if at and (name or source.cells(at))]
        for block in source.blocks([0, *at], 0):
            ids, *columns = block.columns
            typed = all(isinstance(column, np.ndarray) for column in columns)
            cells = np.array(columns, None if typed else object).T
            filled = ~np.isnan(cells) if typed else cells != ""
            filled[list(block.faults)] = np.arange(len(at)) == 0  # one cell stands for the row
            rows, others = np.nonzero(filled)
            self.blanks += cells.size - len(rows)
            ids = np.array(ids, getattr(ids, "dtype", object))[rows]
            roles = {down: ids, across: names[at][others], "rating": cells[filled]}
            faults = {int(rows.searchsorted(row)): fault for row, fault in block.faults.items()}
            yield roles, Block(np.take(block.places, rows), [], faults)

    def _set_aside(self, roles: dict[str, Any], block: Block) -> None:
        rows = np.zeros(len(block.places), _CODED)
        rows["place"], rows["ms"] = block.places, np.nan
        for role in "user", "item", "rating":
            rows[role] = _coded(roles[role], self._codes[role])
        faults = dict(block.faults)
        if (times := roles.get("timestamp")) is not None:
            rows["ms"] = ms = np.rint(self.times.read(times))
            for at in np.flatnonzero(~valid_ms(ms, now_ms()) & ~np.isnan(ms)).tolist():
                cause = "in the future" if ms[at] > 0 else "too early"
                cause = "not a date or a Unix time" if np.isinf(ms[at]) else cause
                faults.setdefault(at, f"the time {quote(str(times[at]))} is {cause}")
        rows["faulty"][list(faults)] = True
        if len(self._faults) < SHOWN:
            self._faults |= {block.places[at]: faults[at] for at in sorted(faults)[:SHOWN]}
        self._spool.write(rows.tobytes())


def _coded(cells: Any, codes: dict[Any, int]) -> NDArray[np.uint32]:
    if isinstance(cells, np.ndarray) and cells.dtype != object:
        distinct, inverse = np.unique(cells, return_inverse=True)
        # As a Python float, a float32 would show digits that it never had.
        values = distinct.tolist() if distinct.dtype.kind in "iu" else list(distinct)
        return _coded(values, codes)[inverse]
    return np.fromiter(map(codes.__getitem__, cells), np.uint32, len(cells))
