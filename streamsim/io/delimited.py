"""Separated text: finding its separator, its header, and where its table starts."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import duckdb

from streamsim.errors import InputError
from streamsim.io.header import MOST_TITLE_ROWS, Row, split_table, usual
from streamsim.io.hints import Hints
from streamsim.io.names import names_columns
from streamsim.io.source import SAMPLE_ROWS, Source, literal

_SEPARATORS = {
    "::": "'::'",
    "\t": "tabs",
    ";": "semicolons",
    ",": "commas",
    "|": "bars",
    " ": "spaces",
}
_MOST_LINE_BYTES = 4_000_000
_END = "streamsim:end"
_TOO_MANY = "it has too many fields; put quotes around a value that has a separator in it"
_STRAY_QUOTE = "a quote is not closed, or is inside a field; double it or take it out"
_BLANKS = re.compile(r'("[^"\n]*")|[ \t]+')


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
    header, below = split_table(rows, hints)
    if not below:
        raise InputError("it has no rows of data")
    widths = usual(row.width for row in below), usual(len(row.cells) for row in below)
    width, skip = len(header) if header else max(widths), below[0].line - 1
    if len(rows) - len(below) > bool(header):
        form += f", with data from line {below[0].line}"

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


def _rows(lines: Iterable[str], separator: str, quoted: bool) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), _MOST_LINE_BYTES))
    if separator == "::":
        lines, separator = (line.replace("::", "\x1f") for line in lines), "\x1f"
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader, line = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True), 1  # type: ignore[arg-type]
    try:
        for cells in reader:
            yield Row(line, reader.line_num, [cell.strip() for cell in cells])
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line} cannot be parsed ({error}); is a quote left open?") from None


def _separator(lines: list[str], hints: Hints) -> str:
    """The one that gives a known header, or else the most columns on most lines."""

    def merit(separator: str) -> tuple[int, ...]:
        text = map(_squeeze, lines) if separator == " " else lines
        rows = [row for row in _rows(text, separator, True) if row.width]
        width = usual(len(row.cells) for row in rows[-(len(rows) + 1) // 2 :])
        named = any(names_columns(row.cells, hints.columns) for row in rows[:MOST_TITLE_ROWS])
        return width > 1, width > 1 and separator != " ", named, separator in ("::", "\t"), width

    return max(_SEPARATORS, key=merit)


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
