"""Separated text: finding its separator, its header, and where its table starts."""

import csv
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path

import duckdb

from streamsim.errors import InputError
from streamsim.files.header import MOST_TITLE_ROWS, Row, split_table, usual
from streamsim.files.hints import Hints
from streamsim.files.limits import require_short_lines
from streamsim.files.names import names_columns
from streamsim.files.source import SAMPLE_ROWS, Source, lines_of_rows, literal

_SEPARATORS = {
    "::": "'::'",
    "\t": "tabs",
    ";": "semicolons",
    ",": "commas",
    "|": "bars",
    " ": "spaces",
}
_MOST_LINE_BYTES = 4_000_000  # a longer one is a bad row
_BUFFER_MB = 8  # DuckDB drops a line that is longer than its buffer, and does not report it
_BLOCK_BYTES = 1 << 20
_END = "streamsim:end"
_TOO_MANY = "it has too many fields; put quotes around a value that has a separator in it"
_STRAY_QUOTE = "a quote is not closed, or is inside a field; double it or take it out"
_BLANKS = re.compile(r'("[^"\n]*")|[ \t]+')
# A field between tabs that opens with a quote, and goes on after the closing one or has none.
_QUOTE_AS_TEXT = re.compile(r'(?:^|\t)"(?:[^"\n]|"")*+(?:"[^\t\n]|\n[^"]*\Z)', re.MULTILINE)


def open_text(
    database: duckdb.DuckDBPyConnection, path: Path, hints: Hints, form: str, separator: str = ""
) -> Source:
    require_short_lines(path, _BUFFER_MB)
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
    header, below, header_is_guessed = split_table(rows, hints)
    if not below:
        raise InputError("it has no rows of data")
    usual_width = max(usual(row.width for row in below), usual(len(row.cells) for row in below))
    width = len(header) if header else usual_width
    title_rows = len(rows) - len(below) - bool(header)
    if title_rows:
        form += f", with data from line {below[0].line}"

    # With room for more fields than there should be, a row that has them can be told.
    room = max(width + 1, *(len(row.cells) for row in below)) + 2
    table = _Table(path, below[0].line - 1, separator, quoted, room)
    columns, spare = table.columns[:width], table.columns[width:]
    overflows = f"{spare[0]} IS NOT NULL AND trim(concat({', '.join(spare)})) <> ''"
    return Source(
        form,
        header,
        sample=[(row.cells + [""] * width)[:width] for row in below],
        query=table.query(),
        columns=columns,
        header_is_guessed=header_is_guessed,
        typed_by_hand=True,
        separator=separator,
        fault=f"CASE WHEN {overflows} THEN {literal(_TOO_MANY)} END",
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
        self.columns = [f"c{at}" for at in range(width)]
        self._path = text.with_name("table")
        self._skip, self._separator, self._quoted = skip, separator, quoted
        self._refused: set[int] = set()
        with text.open("rb") as file, self._path.open("wb") as out:
            for _ in range(skip):
                file.readline()
            shutil.copyfileobj(file, out, _BLOCK_BYTES)
            out.write(f"\n{separator.join([_END] * (width + 1))}\n".encode())

    def query(self) -> str:
        quote = literal('"' if self._quoted else "")
        options = {
            "columns": "{" + ", ".join(f"{column}: 'VARCHAR'" for column in self.columns) + "}",
            "delim": literal(self._separator),
            "quote": quote,
            "escape": quote,
            "nullstr": "chr(10)",  # so that only a field that is not there at all is NULL
            "allow_quoted_nulls": False,
            "auto_detect": False,
            "header": False,
            "new_line": r"'\n'",
            "null_padding": True,
            "parallel": not self._quoted,
            "max_line_size": _MOST_LINE_BYTES,
            "buffer_size": _BUFFER_MB * 1_000_000,
            "store_rejects": True,
        }
        arguments = ", ".join(f"{name} = {value}" for name, value in options.items())
        return f"read_csv({literal(self._path)}, {arguments})"

    def refused(self, database: duckdb.DuckDBPyConnection) -> list[tuple[int, str]]:
        found = database.sql(
            f"SELECT line, min(error_type), bool_or(ltrim(csv_line, chr(10)) ^@ '{_END}') "
            "FROM reject_errors GROUP BY 1 ORDER BY 1"
        ).fetchall()
        _, _, reached_end = found.pop() if found else (None, None, False)
        if not reached_end:
            last = max(self._starts(), default=1)
            raise InputError(f"line {self._skip + last} opens a quote that is never closed")
        self._refused = {line for line, _, _ in found}
        causes = {"UNQUOTED VALUE": _STRAY_QUOTE, "TOO MANY COLUMNS": _TOO_MANY}
        return [(self._skip + line, causes.get(kind, kind.lower())) for line, kind, _ in found]

    def locate(self, rows: Sequence[int]) -> list[int]:
        """DuckDB passes over empty lines, and a quoted field may take several."""
        starts = (line for line in self._starts() if line not in self._refused)
        return [self._skip + line for line in lines_of_rows(rows, starts)]

    def _starts(self) -> Iterator[int]:
        with self._path.open(encoding="utf-8") as lines:
            rows = _rows(lines, self._separator, self._quoted)
            yield from (row.line for row in rows if row.cells)


def _rows(lines: Iterable[str], separator: str, quoted: bool) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), _MOST_LINE_BYTES))
    if separator == "::":  # the csv module takes only one character
        lines, separator = (line.replace("::", "\x1f") for line in lines), "\x1f"
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True)  # type: ignore[arg-type]
    line = 1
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
        rows = [row for row in _rows(text, separator, quoted=True) if row.width]
        width = usual(len(row.cells) for row in rows[(len(rows) - 1) // 2 :])  # below any titles
        named = any(names_columns(row.cells, hints.columns) for row in rows[:MOST_TITLE_ROWS])
        splits, rare_in_text = width > 1, separator in ("::", "\t")
        # Spaces split any prose, so they are the last resort.
        return splits, splits and separator != " ", named, rare_in_text, width

    return max(_SEPARATORS, key=merit)


def _quoted(path: Path, separator: str) -> bool:
    """Whether quotes enclose fields. Between tabs they may be mere text, as in "Al" Smith."""
    if separator == "::":
        return False
    with path.open(encoding="utf-8") as file:
        blocks = iter(lambda: file.read(_BLOCK_BYTES) + file.readline(), "")
        with_quotes = (block for block in blocks if '"' in block)
        if (first := next(with_quotes, None)) is None:
            return False
        return separator != "\t" or not any(map(_QUOTE_AS_TEXT.search, chain([first], with_quotes)))


def _squeeze(line: str) -> str:
    return _BLANKS.sub(lambda match: match[1] or " ", line.strip()) + "\n"


def _squeezed(path: Path) -> Path:
    """A copy with one space between fields."""
    copy = path.with_name("squeezed")
    with path.open(encoding="utf-8") as lines, copy.open("w", encoding="utf-8") as out:
        out.writelines(map(_squeeze, lines))
    return copy
