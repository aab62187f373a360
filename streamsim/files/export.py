"""Writing ratings or neighbour lists as CSV, JSON Lines or Parquet."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, NamedTuple, TextIO

from streamsim.client.side import Side
from streamsim.events.table import REMOVED
from streamsim.events.times import plain_ms
from streamsim.files.values import escape_id
from streamsim.operations.copying import one_history
from streamsim.operations.snapshot import Snapshot
from streamsim.store.catalog import Catalog

FORMATS = ("csv", "jsonl", "parquet")

_CACHED_IDS = 100_000


class Export(NamedTuple):
    columns: dict[str, str]
    """Their names and SQL types."""
    rows: Iterable[Sequence[Any]]


def ratings(catalog: Catalog) -> Export:
    """The current ratings, in order of user and item. Times are Unix seconds."""
    definition = catalog.existing()
    precision = definition.settings.precision

    def rows() -> Iterator[Sequence[Any]]:
        with one_history(catalog, definition):
            for table in Snapshot(catalog.shards(definition)[0], precision).whole_tables():
                found = table.rows.compress(table.rows["steps"] != REMOVED)
                users, items = (list(map(bytes.decode, names)) for names in table.names)
                yield from zip(
                    map(users.__getitem__, found["user"].tolist()),
                    map(items.__getitem__, found["item"].tolist()),
                    precision.to_rating(found["steps"]).tolist(),
                    (
                        ms / 1000 if ms % 1000 else ms // 1000
                        for ms in plain_ms(found["ms"]).tolist()
                    ),
                    strict=True,
                )

    columns = {"user": "VARCHAR", "item": "VARCHAR", "rating": "DOUBLE", "timestamp": "DOUBLE"}
    return Export(columns, rows())


def neighbors(catalog: Catalog, side: Side, k: int, **options: Any) -> Export:
    """The k nearest of each id that is not hidden."""
    definition = catalog.existing()
    names = Snapshot(catalog.shards(definition)[0], definition.settings.precision).names[side.kind]
    ids = sorted({name.decode() for name in names if name}.difference(side.hidden()))
    side.neighbors("?", k, **options)  # a bad option is reported before anything is written
    rows = (
        (id, rank, found.id, found.score, found.value, found.overlap)
        for id in ids
        for rank, found in enumerate(side.neighbors(id, k, **options), 1)
    )
    columns = {
        "id": "VARCHAR",
        "rank": "INT",
        "neighbor": "VARCHAR",
        "score": "DOUBLE",
        "value": "DOUBLE",
        "overlap": "BIGINT",
    }
    return Export(columns, rows)


def write(export: Export, out: BinaryIO, format: str) -> None:
    if format == "parquet":
        _write_parquet(export, out)
        return
    text = io.TextIOWrapper(out, "utf-8", newline="")
    write_text = _write_json_lines if format == "jsonl" else _write_csv
    try:
        write_text(export, text)
    finally:
        text.detach()  # or it would close `out`


def _write_json_lines(export: Export, out: TextIO) -> None:
    records = (dict(zip(export.columns, row, strict=True)) for row in export.rows)
    out.writelines(f"{json.dumps(record)}\n" for record in records)


def _write_csv(export: Export, out: TextIO) -> None:
    escape = lru_cache(maxsize=_CACHED_IDS)(escape_id)
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(export.columns)
    for row in export.rows:
        writer.writerow([escape(cell) if type(cell) is str else cell for cell in row])


def _write_parquet(export: Export, out: BinaryIO) -> None:
    from streamsim.files.source import literal, open_database

    with TemporaryDirectory(prefix="streamsim-") as folder, open_database(folder) as database:
        lines, parquet = Path(folder, "lines"), Path(folder, "parquet")
        with lines.open("wb") as file:
            write(export, file, "jsonl")
        source = f"read_ndjson({literal(lines)}, columns = {export.columns})"
        database.execute(f"COPY (FROM {source}) TO {literal(parquet)} (FORMAT parquet)")
        with parquet.open("rb") as file:
            copyfileobj(file, out)
