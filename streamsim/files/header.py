"""Where the table in some rows of text starts, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from streamsim.errors import InputError
from streamsim.files.hints import Hints
from streamsim.files.names import ROLES, is_numbering, names_columns, normal, role_of
from streamsim.files.values import is_number, is_value

MOST_TITLE_ROWS = 30

_RATING_COLUMN = ROLES.index("rating")
_COMMENT = re.compile(r"[#%]( |$)|%%")


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """Without trailing separators."""
        return next((at for at in range(len(self.cells), 0, -1) if self.cells[at - 1]), 0)


class Split(NamedTuple):
    header: list[str] | None
    data: list[Row]
    header_is_guessed: bool = False


def usual(widths: Iterable[int]) -> int:
    """The commonest, or the widest of those."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def split_table(rows: list[Row], hints: Hints) -> Split:
    """The header, if there is one, and the rows of data. Titles above them are dropped."""
    if rows and re.fullmatch(r"\d+:", "".join(rows[0].cells)):
        raise InputError("its items are headings, as in '1:'; put the item on each rating's line")
    rows = _without_comments(rows)
    if not rows:
        return Split(None, [])
    start, named = _start(rows, hints)
    first, *below = rows[start:]
    has_header = hints.header
    if has_header is None:
        if len(first.cells) <= len(ROLES) and is_numbering(first.cells):
            raise InputError(
                "its first row may be data, or column numbers; pass --header or --no-header"
            )
        has_header = named or _is_header(first.cells, below)
    if not has_header:
        return Split(None, rows[start:])
    header, data = _with_row_names(first, below)
    return Split(header, data, header_is_guessed=hints.header is None and not named)


def _with_row_names(first: Row, below: list[Row]) -> tuple[list[str], list[Row]]:
    """The header and the data, allowing for how R and pandas head a column of row names."""
    header = first.cells
    if header[0] and header[-1] and _have_row_names(below, len(header)):
        header = ["", *header]  # R's write.table leaves the heading out
    is_matrix = len(header) > 2 and len(below) > 1
    if is_matrix and below[0].width == 1 and role_of(corner := below[0].cells[0]):
        return [corner, *header[1:]], below[1:]  # pandas gives it a line of its own
    return header, below


def _without_comments(rows: list[Row]) -> list[Row]:
    start = next((at for at, row in enumerate(rows) if not _COMMENT.match(row.cells[0])), 0)
    if start and rows[0].cells[0].startswith("%%MatrixMarket"):
        start += 1  # its size comes next
    return rows[start:]


def _start(rows: list[Row], hints: Hints) -> tuple[int, bool]:
    """The first row below any titles, and whether it has known names."""
    width = usual(row.width for row in rows[len(rows) // 2 :])  # titles are in the upper half
    start = _below_titles(rows, width, hints)
    for at, row in enumerate(rows[:MOST_TITLE_ROWS]):
        if row.width >= max(width, _RATING_COLUMN + 1) and is_number(row.cells[_RATING_COLUMN]):
            break  # this is data already, or a matrix's header
        wide_enough = row.width >= width - 1  # R has no heading for its row names
        # In two columns, words like `customer` and `book` may well be ids, except at the top.
        well_placed = width > 2 or at == start or rows[at - 1].line < row.line - 1
        if wide_enough and well_placed and names_columns(row.cells, hints):
            return at, True
    return start, False


def _below_titles(rows: list[Row], width: int, hints: Hints) -> int:
    """Titles are lone cells and remarks at the very top, or narrow rows above an empty line."""
    start, last_column = 0, max(width - 1, _RATING_COLUMN)
    for at, (row, following) in enumerate(pairwise(rows[: MOST_TITLE_ROWS + 1])):
        is_data = row.width > last_column and is_value(row.cells[last_column])
        if is_data or names_columns(row.cells, hints):
            break
        is_remark = sum(map(bool, row.cells)) < 2 or row.cells[0].startswith(("#", "%"))
        is_set_apart = row.width < width and following.line > row.line + 1
        if (is_remark and at == start) or is_set_apart:
            start = at + 1
    return start


def _is_header(first: list[str], rows: list[Row]) -> bool:
    """Whether a row with no known names is unlike those below it."""
    below = [row.cells for row in rows]
    if not below:
        return False
    if not first[0] and all(row[0] for row in below):
        return True  # an index has no heading
    if role_of(first[0]) and all(is_value(cell) for row in below for cell in row[1:]):
        return True  # the corner of a matrix
    if not any(map(is_number, first)) and any(map(_is_surely_heading, first)):
        return True
    if len(first) > 2 and _have_row_names(rows, len(first)):
        return True
    return _is_words_over_numbers(first, below)


def _is_surely_heading(cell: str) -> bool:
    """`customer` or `book` may be an id, but not `user` or `book_id`."""
    return normal(cell) in ROLES or (normal(cell).endswith("id") and role_of(cell) is not None)


def _is_words_over_numbers(first: list[str], below: list[list[str]]) -> bool:
    columns = [[row[at] for row in below if at < len(row)] for at in range(len(first))]
    if any(id in column for id, column in zip(first[:2], columns, strict=False)):
        return False  # a user or an item that comes again
    numeric = [at for at, cells in enumerate(columns) if _are_mostly_numbers(cells)]
    if 0 in numeric and _is_code(first[0]):
        return False
    if numeric == [1] and _are_serial([first[0], *columns[0]]):
        return False  # an id like the rest, whose label is not a number as theirs are
    return bool(numeric) and not any(is_value(first[at]) for at in numeric)


def _is_code(cell: str) -> bool:
    """Such as the ISBN 034545104X. No heading is mostly digits."""
    return sum(map(str.isdigit, cell)) > len(cell) / 2


def _are_mostly_numbers(cells: list[str]) -> bool:
    return sum(map(is_number, cells)) > len(cells) / 2


def _are_serial(ids: list[str]) -> bool:
    """Whether they differ only in their numbers, as tt0113277 and tt8579674 do."""
    return len({re.sub(r"\d+", "0", id) for id in ids}) == 1


def _have_row_names(rows: list[Row], width: int) -> bool:
    """Whether each row has a name of its own before its `width` fields."""
    distinct = len({row.cells[0] for row in rows}) == len(rows)
    return len(rows) > 2 and distinct and all(row.width == width + 1 for row in rows)
