"""Spreadsheets, which are written out as CSV and read as that."""

import csv
import multiprocessing
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from streamsim.errors import InputError, quote
from streamsim.files.header import MOST_TITLE_ROWS
from streamsim.files.hints import Hints
from streamsim.files.names import names_columns
from streamsim.files.text import require_fits_whole

_EXACT_DIGITS = 15


def sheet_to_csv(path: Path, to: Path, hints: Hints) -> str:
    """Write out the workbook's sheet of ratings, row for row, and return its name."""
    # An xls is not zipped, and a damaged xlsx gets its error from the library.
    with suppress(BadZipFile, NotImplementedError), ZipFile(path) as parts:
        require_fits_whole("unzipped, it", sum(part.file_size for part in parts.infolist()))
    # Short of memory, the library aborts its process instead of raising, so it gets its own.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            return process.submit(_convert, path, to, hints).result()
        except BrokenProcessPool:
            raise MemoryError from None


def _convert(path: Path, to: Path, hints: Hints) -> str:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        }
    except CalamineError as error:
        raise InputError(
            f"it is not a readable workbook ({error}); if it is a zip file, unzip it"
        ) from None

    def has_header(name: str) -> bool:
        top = sheets[name].to_python(nrows=MOST_TITLE_ROWS)
        return any(names_columns(row, hints) for row in top)

    filled = [name for name, sheet in sheets.items() if sheet.height]
    named = list(filter(has_header, filled))
    choices = [hints.sheet] if hints.sheet else named or filled or list(sheets)[:1]
    if len(choices) != 1 or choices[0] not in sheets:
        raise InputError(f"say which --sheet to read: {', '.join(map(quote, filled))}")
    sheet = sheets[choices[0]]
    with to.open("w", encoding="utf-8", newline="") as out:
        empty_rows, _ = sheet.start or (0, 0)
        out.write("\n" * empty_rows)  # so that a line's number is its row's
        csv.writer(out, lineterminator="\n").writerows(map(_cell, row) for row in sheet.to_python())
    return choices[0]


def _cell(value: object) -> object:
    """A cell as its spreadsheet shows it. That keeps 15 digits, and shows more as an exponent."""
    if isinstance(value, float):
        return f"{value:.{_EXACT_DIGITS}G}"
    return value.replace("\r\n", "\n").replace("\r", "\n") if isinstance(value, str) else value
