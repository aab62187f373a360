"""The command that writes files."""

import gzip
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, BinaryIO, cast

from typer import Option

from streamsim.cli.advice import side, warn_if_behind
from streamsim.cli.options import Items, Metric, MinOverlap, Shrinkage
from streamsim.client.space import Space
from streamsim.errors import InputError
from streamsim.events.options import choice
from streamsim.query.neighbors import SHRINKAGE

_BY_SUFFIX = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".parquet": "parquet"}
_NOT_WRITTEN = {".xlsx", ".xls", ".ods", ".tsv", ".zip", ".bz2", ".xz", ".zst"}


def export(
    space: Space,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Default: standard output.")
    ] = None,
    format: Annotated[
        str | None,
        Option(metavar="csv|jsonl|parquet", help="Default: by the output's name, or csv."),
    ] = None,
    json: Annotated[bool, Option("--json", help="The same as --format jsonl.")] = False,
    neighbors: Annotated[
        int | None, Option(metavar="K", help="Write each id's K nearest instead.")
    ] = None,
    items: Items = None,
    metric: Metric = "pearson",
    min_overlap: MinOverlap = 1,
    shrinkage: Shrinkage = SHRINKAGE,
) -> None:
    """Write the current ratings, or the lists of neighbours."""
    from streamsim.files import export
    from streamsim.operations.replacing import replacing

    format = choice("--format", format or _implied_format(output, json), export.FORMATS)
    ratings = space.all_ratings()  # raises at once if there is no such space
    if neighbors is None:
        warn_if_behind(space)
        table = export.ratings(ratings)
    else:
        chosen = side(space, items)
        nearest = partial(
            chosen.neighbors,
            k=neighbors,
            metric=metric,
            min_overlap=min_overlap,
            shrinkage=shrinkage,
        )
        nearest("?")  # a bad option is reported before anything is written
        hidden = set(chosen.hidden())
        table = export.neighbors((id, nearest(id)) for id in chosen.ids() if id not in hidden)
    if output is None or str(output) == "-":
        export.write(table, sys.stdout.buffer, format)
    elif output.suffix.lower() == ".gz":
        with replacing(output) as file, gzip.open(file, "wb", compresslevel=3) as zipped:
            export.write(table, cast(BinaryIO, zipped), format)
    else:
        with replacing(output) as file:
            export.write(table, file, format)


def _implied_format(output: Path | None, json: bool) -> str:
    if json:
        return "jsonl"
    suffix = Path(output.name.lower().removesuffix(".gz")).suffix if output else ""
    if suffix in _NOT_WRITTEN:
        raise InputError(f"export does not write {suffix}; use .csv, .jsonl or .parquet")
    return _BY_SUFFIX.get(suffix, "csv")
