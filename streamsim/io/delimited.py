"""Separated text: finding its separator, its header, and where its table starts."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import duckdb

from streamsim.errors import InputError
from streamsim.io.hints import Hints
from streamsim.io.names import names_columns, role_of
from streamsim.io.source import SAMPLE_ROWS, Source, literal
from streamsim.io.values import is_number, is_value

_SEPARATORS = {
    "::": "'::'",
    "\t": "tabs",
    ";": "semicolons",
    ",": "commas",
    "|": "bars",
    " ": "spaces",
}
_MOST_TITLE_ROWS = 30
_MOST_LINE_BYTES = 4_000_000
_END = "streamsim:end"
_TOO_MANY = "it has too many fields; put quotes around a value that has a separator in it"
_STRAY_QUOTE = "a quote is not closed, or is inside a field; double it or take it out"
_BLANKS = re.compile(r'("[^"\n]*")|[ \t]+')


class _Row(NamedTuple):
    line: int
    last_line: int
    cells: list[str]

    @property
    def width(self) -> int:
        """Without trailing separators."""
        return next((at for at in range(len(self.cells), 0, -1) if self.cells[at - 1]), 0)


def open_text(
    database: duckdb.DuckDBPyConnection, path: Path, hints: Hints, form: str, separator: str = ""
) -> Source:
    with path.open(encoding="utf-8") as file:
        lines = list(islice(iter(partial(file.readline, _MOST_LINE_BYTES), ""), SAMPLE_ROWS))
    if not separator:
        separator = _separator(lines, hints)
        form += f" separated by {_SEPARATORS[separator]}"
    if separator == " ":
        path = _squeezed(path)
        lines = list(map(_squeeze, lines))
    quoted = _quoted(path, separator)
    rows = [row for row in _rows(lines, separator, quoted) if row.width]
    start, has_header = _table_start(rows, hints)
    below = rows[start + has_header :]
    if not below:
        raise InputError("it has no rows of data")
    header = rows[start].cells[: rows[start].width] if has_header else None
    if (
        header
        and header[0]
        and all(row.width == len(header) + 1 for row in below)
        and _has_row_names(below)
    ):
        header = ["", *header]  # as R's write.table leaves it
    width = (
        len(header)
        if header
        else max(_usual(row.width for row in below), _usual(len(row.cells) for row in below))
    )
    skip = rows[start].last_line if has_header else rows[start].line - 1
    if start:
        form += f", from line {rows[start].line}"

    # With room for more fields than there should be, a row that has them can be told.
    columns = [f"c{at}" for at in range(max(width + 1, *(len(row.cells) for row in below)) + 2)]
    options = {
        "columns": "{" + ", ".join(f"{column}: 'VARCHAR'" for column in columns) + "}",
        "delim": literal(separator),
        "quote": literal('"' * quoted),
        "escape": literal('"' * quoted),
        "nullstr": "chr(10)",  # so that only a field that is not there at all is NULL
        "allow_quoted_nulls": False,
        "auto_detect": False,
        "header": False,
        "new_line": r"'\n'",
        "null_padding": True,
        "parallel": not quoted,
        "max_line_size": _MOST_LINE_BYTES,
        "buffer_size": 2 * _MOST_LINE_BYTES,
        "store_rejects": True,
    }
    table = _Table(path, skip, separator, quoted, len(columns))
    spare = f"trim(concat({', '.join(columns[width:])})) <> ''"
    arguments = ", ".join(f"{name} = {value}" for name, value in options.items())
    return Source(
        form,
        header,
        [[*row.cells, *[""] * width][:width] for row in below],
        f"read_csv({literal(table.path)}, {arguments})",
        columns[:width],
        typed_by_hand=True,
        separator=separator,
        fault=f"CASE WHEN {columns[width]} IS NOT NULL AND {spare} THEN {literal(_TOO_MANY)} END",
        refused=partial(table.refused, database),
        unit="line",
        locate=table.locate,
    )


class _Table:
    """A copy of the data alone, since titles need not follow the table's rules.

    It ends with a line of too many fields. If DuckDB does not refuse that line, a quote that was
    left open has swallowed the rest of the file, and DuckDB does not report that.
    """

    def __init__(self, text: Path, skip: int, separator: str, quoted: bool, width: int) -> None:
        self.path = text.with_name("table")
        self._skip, self._dialect = skip, (separator, quoted)
        self._refused: set[int] = set()
        with text.open("rb") as file, self.path.open("wb") as out:
            for _ in range(skip):
                file.readline()
            out.writelines(iter(partial(file.read, 1 << 20), b""))
            out.write(f"\n{separator.join([_END] * (width + 1))}\n".encode())

    def refused(self, database: duckdb.DuckDBPyConnection) -> list[tuple[int, str]]:
        found = database.sql(
            f"SELECT line, min(error_type), bool_or(ltrim(csv_line, chr(10)) ^@ '{_END}') "
            "FROM reject_errors GROUP BY 1 ORDER BY 1"
        ).fetchall()
        if not found or not found.pop()[2]:
            last = max(self._starts(), default=1)
            raise InputError(f"line {self._skip + last} opens a quote that is never closed")
        self._refused = {line for line, _, _ in found}
        causes = {"UNQUOTED VALUE": _STRAY_QUOTE, "TOO MANY COLUMNS": _TOO_MANY}
        return [(self._skip + line, causes.get(kind, kind.lower())) for line, kind, _ in found]

    def locate(self, rows: Sequence[int]) -> list[int]:
        """DuckDB passes over empty lines, and a quoted field may take several."""
        starts, wanted = (line for line in self._starts() if line not in self._refused), set(rows)
        numbered = enumerate(islice(starts, max(rows, default=0)), 1)
        found = {row: line for row, line in numbered if row in wanted}
        return [self._skip + found.get(row, row) for row in rows]

    def _starts(self) -> Iterator[int]:
        with self.path.open(encoding="utf-8") as lines:
            yield from (row.line for row in _rows(lines, *self._dialect) if row.cells)


def _rows(lines: Iterable[str], separator: str, quoted: bool) -> Iterator[_Row]:
    csv.field_size_limit(max(csv.field_size_limit(), _MOST_LINE_BYTES))
    if separator == "::":
        lines, separator = (line.replace("::", "\x1f") for line in lines), "\x1f"
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader, line = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True), 1  # type: ignore[arg-type]
    try:
        for cells in reader:
            yield _Row(line, reader.line_num, [cell.strip() for cell in cells])
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line} cannot be parsed ({error}); is a quote left open?") from None


def _usual(widths: Iterable[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _separator(lines: list[str], hints: Hints) -> str:
    """The one that gives a known header, or else the most columns on most lines."""

    def merit(separator: str) -> tuple[bool, bool, bool, int]:
        text = map(_squeeze, lines) if separator == " " else lines
        rows = [row for row in _rows(text, separator, True) if row.width]
        width = _usual(len(row.cells) for row in rows[-(len(rows) + 1) // 2 :])
        named = any(names_columns(row.cells, hints.columns) for row in rows[:_MOST_TITLE_ROWS])
        return width > 1, width > 1 and separator != " ", named, width

    return max(_SEPARATORS, key=merit)


def _table_start(rows: list[_Row], hints: Hints) -> tuple[int, bool]:
    """The first row of the table, below any titles, and whether it is a header."""
    top = rows[:_MOST_TITLE_ROWS]
    width = _usual(row.width for row in rows[len(rows) // 2 :])
    for at, row in enumerate(top):
        if names_columns(row.cells, hints.columns) and row.width >= width - 1:
            return at, True
        if row.width >= max(width, 3) and is_number(row.cells[2]):
            break  # this is data already
    start = 0
    for at, (row, following) in enumerate(zip(top, rows[1:], strict=False)):
        if row.width >= max(width, 2) and is_value(row.cells[max(width, 2) - 1]):
            break
        lone = sum(map(bool, row.cells)) < 2 or row.cells[0].startswith(("#", "%"))
        if (lone and at == start) or (following.line > row.last_line + 1 and row.width < width):
            start = at + 1
    return start, bool(rows) and _is_header(
        rows[start].cells, [row.cells for row in rows[start + 1 :]]
    )


def _is_header(first: list[str], below: list[list[str]]) -> bool:
    """Whether a row with no known names is unlike those below it."""
    if not below:
        return False
    if (not first[0] and all(row[0] for row in below)) or role_of(first[0]) in (
        "user",
        "item",
        "id",
    ):
        return True
    if all(len(row) == len(first) + 1 for row in below) and len(first) > 2:
        return _has_row_names([_Row(0, 0, row) for row in below])
    columns = [[row[at] for row in below if at < len(row)] for at in range(len(first))]
    numeric = [
        at for at, column in enumerate(columns) if sum(map(is_number, column)) > len(column) / 2
    ]
    recurs = any(cell in column for cell, column in zip(first[:2], columns, strict=False))
    return bool(numeric) and not recurs and not any(is_value(first[at]) for at in numeric)


def _has_row_names(rows: list[_Row]) -> bool:
    return len(rows) > 2 and len({row.cells[0] for row in rows}) == len(rows)


def _quoted(path: Path, separator: str) -> bool:
    """Whether quotes enclose fields. Between tabs they may be mere text, as in "Al" Smith."""
    stray = re.compile(r'(?:^|\t)"(?:[^"\n]|"")*+(?:"[^\t\n]|\n[^"]*\Z)', re.MULTILINE)
    found = False
    with path.open(encoding="utf-8") as file:
        while separator != "::" and (block := file.read(1 << 20) + file.readline()):
            if '"' in block:
                if separator != "\t" or stray.search(block):
                    return separator != "\t"
                found = True
    return found


def _squeeze(line: str) -> str:
    return _BLANKS.sub(lambda match: match[1] or " ", line.strip()) + "\n"


def _squeezed(path: Path) -> Path:
    """A copy with one space between fields."""
    copy = path.with_name("squeezed")
    with path.open(encoding="utf-8") as lines, copy.open("w", encoding="utf-8") as out:
        out.writelines(map(_squeeze, lines))
    return copy
