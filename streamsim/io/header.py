"""Where the table in some rows of text starts, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from streamsim.errors import InputError
from streamsim.io.hints import Hints
from streamsim.io.names import is_numbering, names_columns, role_of
from streamsim.io.values import is_number, is_value

MOST_TITLE_ROWS = 30


class Row(NamedTuple):
    line: int
    last_line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """Without trailing separators."""
        return next((at for at in range(len(self.cells), 0, -1) if self.cells[at - 1]), 0)


def usual(widths: Iterable[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def split_table(rows: list[Row], hints: Hints) -> tuple[list[str] | None, list[Row]]:
    """The header, if there is one, and the rows of data. Titles above them are dropped."""
    if rows and re.fullmatch(r"\d+:", "".join(rows[0].cells)):
        raise InputError("its items are headings, as in '1:'; put the item on each rating's line")
    rows = _without_comments(rows)
    start, named = _start(rows, hints)
    first, below = rows[start : start + 1], rows[start + 1 :]
    if first and hints.header is None and len(first[0].cells) <= 4 and is_numbering(first[0].cells):
        raise InputError(
            "its first row may be data, or column numbers; pass --header or --no-header"
        )
    has_header = named or (bool(below) and _is_header(first[0].cells, below))
    if not first or not (has_header if hints.header is None else hints.header):
        return None, first + below
    header = first[0].cells[: first[0].width]
    if header[0] and _are_named(below, len(header)):
        header = ["", *header]  # as R's write.table leaves it
    if len(below) > 1 and below[0].width == 1 and role_of(below[0].cells[0]) and len(header) > 2:
        return [below[0].cells[0], *header[1:]], below[1:]  # pandas names a matrix's rows below
    return header, below


def _without_comments(rows: list[Row]) -> list[Row]:
    marked = (at for at, row in enumerate(rows) if not re.match(r"[#%]( |$)|%%", row.cells[0]))
    count = next(marked, 0)
    sized = count and rows[0].cells[0].startswith("%%MatrixMarket")  # its size comes next
    return rows[count + bool(sized) :]


def _start(rows: list[Row], hints: Hints) -> tuple[int, bool]:
    """The first row below any titles, and whether it has known names."""
    top, width = rows[:MOST_TITLE_ROWS], usual(row.width for row in rows[len(rows) // 2 :])
    start = 0
    for at, (row, following) in enumerate(zip(top, rows[1:], strict=False)):
        if row.width >= max(width, 3) and is_value(row.cells[max(width, 3) - 1]):
            break
        if names_columns(row.cells, hints.columns):
            break
        lone = sum(map(bool, row.cells)) < 2 or row.cells[0].startswith(("#", "%"))
        if (lone and at == start) or (following.line > row.last_line + 1 and row.width < width):
            start = at + 1
    for at, row in enumerate(top):
        if row.width >= max(width, 3) and is_number(row.cells[2]):
            break  # this is data already, or a matrix's header
        # In two columns, words like these may well be ids.
        fits = row.width >= width - 1 and (
            width > 2 or at == start or top[at - 1].line < row.line - 1
        )
        if fits and names_columns(row.cells, hints.columns):
            return at, True
    return start, False


def _is_header(first: list[str], rows: list[Row]) -> bool:
    """Whether a row with no known names is unlike those below it."""
    below = [row.cells for row in rows]
    if not first[0] and all(row[0] for row in below):
        return True
    if role_of(first[0]) and all(is_value(cell) for row in below for cell in row[1:]):
        return True  # the corner of a matrix
    if len(first) > 2 and _are_named(rows, len(first)):
        return True
    columns = [[row[at] for row in below if at < len(row)] for at in range(len(first))]
    numeric = [
        at for at, column in enumerate(columns) if sum(map(is_number, column)) > len(column) / 2
    ]
    recurs = any(cell in column for cell, column in zip(first[:2], columns, strict=False))
    return bool(numeric) and not recurs and not any(is_value(first[at]) for at in numeric)


def _are_named(rows: list[Row], width: int) -> bool:
    """Whether each row has a name of its own before its `width` fields."""
    distinct = len({row.cells[0] for row in rows}) == len(rows) > 2
    return distinct and all(row.width == width + 1 for row in rows)
