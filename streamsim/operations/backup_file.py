"""The backup file. `docs/operations.md` describes its format."""

import gzip
import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, BinaryIO, NamedTuple, TypeAlias

import msgspec
import numpy as np
from msgspec import Meta

from streamsim.errors import FormatError, InputError
from streamsim.events.ids import KINDS, to_name
from streamsim.events.options import to_label, to_tags
from streamsim.events.precision import Rounding
from streamsim.events.settings import Settings
from streamsim.events.table import EVENT, REMOVED, Events
from streamsim.events.times import EARLIEST_MS, NO_CUTOFF, plain_ms
from streamsim.format.positions import START
from streamsim.format.receipts import Receipt
from streamsim.operations.snapshot import count_ratings, valid_steps
from streamsim.store.display import Display

VERSION = 2
"""Version 1 differs only in what it lacks: some settings, and the header's last fields."""

MOST_HEADER_BYTES = 400_000_000
MOST_TABLE_BYTES = 160_000_000
"""A full table of the longest ids, with every character escaped."""

_OPENING = b'{"streamsim_backup": '
_COMPRESSION_LEVEL = 3
_SECRET_BYTES = 16
_FURTHEST_MS = -2 * EARLIEST_MS  # from 1970: generous, and whatever this machine's clock says
_COLUMNS = EVENT.names or ()
_UNREADABLE = OSError, EOFError, zlib.error, msgspec.DecodeError
_MISSHAPEN = ValueError, LookupError, TypeError, OverflowError, RecursionError, MemoryError


_Time: TypeAlias = Annotated[int, Meta(ge=-_FURTHEST_MS, le=_FURTHEST_MS)]
_Digest: TypeAlias = Annotated[str, Meta(pattern="^[0-9a-f]{24}$")]


class Header(NamedTuple):
    """All but the ratings. Each pair of lists is indexed by kind."""

    settings: Settings
    rounding: Rounding
    secrets: tuple[str, ...]
    erased: dict[bytes, bytes]
    display: list[Display]
    cutoff_ms: int
    receipts: list[Receipt]
    sources: dict[str, int]


class _Version(msgspec.Struct):
    streamsim_backup: int


class _HeaderLine(msgspec.Struct):
    settings: dict[str, str | int | float | tuple[float, float] | None]
    secret: str
    erased: dict[str, int]
    labels: dict[str, dict[str, str]]
    hidden: dict[str, list[str]]
    rounding: Rounding = Rounding.NOT_TO_ZERO
    more_keys: tuple[str, ...] = ()
    tags: dict[str, dict[str, list[str]]] = msgspec.field(default_factory=dict)
    cutoff_ms: _Time | None = None
    receipts: tuple[tuple[_Digest, _Time, Annotated[int, Meta(ge=0)]], ...] = ()
    sources: dict[Annotated[str, Meta(pattern="^source:")], int] = msgspec.field(
        default_factory=dict
    )


class _Line(msgspec.Struct):
    """A table or, with `ratings`, the last line."""

    users: tuple[str, ...] = ()
    items: tuple[str, ...] = ()
    user: tuple[int, ...] = ()
    item: tuple[int, ...] = ()
    steps: tuple[int | None, ...] = ()
    ms: tuple[int, ...] = ()
    ratings: int | None = None


def write(file: BinaryIO, header: Header, tables: Iterable[Events]) -> int:
    """Returns the number of ratings written."""
    first = json.dumps(_header_line(header), default=bytes.decode)
    if len(first) >= MOST_HEADER_BYTES:
        raise InputError(
            f"labels, tags, erasures and keys take over {MOST_HEADER_BYTES // 10**6} MB, "
            "which is more than a backup holds; shorten or remove labels"
        )
    count = 0
    with gzip.open(file, "wt", _COMPRESSION_LEVEL, "utf-8") as text:
        print(first, file=text)
        for table in tables:
            print(json.dumps(_table_line(table)), file=text)
            count += count_ratings(table)
        print(json.dumps({"ratings": count}), file=text)
    return count


def read(path: Path) -> tuple[Header, Iterator[Events]]:
    """The tables are checked as they are read, and the file as a whole after the last."""
    if not is_backup(path):
        raise InputError(f"{path} is not a streamsim backup; for a file of ratings, use `load`")
    lines = _lines(path)
    with _reporting_damage(path):
        header = _parse_header(next(lines))
    return header, _tables(path, lines, header.settings)


def is_backup(path: Path) -> bool:
    try:
        with gzip.open(path) as file:
            return file.read(len(_OPENING)) == _OPENING
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return False
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}); check the path") from None


def _lines(path: Path) -> Iterator[bytes]:
    limit = MOST_HEADER_BYTES
    with gzip.open(path) as file:
        while line := file.readline(limit):
            if len(line) == limit:
                raise ValueError(f"a line is over {limit // 10**6} MB")
            yield line
            limit = MOST_TABLE_BYTES


def _tables(path: Path, lines: Iterator[bytes], settings: Settings) -> Iterator[Events]:
    """Those up to the last line, which counts their ratings."""
    count = 0
    with _reporting_damage(path):
        for line in map(msgspec.json.Decoder(_Line).decode, lines):
            if line.ratings is not None:
                # Reading to the end also checks gzip's checksum.
                if line.ratings != count or next(lines, None):
                    raise ValueError("its count of ratings is wrong")
                return
            table = _parse_table(line, settings)
            yield table
            count += count_ratings(table)
        raise EOFError("it ends early")


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (*_UNREADABLE, *_MISSHAPEN) as error:
        cause = str(error) or "a line is too large to read"
        message = f"{path} is damaged ({cause}); nothing was changed. Use another copy"
        raise InputError(message) from None


def _header_line(header: Header) -> dict[str, Any]:
    shown = {kind.plural: header.display[kind] for kind in KINDS}
    return {
        "streamsim_backup": VERSION,
        "settings": asdict(header.settings),
        "rounding": header.rounding,
        "secret": header.secrets[0],
        "more_keys": header.secrets[1:],
        "erased": {mark.decode(): int(ms) for mark, ms in header.erased.items()},
        "labels": {kind: _as_text(each.labels) for kind, each in shown.items()},
        "hidden": {kind: sorted(each.hidden) for kind, each in shown.items()},
        "tags": {kind: _as_text(each.tags) for kind, each in shown.items()},
        "cutoff_ms": None if header.cutoff_ms == NO_CUTOFF else header.cutoff_ms,
        "receipts": [(each.digest, each.ms, each.rows) for each in header.receipts],
        "sources": header.sources,
    }


def _parse_header(text: bytes) -> Header:
    if (version := msgspec.json.decode(text, type=_Version).streamsim_backup) not in (1, VERSION):
        raise FormatError(
            f"the backup has version {version}, and this release knows only "
            f"versions 1 and {VERSION}; upgrade streamsim"
        )
    line = msgspec.json.decode(text, type=_HeaderLine)
    return Header(
        Settings().changed(line.settings),
        line.rounding,
        tuple(bytes.fromhex(key)[:_SECRET_BYTES].hex() for key in (line.secret, *line.more_keys)),
        {mark.encode(): b"%d" % np.int64(ms) for mark, ms in line.erased.items()},
        [_parse_display(line, kind.plural) for kind in KINDS],
        NO_CUTOFF if line.cutoff_ms is None else line.cutoff_ms,
        [Receipt(digest, ms, START, rows) for digest, ms, rows in line.receipts],
        line.sources,
    )


def _parse_display(line: _HeaderLine, kind: str) -> Display:
    return Display(
        {to_name(id): to_label(label) for id, label in line.labels[kind].items()},
        set(map(to_name, line.hidden[kind])),
        {to_name(id): to_tags(tags) for id, tags in line.tags.get(kind, {}).items()},
    )


def _as_text(values: dict[bytes, Any]) -> dict[str, Any]:
    return {name.decode(): value for name, value in values.items()}


def _table_line(table: Events) -> dict[str, Any]:
    names = {kind.plural: list(map(bytes.decode, table.names[kind])) for kind in KINDS}
    columns = {column: table.rows[column].tolist() for column in _COLUMNS}
    columns["ms"] = plain_ms(table.rows["ms"]).tolist()
    columns["steps"] = [None if steps == REMOVED else steps for steps in columns["steps"]]
    return names | columns


def _parse_table(line: _Line, settings: Settings) -> Events:
    steps = [REMOVED if each is None else each for each in line.steps]
    columns = zip((line.user, line.item, steps, line.ms), _COLUMNS, strict=True)
    rows = np.rec.fromarrays([np.array(values, EVENT[name]) for values, name in columns], EVENT)
    users, items = list(map(to_name, line.users)), list(map(to_name, line.items))
    valid = valid_steps(rows["steps"], settings.precision)
    valid &= (rows["user"] < len(users)) & (rows["item"] < len(items))
    valid &= (rows["ms"] >= -_FURTHEST_MS) & (rows["ms"] <= _FURTHEST_MS)
    if not len(rows) or not valid.all():
        raise ValueError("a table is empty, or has a rating that is out of range")
    return Events((users, items), np.asarray(rows).view(EVENT))
