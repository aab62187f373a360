"""Separated text: finding its separator and its way of quoting, and reading it."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from operator import methodcaller
from typing import NamedTuple

from streamsim.errors import InputError
from streamsim.files.header import MOST_TITLE_ROWS, Row, split_table, usual
from streamsim.files.hints import Hints
from streamsim.files.names import names_columns
from streamsim.files.source import SAMPLE_ROWS, Block, Source, rows_a_block
from streamsim.files.text import MB, MOST_LINE_MB, Text

_SEPARATORS = {
    "::": "'::'",
    "\t": "tabs",
    ";": "semicolons",
    ",": "commas",
    "|": "bars",
    " ": "spaces",
}
_TOO_MANY = "it has too many fields; put quotes around a value that has a separator in it"
_TOO_FEW = "it has too few fields; check its separators"
_NEVER_CLOSED = "it opens a quote that is never closed"
_BLANKS = re.compile(r'("[^"\n]*")|[ \t]+')


class _Dialect(NamedTuple):
    separator: str
    quoted: bool = True
    tidy: Callable[[str], str] | None = None
    """Rewrites a line as standard CSV."""

    def records(self, lines: Iterable[str], line: int = 1) -> Iterator[tuple[int, list[str], str]]:
        """The line that each starts on, and its cells, or else what is wrong with it."""
        separator, lines = self.separator, map(self.tidy, lines) if self.tidy else lines
        if separator == "::":  # the csv module takes only one character
            separator, lines = "\x1f", map(methodcaller("replace", "::", "\x1f"), lines)
        elif separator == " ":
            lines = (_BLANKS.sub(lambda run: run[1] or " ", each.strip()) + "\n" for each in lines)
        csv.field_size_limit(max(csv.field_size_limit(), MOST_LINE_MB * MB))
        quote, first = '"' if self.quoted else None, line
        reader = csv.reader(
            lines, delimiter=separator, quotechar=quote, skipinitialspace=True, strict=True
        )
        while True:
            try:
                for cells in reader:
                    yield line, cells, ""
                    line = first + reader.line_num
                return
            except csv.Error as error:
                last = first + reader.line_num - 1
                span = f", which runs to line {last}" if last > line else ""
                stray = f"a quote is inside a field{span}; double it or take it out"
                yield line, [], stray if "expected after" in str(error) else _NEVER_CLOSED
                line = last + 1

    def rows(self, lines: list[str]) -> list[Row]:
        """Those that hold anything."""
        rows = (Row(line, list(map(str.strip, cells))) for line, cells, _ in self.records(lines))
        return [row for row in rows if row.width]


def open_text(text: Text, hints: Hints, form: str, separator: str = "") -> Source:
    text.require_short_lines(MOST_LINE_MB)
    with text.open() as file:
        lines = [*islice(file, 2 * MOST_TITLE_ROWS), *file.readlines(MB // 10)][:SAMPLE_ROWS]
    if not separator:
        separator = _separator(lines, hints)
        form += f" separated by {_SEPARATORS[separator]}"
    dialect = _dialect(text, separator)
    rows = dialect.rows(lines)
    header, below, header_is_guessed = split_table(rows, hints)
    if not below:
        faults = (f"line {line}: {fault}" for line, _, fault in dialect.records(lines) if fault)
        raise InputError(next(faults, "it has no rows of data"))
    width = len(header) if header else usual(len(row.cells) for row in below)
    if len(rows) > len(below) + bool(header):
        form += f", with data from line {below[0].line}"
    # What is wrong with the lines just below a header has to be reported too.
    first_line = rows[-len(below) - 1].line + 1 if len(rows) > len(below) else 1
    first_line += sum(name.count("\n") for name in header or ())
    sample = [(row.cells + [""] * width)[:width] for row in below]
    named = Row(0, header).width if header else width
    blocks = partial(_blocks, text, dialect, first_line, width, named)
    return Source(form, header, sample, blocks, "line", separator, header_is_guessed)


def _blocks(
    text: Text,
    dialect: _Dialect,
    first_line: int,
    width: int,
    named: int,
    columns: Sequence[int],
    needed: int,
) -> Iterator[Block]:
    """The header has `width` fields, of which those after the first `named` are empty."""
    with text.open() as file:
        records = dialect.records(islice(file, first_line - 1, None), first_line)
        for first in records:
            places: list[int] = []
            faults: dict[int, str] = {}
            flat: list[str] = []
            for line, cells, fault in chain([first], islice(records, rows_a_block(width))):
                if len(cells) != width or not cells[0]:
                    if fault == _NEVER_CLOSED:  # it has taken in any number of rows
                        raise InputError(f"line {line}: {fault}")
                    if len(cells) > width and "".join(cells[named:]).strip():
                        fault = _TOO_MANY
                    elif not fault and not "".join(cells).strip():
                        continue
                    elif 0 < len(cells) <= needed:
                        fault = _TOO_FEW
                    if fault:
                        faults[len(places)] = fault
                    cells = (cells + [""] * width)[:width]
                places.append(line)
                flat += cells
            yield Block(places, [flat[at::width] for at in columns], faults)


def _separator(lines: list[str], hints: Hints) -> str:
    """The one that gives a known header, or else the most columns on most lines."""

    def merit(separator: str) -> tuple[int, ...]:
        rows = max((each.rows(lines) for each in _dialects(separator, "".join(lines))), key=len)
        width = usual(len(row.cells) for row in rows[(len(rows) - 1) // 2 :])  # below any titles
        named = any(names_columns(row.cells, hints) for row in rows[:MOST_TITLE_ROWS])
        splits, rare_in_text = width > 1, separator in ("::", "\t")
        # Spaces split any prose, so they are the last resort.
        return splits, splits and separator != " ", named, rare_in_text, width

    return max(_SEPARATORS, key=merit)


def _dialects(separator: str, some_text: str) -> list[_Dialect]:
    """The standard one, and others that there are signs of."""
    found = [_Dialect(separator, quoted=separator != "::")]
    if '\\"' in some_text:  # as MySQL writes them
        found.append(_Dialect(separator, tidy=_double_quotes))
    if re.search(padding := rf'" +(?={re.escape(separator)}|$)', some_text, re.MULTILINE):
        found.append(_Dialect(separator, tidy=partial(re.compile(padding).sub, '"')))
    if separator == "\t" and '"' in some_text:  # they may be mere text, as in "Al" Smith
        found.append(_Dialect(separator, quoted=False))
    return found


def _double_quotes(line: str) -> str:
    return re.sub(r'\\(["\\])', lambda escape: escape[1].replace('"', '""'), line)


def _dialect(text: Text, separator: str) -> _Dialect:
    """The first of those that leave the fewest faults in the whole file."""
    with text.open() as file:
        parts = iter(lambda: file.read(MB) + file.readline(), "")
        telling = (part for part in parts if '"' in part and len(_dialects(separator, part)) > 1)
        dialects = _dialects(separator, next(telling, ""))

    def faults(dialect: _Dialect) -> int:
        with text.open() as file:
            return sum(bool(fault) for _, _, fault in dialect.records(file))

    return min(dialects, key=faults) if len(dialects) > 1 and faults(dialects[0]) else dialects[0]
