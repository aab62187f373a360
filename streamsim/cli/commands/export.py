"""The command that writes files."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from streamsim.cli.advice import side, warn_if_behind
from streamsim.cli.options import Items, Metric, MinOverlap, Shrinkage
from streamsim.options import choice
from streamsim.query.neighbors import SHRINKAGE
from streamsim.space import Space

_BY_SUFFIX = {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl", ".parquet": "parquet"}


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
    from streamsim.io import export
    from streamsim.operations.replacing import replacing

    format = choice("--format", format or _implied_format(output, json), export.FORMATS)
    if neighbors is None:
        warn_if_behind(space)
        table = export.ratings(space.catalog)
    else:
        options = {"metric": metric, "min_overlap": min_overlap, "shrinkage": shrinkage}
        table = export.neighbors(space.catalog, side(space, items), neighbors, **options)
    if output is None or str(output) == "-":
        export.write(table, sys.stdout.buffer, format)
    else:
        with replacing(output) as draft, draft.open("wb") as file:
            export.write(table, file, format)


def _implied_format(output: Path | None, json: bool) -> str:
    if json:
        return "jsonl"
    return _BY_SUFFIX.get(output.suffix.lower(), "csv") if output else "csv"
