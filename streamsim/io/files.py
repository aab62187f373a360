"""Opening a file as a `Source`, whatever its form. The content decides, not the name."""

import gzip
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import duckdb

from streamsim.errors import InputError
from streamsim.io import delimited, documents
from streamsim.io.hints import Hints
from streamsim.io.source import Source, literal, typed_source

_BLOCK_BYTES = 1 << 20
_ENCODINGS = ["utf-8", "windows-1252"]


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
        if opening == b"PAR1":
            return typed_source(database, f"read_parquet({literal(raw)})", "Parquet")
        if opening in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
            sheet = documents.sheet_to_csv(raw, text, hints)
            return delimited.open_text(database, text, hints, f"the sheet {sheet!r}", ",")
        encoding = hints.encoding or _encoding(raw)
        with raw.open(encoding=encoding) as reading, text.open("w", encoding="utf-8") as writing:
            start = reading.read(_BLOCK_BYTES).removeprefix("\ufeff")
            writing.write(start)
            shutil.copyfileobj(reading, writing, _BLOCK_BYTES)
    except (UnicodeError, LookupError) as error:
        raise InputError(f"it is not readable as text ({error}); name its --encoding") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"it cannot be read ({getattr(error, 'strerror', None) or error})"
        ) from None
    if start[:1000].count("\0") > 10:
        raise InputError("it is not text; use CSV, JSON, Parquet or xlsx, or name its --encoding")
    if re.match(r'\s*(\{\s*["\'}]|\[\s*[\[\]{"\d])|.*\n\{"', start):
        return documents.open_json(database, text)
    return delimited.open_text(database, text, hints, f"{encoding} text")


def _fetch(path: Path, to: Path) -> None:
    """Make the bytes available at `to`, unzipped, to be read more than once."""
    stream: Any = sys.stdin.buffer if str(path) == "-" else path.open("rb")
    with stream:
        if path.is_file() and str(path) != "-":
            to.symlink_to(path.absolute())
        else:
            with to.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
    with to.open("rb") as file:
        if file.read(2) == b"\x1f\x8b":
            file.seek(0)
            to.unlink()
            with gzip.open(file) as unzipped, to.open("wb") as copy:
                shutil.copyfileobj(unzipped, copy)


def _encoding(path: Path) -> str:
    """UTF-8, Windows-1252, or what a byte order mark says."""
    for block in _telling_blocks(path):
        from bs4.dammit import UnicodeDammit

        return UnicodeDammit(block, user_encodings=_ENCODINGS).original_encoding or "utf-8"
    return "utf-8"


def _telling_blocks(path: Path) -> Iterator[bytes]:
    """The parts that are not plain ASCII, cut between two characters."""
    with path.open("rb") as file:
        for block in iter(partial(file.read, _BLOCK_BYTES), b""):
            if not block.isascii():
                block += file.read(4096)
                ends = (end for end in range(_BLOCK_BYTES, len(block), 2) if block[end] < 128)
                yield block[: next(ends, None)]
