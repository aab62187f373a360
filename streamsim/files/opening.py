"""Opening a file as a `Source`, whatever its form. The content decides, not the name."""

import gzip
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from tempfile import TemporaryDirectory

from streamsim.errors import InputError
from streamsim.files import delimited, documents, tables, text, workbooks
from streamsim.files.hints import Hints
from streamsim.files.source import Source

_START_BYTES = 1 << 20
_ENCODINGS = ["utf-8", "windows-1252"]

_PARQUET = b"PAR1"
_WORKBOOKS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")  # xlsx, which is a zip file, and xls
_GZIP = b"\x1f\x8b"
# An object or an array opens the text, or an object opens its second line.
_JSON = re.compile(r'\s*(\{\s*["\'}]|\[\s*[\[\]{"\d])|.*\n\{"')


def name_of(path: Path) -> str:
    return "standard input" if str(path) == "-" else str(path)


@contextmanager
def open_file(path: Path, hints: Hints) -> Iterator[Source]:
    """`-` is standard input. An error, also in reading the source, is given the file's name."""
    try:
        with TemporaryDirectory(prefix="streamsim-") as folder:
            _fetch(path, Path(folder, "raw"))
            yield _open(Path(folder, "raw"), hints)
        return
    except InputError as error:
        cause = str(error)
    except UnicodeError as error:
        cause = f"it is not readable as text ({error}); name its --encoding"
    except (OSError, EOFError, zlib.error) as error:
        cause = f"it cannot be read ({getattr(error, 'strerror', None) or error})"
    except RecursionError:
        cause = "it is nested too deeply; save it as flat records"
    except MemoryError:
        cause = "there is not enough memory to read it; split it, or save it as CSV or JSON Lines"
    raise InputError(f"{name_of(path)}: {cause}")


def _open(raw: Path, hints: Hints) -> Source:
    from bs4.dammit import UnicodeDammit

    with raw.open("rb") as file:
        opening = file.read(4)
    if opening == _PARQUET:
        return tables.open_parquet(raw)
    if opening in _WORKBOOKS:
        sheet = workbooks.sheet_to_csv(raw, copy := raw.with_name("sheet"), hints)
        return delimited.open_text(text.Text(copy, "utf-8"), hints, f"the sheet {sheet!r}", ",")
    encoding = (
        hints.encoding
        or UnicodeDammit(raw.read_bytes(), [], user_encodings=_ENCODINGS).original_encoding
    )
    content = text.Text(raw, encoding or "utf-8")
    with content.open() as lines:
        start = lines.read(_START_BYTES)
    if start[:1000].count("\0") > 10:  # text may have a stray NUL, but not one in a hundred
        raise InputError("it is not text; use CSV, JSON, Parquet or xlsx, or name its --encoding")
    if start.startswith('{"streamsim_backup"'):
        raise InputError("it is a backup; use `streamsim restore`")
    if _JSON.match(start):
        return documents.open_json(content)
    return delimited.open_text(content, hints, f"{content.encoding} text")


def _fetch(path: Path, to: Path) -> None:
    """Make the bytes available at `to`, unzipped, to be read more than once."""
    is_piped = str(path) == "-"
    with sys.stdin.buffer if is_piped else path.open("rb") as stream:
        if path.is_file() and not is_piped:
            to.symlink_to(path.absolute())
        else:
            _copy(stream, to)  # type: ignore[arg-type]
    with to.open("rb") as file:
        if file.peek().startswith(_GZIP):
            to.unlink()
            _copy(gzip.GzipFile(fileobj=file), to)


def _copy(stream: BufferedIOBase, to: Path) -> None:
    """Stop at an endless line. The form is not known yet, so the limit is the most it may have."""
    first = stream.read(_START_BYTES)
    may_be_whole = first.startswith((_PARQUET, _GZIP, *_WORKBOOKS)) or re.search(rb"[\[{]", first)
    with to.open("wb") as copy:
        copy.write(first)
        rest = iter(partial(stream.read, _START_BYTES), b"")
        most_mb = text.MOST_WHOLE_MB if may_be_whole else text.MOST_LINE_MB
        copy.writelines(text.with_short_lines(rest, most_mb))
