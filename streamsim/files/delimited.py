"""Separated text: finding its separator and its way of quoting, and reading it."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain, islice
from operator import itemgetter, methodcaller
from typing import NamedTuple

from streamsim.errors import InputError
from streamsim.files.header import MOST_TITLE_ROWS, Row, split_table, usual
from streamsim.files.hints import Hints
from streamsim.files.names import names_columns
from streamsim.files.source import SAMPLE_ROWS, Block, Source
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
_STRAY_QUOTE = "a quote is inside a field; double it or take it out"
_ROWS_A_RUN = 500  # more would keep the garbage collector busy
_CELLS_A_RUN = 50_000
_RUNS_A_BLOCK = 4  # more would not stay in the processor's cache
_BLANKS = re.compile(r'("[^"\n]*")|[ \t]+')


class _Run(NamedTuple):
    """Some rows, perhaps up to one that cannot be parsed."""

    starts: Sequence[int]
    """The line that each starts on, and then the next one's."""
    rows: list[list[str]]
    fault: str
    """What is wrong with that next one."""


class _Dialect(NamedTuple):
    separator: str
    quoted: bool = True
    tidy: Callable[[str], str] | None = None
    """Rewrites a line as standard CSV."""

    def runs(self, lines: Iterable[str], line: int = 1, size: int = _ROWS_A_RUN) -> Iterator[_Run]:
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
            rows: list[list[str]] = []
            fault = ""
            try:
                rows.extend(islice(reader, size))
            except csv.Error as error:
                fault = _STRAY_QUOTE if "expected after" in str(error) else _NEVER_CLOSED
            if (end := first + reader.line_num) == line:
                return
            starts: Sequence[int] = range(line, end + 1)
            if end - line > len(rows):  # a quoted field has taken several lines
                starts = [*accumulate(("".join(r).count("\n") + 1 for r in rows), initial=line)]
            if fault == _STRAY_QUOTE and end - 1 > starts[-1]:
                fault = f"up to line {end - 1}, {fault}"
            yield _Run(starts, rows, fault)
            line = end

    def rows(self, lines: list[str]) -> list[Row]:
        """Those that hold anything."""
        found = chain.from_iterable(
            zip(run.starts, run.rows, strict=False) for run in self.runs(lines)
        )
        rows = (Row(line, list(map(str.strip, cells))) for line, cells in found)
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
        faults = (f"line {run.starts[-1]}: {run.fault}" for run in dialect.runs(lines) if run.fault)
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
        size = min(_ROWS_A_RUN, 1 + _CELLS_A_RUN // width)
        runs = dialect.runs(islice(file, first_line - 1, None), first_line, size)
        for first in runs:
            places: list[int] = []
            faults: dict[int, str] = {}
            flat: list[str] = []
            for run in chain([first], islice(runs, _RUNS_A_BLOCK)):
                starts, rows, fault = run
                if fault or set(map(len, rows)) != {width} or not all(map(itemgetter(0), rows)):
                    for line, cells, fault in _evened(run, width, named, needed):
                        faults |= {len(places): fault} if fault else {}
                        places.append(line)
                        flat += cells
                else:
                    places += starts[:-1]
                    flat += chain.from_iterable(rows)
            yield Block(places, [flat[at::width] for at in columns], faults)


def _evened(run: _Run, width: int, named: int, needed: int) -> Iterator[tuple[int, list[str], str]]:
    """Each row that is not blank: its line, `width` cells, and anything that is wrong with it."""
    for line, cells in zip(run.starts, run.rows, strict=False):
        if "".join(cells).strip():
            overflows = len(cells) > width and "".join(cells[named:]).strip()
            fault = _TOO_MANY if overflows else _TOO_FEW if len(cells) <= needed else ""
            yield line, (cells + [""] * width)[:width], fault
    if run.fault == _NEVER_CLOSED:  # it has taken in any number of rows
        raise InputError(f"line {run.starts[-1]}: {run.fault}")
    if run.fault:
        yield run.starts[-1], [""] * width, run.fault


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
    """The first of those that give the fewest uneven rows, and then the most rows, in all."""
    with text.open() as file:
        parts = iter(lambda: file.read(MB) + file.readline(), "")
        telling = (part for part in parts if '"' in part and len(_dialects(separator, part)) > 1)
        dialects = _dialects(separator, next(telling, ""))

    def flaws(dialect: _Dialect) -> tuple[int, int]:
        faults, widths = 0, Counter[int]()
        with text.open() as file:
            for run in dialect.runs(file):
                faults += bool(run.fault)
                widths.update(map(len, run.rows))
        return faults + widths.total() - max(widths.values(), default=0), -widths.total()

    return min(dialects, key=flaws) if len(dialects) > 1 else dialects[0]
