"""Opening a file as a `Source`, whatever its form. The content decides, not the name."""

import gzip
import re
import shutil
import sys
import zlib
from collections.abc import Callable
from functools import partial
from itertools import chain
from pathlib import Path

import duckdb

from streamsim.errors import InputError
from streamsim.files import delimited, documents, workbooks
from streamsim.files.hints import Hints
from streamsim.files.limits import MOST_LINE_MB, MOST_WHOLE_MB, with_short_lines
from streamsim.files.source import Source, literal, typed_source

_BLOCK_BYTES = 1 << 20
_ENCODINGS = ["utf-8", "windows-1252"]

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")  # xlsx, which is a zip file, and xls
_GZIP = b"\x1f\x8b"
# An object or an array opens the text, or an object opens its second line.
_JSON = re.compile(r'\s*(\{\s*["\'}]|\[\s*[\[\]{"\d])|.*\n\{"')


def open_file(
    database: duckdb.DuckDBPyConnection, path: Path, folder: Path, hints: Hints
) -> Source:
    """`-` is standard input. Working copies go in `folder`, under names that are not patterns."""
    raw, text = folder / "raw", folder / "text"
    try:
        raw.unlink(missing_ok=True)
        _fetch(path, raw)
        with raw.open("rb") as file:
            opening = file.read(4)
        if opening == _PARQUET:
            return typed_source(database, f"read_parquet({literal(raw)})", "Parquet")
        if opening in _WORKBOOKS:
            sheet = workbooks.sheet_to_csv(raw, text, hints)
            return delimited.open_text(database, text, hints, f"the sheet {sheet!r}", ",")
        encoding = hints.encoding or _encoding(raw)
        start = _copy_as_utf8(raw, encoding, text)
    except (UnicodeError, LookupError) as error:
        raise InputError(f"it is not readable as text ({error}); name its --encoding") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"it cannot be read ({cause})") from None
    if _is_binary(start):
        raise InputError("it is not text; use CSV, JSON, Parquet or xlsx, or name its --encoding")
    if start.startswith('{"streamsim_backup"'):
        raise InputError("it is a backup; use `streamsim restore`")
    if _JSON.match(start):
        return documents.open_json(database, text)
    return delimited.open_text(database, text, hints, f"{encoding} text")


def _fetch(path: Path, to: Path) -> None:
    """Make the bytes available at `to`, unzipped, to be read more than once."""
    is_piped = str(path) == "-"
    with sys.stdin.buffer if is_piped else path.open("rb") as stream:
        if path.is_file() and not is_piped:
            to.symlink_to(path.absolute())
        else:
            _copy(stream.read, to)
    with to.open("rb") as file:
        if file.read(len(_GZIP)) == _GZIP:
            file.seek(0)
            to.unlink()
            with gzip.open(file) as unzipped:
                _copy(unzipped.read, to)


def _copy(read: Callable[[int], bytes], to: Path) -> None:
    """Stop at an endless line. The form is not known yet, so the limit is the most it may have."""
    first = read(_BLOCK_BYTES)
    is_binary = first.startswith((_PARQUET, _GZIP, *_WORKBOOKS))
    may_be_json = b"[" in first or b"{" in first
    most_mb = MOST_WHOLE_MB if is_binary or may_be_json else MOST_LINE_MB
    blocks = chain([first], iter(partial(read, _BLOCK_BYTES), b""))
    with to.open("wb") as copy:
        copy.writelines(with_short_lines(blocks, most_mb))


def _encoding(path: Path) -> str:
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(path.read_bytes(), user_encodings=_ENCODINGS).original_encoding or "utf-8"


def _copy_as_utf8(path: Path, encoding: str, to: Path) -> str:
    """Returns the start of the text."""
    with path.open(encoding=encoding) as reading, to.open("w", encoding="utf-8") as writing:
        start = reading.read(_BLOCK_BYTES).removeprefix("\ufeff")
        writing.write(start)
        shutil.copyfileobj(reading, writing, _BLOCK_BYTES)
    return start


def _is_binary(start: str) -> bool:
    """Text may have a stray NUL, but not one in a hundred."""
    return start[:1000].count("\0") > 10
