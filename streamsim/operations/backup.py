"""The backup file. `docs/operations.md` describes its format."""

import gzip
import json
import zlib
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from streamsim.errors import FormatError, InputError, RetryableError
from streamsim.events.ids import KINDS, to_name
from streamsim.events.table import EVENT, REMOVED, Events
from streamsim.events.times import EARLIEST_MS
from streamsim.operations.replacing import replacing
from streamsim.operations.snapshot import Snapshot
from streamsim.options import to_label
from streamsim.settings import Settings
from streamsim.store import display
from streamsim.store.catalog import Catalog
from streamsim.store.hashes import scan_hash
from streamsim.store.log import order

VERSION = 1

_OPENING = b'{"streamsim_backup": '


class Header(NamedTuple):
    """All but the ratings. Each pair of lists is indexed by kind."""

    settings: Settings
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

    def texts(link: Any, key: bytes) -> dict[str, str]:
        return {field.decode(): value.decode() for field, value in scan_hash(link, key).items()}

    header = {
        "streamsim_backup": VERSION,
        "settings": asdict(definition.settings),
        "secret": definition.secret,
        "erased": {mark: int(ms) for mark, ms in texts(shard.link, shard.keys.erased).items()},
        "labels": {k.plural: texts(catalog.link, catalog.keys.labels[k]) for k in KINDS},
        "hidden": {k.plural: sorted(map(bytes.decode, display.hidden(catalog, k))) for k in KINDS},
    }
    count = 0
    with replacing(path) as draft, gzip.open(draft, "wt", 3, "utf-8") as file:
        print(json.dumps(header), file=file)
        for table in Snapshot(shard, definition.settings.precision).whole_tables():
            line: dict[str, Any] = {
                kind.plural: list(map(bytes.decode, table.names[kind])) for kind in KINDS
            }
            line |= {column: table.rows[column].tolist() for column in EVENT.names or ()}
            count += len(table.rows) - line["steps"].count(REMOVED)
            line["steps"] = [None if steps == REMOVED else steps for steps in line["steps"]]
            print(json.dumps(line), file=file)
        print(json.dumps({"ratings": count}), file=file)
        if catalog.read() != definition:
            raise RetryableError("the space was rebuilt or dropped during the backup; try again")
    return count


def read(path: Path) -> tuple[Header, Iterator[Events]]:
    """The tables are checked as they are read, and the file as a whole after the last."""
    if not _is_backup(path):
        raise InputError(f"{path} is not a streamsim backup; for a file of ratings, use `load`")
    parts = _parts(path)
    return next(parts), parts


def _is_backup(path: Path) -> bool:
    try:
        with gzip.open(path) as file:
            return file.read(len(_OPENING)) == _OPENING
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return False
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}); check the path") from None


def _parts(path: Path) -> Iterator[Any]:
    try:
        with gzip.open(path, "rt", encoding="utf-8") as file:
            lines = map(json.loads, file)
            yield (header := _header(next(lines)))
            count = 0
            for line in lines:
                if "ratings" in line:
                    break
                yield (table := _table(line, header.settings))
                count += int((table.rows["steps"] != REMOVED).sum())
            else:
                raise EOFError("it ends early")
            if line["ratings"] != count or file.read():
                raise ValueError("its count of ratings is wrong")
    except (
        OSError,
        EOFError,
        zlib.error,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
    ) as error:
        raise InputError(
            f"{path} is damaged ({error}); nothing was changed. Use another copy"
        ) from None


def _header(line: dict[str, Any]) -> Header:
    if line["streamsim_backup"] != VERSION:
        raise FormatError(
            f"the backup has version {line['streamsim_backup']}, and this release knows only "
            f"version {VERSION}; upgrade streamsim"
        )
    labels = [line["labels"][kind.plural].items() for kind in KINDS]
    return Header(
        Settings(**line["settings"]),
        bytes.fromhex(line["secret"])[:16].hex(),
        {mark.encode(): b"%d" % np.int64(ms) for mark, ms in line["erased"].items()},
        [{to_name(id): to_label(label) for id, label in each} for each in labels],
        [list(map(to_name, line["hidden"][kind.plural])) for kind in KINDS],
    )


def _table(line: dict[str, Any], settings: Settings) -> Events:
    line["steps"] = [REMOVED if steps is None else steps for steps in line["steps"]]
    rows = np.rec.fromarrays(
        [np.array(line[column], EVENT[column]) for column in EVENT.names or ()], EVENT
    )
    users, items = (list(map(to_name, line[kind.plural])) for kind in KINDS)
    valid = settings.precision.holds(rows["steps"]) | (rows["steps"] == REMOVED)
    valid &= (
        (rows["user"] < len(users))
        & (rows["item"] < len(items))
        & (abs(rows["ms"]) <= -2 * EARLIEST_MS)
    )
    if not valid.all():
        raise ValueError("a rating is out of range")
    return Events((users, items), np.asarray(rows).view(EVENT))
