"""The backup file. `docs/operations.md` describes its format."""

import gzip
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from streamsim.errors import FormatError, InputError, RetryableError
from streamsim.events.ids import KINDS, to_name
from streamsim.events.precision import Rounding
from streamsim.events.table import EVENT, REMOVED, Events
from streamsim.events.times import EARLIEST_MS
from streamsim.operations.replacing import replacing
from streamsim.operations.snapshot import Snapshot, count_ratings, valid_steps
from streamsim.options import to_label
from streamsim.settings import Settings
from streamsim.store import display
from streamsim.store.catalog import Catalog
from streamsim.store.definition import Definition
from streamsim.store.hashes import scan_hash
from streamsim.store.link import Link
from streamsim.store.positions import order
from streamsim.store.shard import Shard

VERSION = 1

_OPENING = b'{"streamsim_backup": '
_COMPRESSION_LEVEL = 3
_SECRET_BYTES = 16
_FURTHEST_MS = -2 * EARLIEST_MS  # from 1970: generous, and whatever this machine's clock says
_COLUMNS = EVENT.names or ()
_UNREADABLE = OSError, EOFError, zlib.error
_MISSHAPEN = ValueError, LookupError, TypeError, AttributeError, OverflowError


class Header(NamedTuple):
    """All but the ratings. Each pair of lists is indexed by kind."""

    settings: Settings
    rounding: Rounding
    secret: str
    erased: dict[bytes, bytes]
    labels: list[dict[bytes, bytes]]
    hidden: list[list[bytes]]


def write(catalog: Catalog, path: Path) -> int:
    """Returns the number of ratings written."""
    definition = catalog.existing()
    if path.is_file() and path.stat().st_size and not _is_backup(path):
        raise InputError(f"{path} exists and is not a backup; choose another name, or remove it")
    shard = max(catalog.shards(definition), key=lambda each: order(each.read_state().position))
    header = _header_line(catalog, definition, shard)
    count = 0
    with replacing(path) as draft, gzip.open(draft, "wt", _COMPRESSION_LEVEL, "utf-8") as file:
        print(json.dumps(header), file=file)
        for table in Snapshot(shard, definition.settings.precision).whole_tables():
            print(json.dumps(_table_line(table)), file=file)
            count += count_ratings(table)
        print(json.dumps({"ratings": count}), file=file)
        if catalog.read() != definition:
            raise RetryableError("the space was rebuilt or dropped during the backup; try again")
    return count


def read(path: Path) -> tuple[Header, Iterator[Events]]:
    """The tables are checked as they are read, and the file as a whole after the last."""
    if not _is_backup(path):
        raise InputError(f"{path} is not a streamsim backup; for a file of ratings, use `load`")
    lines = _lines(path)
    with _reporting_damage(path):
        header = _parse_header(json.loads(next(lines)))
    return header, _tables(path, lines, header.settings)


def _is_backup(path: Path) -> bool:
    try:
        with gzip.open(path) as file:
            return file.read(len(_OPENING)) == _OPENING
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return False
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}); check the path") from None


def _lines(path: Path) -> Iterator[str]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        yield from file


def _tables(path: Path, lines: Iterator[str], settings: Settings) -> Iterator[Events]:
    """Those up to the last line, which counts their ratings."""
    count = 0
    with _reporting_damage(path):
        for line in map(json.loads, lines):
            if "ratings" in line:
                # Reading to the end also checks gzip's checksum.
                if line["ratings"] != count or list(lines):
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
        message = f"{path} is damaged ({error}); nothing was changed. Use another copy"
        raise InputError(message) from None


def _header_line(catalog: Catalog, definition: Definition, shard: Shard) -> dict[str, Any]:
    def texts(link: Link, key: bytes) -> dict[str, str]:
        return {field.decode(): value.decode() for field, value in scan_hash(link, key).items()}

    return {
        "streamsim_backup": VERSION,
        "settings": asdict(definition.settings),
        "rounding": definition.rounding,
        "secret": definition.secrets[0],
        "erased": {mark: int(ms) for mark, ms in texts(shard.link, shard.keys.erased).items()},
        "labels": {k.plural: texts(catalog.link, catalog.keys.labels[k]) for k in KINDS},
        "hidden": {k.plural: sorted(map(bytes.decode, display.hidden(catalog, k))) for k in KINDS},
    }


def _parse_header(line: dict[str, Any]) -> Header:
    if line["streamsim_backup"] != VERSION:
        raise FormatError(
            f"the backup has version {line['streamsim_backup']}, and this release knows only "
            f"version {VERSION}; upgrade streamsim"
        )
    labels = [line["labels"][kind.plural].items() for kind in KINDS]
    return Header(
        Settings(**line["settings"]),
        Rounding(line.get("rounding", Rounding.NOT_TO_ZERO)),
        bytes.fromhex(line["secret"])[:_SECRET_BYTES].hex(),
        {mark.encode(): b"%d" % np.int64(ms) for mark, ms in line["erased"].items()},
        [{to_name(id): to_label(label) for id, label in each} for each in labels],
        [list(map(to_name, line["hidden"][kind.plural])) for kind in KINDS],
    )


def _table_line(table: Events) -> dict[str, Any]:
    names = {kind.plural: list(map(bytes.decode, table.names[kind])) for kind in KINDS}
    columns = {column: table.rows[column].tolist() for column in _COLUMNS}
    columns["steps"] = [None if steps == REMOVED else steps for steps in columns["steps"]]
    return names | columns


def _parse_table(line: dict[str, Any], settings: Settings) -> Events:
    line["steps"] = [REMOVED if steps is None else steps for steps in line["steps"]]
    rows = np.rec.fromarrays([np.array(line[column], EVENT[column]) for column in _COLUMNS], EVENT)
    users, items = (list(map(to_name, line[kind.plural])) for kind in KINDS)
    valid = valid_steps(rows["steps"], settings.precision)
    valid &= (rows["user"] < len(users)) & (rows["item"] < len(items))
    valid &= abs(rows["ms"]) <= _FURTHEST_MS
    if not valid.all():
        raise ValueError("a rating is out of range")
    return Events((users, items), np.asarray(rows).view(EVENT))
