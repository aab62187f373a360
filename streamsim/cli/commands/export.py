"""The command that writes files."""

import gzip
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, BinaryIO, cast

from typer import Option

from streamsim.cli.advice import side, warn_if_behind
from streamsim.cli.options import Items, MinOverlap, NeighborMetric, Shrinkage, Tags, WithoutTags
from streamsim.cli.output import note
from streamsim.client.side import Side
from streamsim.client.space import Space
from streamsim.errors import InputError
from streamsim.events.options import choice
from streamsim.query.holdings import Holdings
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
    recommendations: Annotated[
        int | None, Option(metavar="K", help="Write each user's K recommendations instead.")
    ] = None,
    related: Annotated[
        int | None, Option(metavar="K", help="Write each item's K related ones instead.")
    ] = None,
    user: Annotated[
        str | None, Option(metavar="ID", help="Write only what is held about this user.")
    ] = None,
    tags: Tags = None,
    without_tags: WithoutTags = None,
    items: Items = None,
    metric: NeighborMetric = None,
    min_overlap: MinOverlap = 1,
    shrinkage: Shrinkage = SHRINKAGE,
) -> None:
    """Write the current ratings, one user's data, or everyone's lists."""
    from streamsim.files import export
    from streamsim.operations.replacing import replacing

    format = choice("--format", format or _implied_format(output, json), export.FORMATS)
    ratings = space.all_ratings()  # raises at once if there is no such space
    if sum(k is not None for k in (neighbors, recommendations, related, user)) > 1:
        raise InputError("give only one of --neighbors, --recommendations, --related and --user")
    filters: dict[str, Any] = {"tags": tags, "without_tags": without_tags}
    if recommendations is not None:
        warn_if_behind(space)
        lists = space.all_recommendations(recommendations, tags, without_tags)
        table = export.ranking("user", "item", lists)
    elif related is not None:
        chosen = side(space, items is not False)
        lists_of = _for_each(chosen, partial(chosen.related, k=related, **filters))
        table = export.ranking("id", "related", lists_of)
    elif neighbors is None:
        if tags or without_tags:
            raise InputError("tags filter lists; add --neighbors, --recommendations or --related")
        warn_if_behind(space)
        table = export.ratings(ratings) if user is None else export.of_user(_held(space, user))
    else:
        chosen = side(space, items)
        nearest = partial(
            chosen.neighbors,
            k=neighbors,
            metric=metric,
            min_overlap=min_overlap,
            shrinkage=shrinkage,
            **filters,
        )
        table = export.neighbors(_for_each(chosen, nearest))
    if output is None or str(output) == "-":
        export.write(table, sys.stdout.buffer, format)
    elif output.suffix.lower() == ".gz":
        with replacing(output) as file, gzip.open(file, "wb", compresslevel=3) as zipped:
            export.write(table, cast(BinaryIO, zipped), format)
    else:
        with replacing(output) as file:
            export.write(table, file, format)


def _held(space: Space, user: str) -> Holdings:
    """What is no rating goes to standard error, so that the output can be loaded."""
    held = space.users.export(user)
    if not held.ratings:
        note(f"note: the user {user!r} has no ratings")
    for removal in held.removals:
        note(f"also held: the removal of {removal.id!r} at {removal.timestamp:.15g}")
    for rejection in held.rejected:
        note(f"also held: the rejected event {rejection.fields}")
    if not held.ratings and (held.label or held.tags or held.hidden):
        note(f"also held: label {held.label!r}, tags {held.tags}, hidden {held.hidden}")
    return held


def _for_each(chosen: Side, rank: Callable[[str], list[Any]]) -> Iterator[tuple[str, list[Any]]]:
    rank("?")  # a bad option is reported before anything is written
    hidden = set(chosen.hidden())
    return ((id, rank(id)) for id in chosen.ids() if id not in hidden)


def _implied_format(output: Path | None, json: bool) -> str:
    if json:
        return "jsonl"
    suffix = Path(output.name.lower().removesuffix(".gz")).suffix if output else ""
    if suffix in _NOT_WRITTEN:
        raise InputError(f"export does not write {suffix}; use .csv, .jsonl or .parquet")
    return _BY_SUFFIX.get(suffix, "csv")
