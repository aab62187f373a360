"""Writing ratings or rankings as CSV, JSON Lines or Parquet."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, NamedTuple, TextIO

from streamsim.files.values import escape_id
from streamsim.query.holdings import Holdings
from streamsim.query.neighbors import Neighbor

FORMATS = ("csv", "jsonl", "parquet")

_CACHED_IDS = 100_000

_RATING_COLUMNS = {"user": "VARCHAR", "item": "VARCHAR", "rating": "DOUBLE", "timestamp": "DOUBLE"}


class Export(NamedTuple):
    columns: dict[str, str]
    """Their names and SQL types."""
    rows: Iterable[Sequence[Any]]


def ratings(rows: Iterable[Sequence[Any]]) -> Export:
    return Export(_RATING_COLUMNS, rows)


def of_user(held: Holdings) -> Export:
    """With a column for each of a label, tags and being hidden, if the user has it."""
    traits = {"label": held.label, "tags": "|".join(held.tags), "hidden": held.hidden and "true"}
    traits = {name: trait for name, trait in traits.items() if trait}
    rows = (
        (held.id, item, rating, seconds if seconds % 1 else int(seconds), *traits.values())
        for item, rating, seconds in held.ratings
    )
    return Export(_RATING_COLUMNS | dict.fromkeys(traits, "VARCHAR"), rows)


def neighbors(lists: Iterable[tuple[str, list[Neighbor]]]) -> Export:
    """From each id and its nearest."""
    rows = (
        (id, rank, found.id, found.score, found.value, found.overlap)
        for id, nearest in lists
        for rank, found in enumerate(nearest, 1)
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


def ranking(
    owner: str, ranked: str, lists: Iterable[tuple[str, Sequence[Sequence[Any]]]]
) -> Export:
    """From each id and its list, whose elements start with an id and a score."""
    rows = ((id, rank, *each[:2]) for id, found in lists for rank, each in enumerate(found, 1))
    return Export({owner: "VARCHAR", "rank": "INT", ranked: "VARCHAR", "score": "DOUBLE"}, rows)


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
    writer.writerows(
        [escape(cell) if type(cell) is str else cell for cell in row] for row in export.rows
    )


def _write_parquet(export: Export, out: BinaryIO) -> None:
    from streamsim.files.tables import open_database

    with TemporaryDirectory(prefix="streamsim-") as folder, open_database() as database:
        lines, parquet = Path(folder, "lines"), Path(folder, "parquet")
        with lines.open("wb") as file:
            write(export, file, "jsonl")
        table = database.read_json(str(lines), columns=export.columns, format="newline_delimited")
        table.write_parquet(str(parquet))
        with parquet.open("rb") as file:
            copyfileobj(file, out)
