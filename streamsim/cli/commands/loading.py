"""Commands that set a space up and fill it from files."""

import time
from dataclasses import asdict, replace
from datetime import datetime, timedelta
from operator import add
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from streamsim.cli.advice import warn_if_behind
from streamsim.cli.options import SkipBad, Wait
from streamsim.cli.output import Report, Table, counted, describe, note, progress, size
from streamsim.client.space import Space
from streamsim.errors import quote
from streamsim.events.settings import Requested
from streamsim.events.times import EARLIEST_MS, now_ms, to_ms
from streamsim.files.hints import Hints

Files = Annotated[
    list[Path], Argument(metavar="FILE...", help="CSV, JSON, Parquet or xlsx. - is standard input.")
]


def create(space: Space, settings: Requested) -> Report:
    """Fix a space's settings."""
    space.create()
    return describe(space)


def load(
    space: Space,
    settings: Requested,
    hints: Hints,
    files: Files,
    timestamp: Annotated[str | None, Option(help="The time of rows that have none.")] = None,
    skip_bad: SkipBad = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say how the files are read.")] = False,
    force: Annotated[bool, Option("--force", help="Load even if it seems not to fit.")] = False,
    again: Annotated[
        bool, Option("--again", help="Also apply files that were loaded within the last day.")
    ] = False,
    wait: Wait = True,
) -> Report:
    """Log files of ratings, and wait until they are visible."""
    from streamsim.cli.files import case_twins, how_read, read, require_few_ids, require_room
    from streamsim.files.estimate import memory_bytes

    started, loader = time.monotonic(), space.loader()
    reader = read(files, loader.target(), hints, skip_bad, to_ms(timestamp, now_ms()))
    ratings, readings = reader.ratings, reader.readings
    chosen = replace(space.settings, decimals=ratings.precision.decimals)
    ratings.window_ms = chosen.window_ms
    require_few_ids(ratings)
    if not force:
        require_room(loader.room_bytes(chosen), ratings, chosen)

    if erased := loader.count_erased(ratings):
        note(f"note: rows from before an erasure are left out, for {counted(erased, 'id')}")

    twins, distinct = case_twins(ratings), ratings.count - reader.repeats
    result = {
        "rows": sum(reading.rows for reading in readings),
        "ratings": distinct,
        "repeats": reader.repeats,
        "missing": sum(reading.missing for reading in readings),
        "bad": sum(reading.bad for reading in readings),
        "decimals": chosen.decimals,
        "differ_only_in_case": {plural: sum(map(len, ids)) for plural, ids in twins.items()},
        "files": list(map(asdict, readings)),
    }
    how = how_read(reader, chosen)
    for plural, groups in twins.items():
        if groups:
            how.append(
                f"{sum(map(len, groups)):,} {plural} differ only in letter case, such as "
                f"{' and '.join(map(quote, groups[0][:2]))}. They are kept apart."
            )

    def what(count: int) -> str:
        return f"{counted(count, 'rating')} into {space.name!r}"

    if dry_run:
        needed = size(memory_bytes(ratings, chosen, loader.foresee(ratings, chosen)))
        return Report(result, *how, f"Would load {what(distinct)}, taking about {needed}.")

    with loader.announcing(ratings, chosen):
        before = loader.count_duplicates()
        with progress("Logging", ratings.count) as advance:
            position = loader.log(ratings, chosen, advance, again=again)
        if wait:
            with progress("Comparing"):
                space.wait(position)
    skipped = min(ratings.count, loader.count_duplicates() - before)
    seconds = time.monotonic() - started
    done = f"{'Loaded' if wait else 'Logged'} {what(min(distinct, ratings.count - skipped))}"
    said = [f"{done} in {seconds:.1f} s, comparing {chosen.compare}."]
    if skipped:
        said.append(f"Skipped {skipped:,} that were loaded before; pass --again to apply them.")
    if wait and (info := space.info())["cutoff"] is None and info["ratings"] != distinct:
        said.append(f"The space now has {counted(info['ratings'], 'rating')}.")
    elif wait and info["cutoff"] is not None:
        cutoff = datetime(1970, 1, 1) + timedelta(seconds=max(info["cutoff"], EARLIEST_MS / 1000))
        said.append(
            f"The space keeps {counted(info['ratings'], 'rating')}. Rows from before its cutoff, "
            f"{cutoff:%Y-%m-%d %H:%M:%S} UTC, do not count, and only a new space takes them."
        )
    result |= {"duplicates": skipped, "position": position, "seconds": seconds}
    return Report(result, *how, *said)


def estimate(changes: Requested, hints: Hints, files: Files, skip_bad: SkipBad = False) -> Report:
    """What comparing users, or items, would cost. It needs no server."""
    from streamsim.cli.files import how_read, read_for_new_space
    from streamsim.files.estimate import Cost, estimate

    reader, settings = read_for_new_space(files, changes, hints, skip_bad)
    cost = estimate(reader.ratings, settings)
    users, items = cost.users, cost.items
    both = Cost(*map(add, users, items))._replace(
        memory_bytes=cost.both_bytes, least_bytes=cost.both_least_bytes
    )
    rows = [
        (name, each.pairs, each.wide, size(each.memory_bytes), size(each.least_bytes), each.fan_out)
        for name, each in {"users": users, "items": items, "both": both}.items()
    ]
    table = Table(["compare", "pairs", "wide", "memory", "least memory", "largest fan-out"], rows)
    return Report(cost, *how_read(reader, settings), "", table)


def label(
    space: Space,
    hints: Hints,
    file: Path,
    users: Annotated[bool, Option("--users/--items", help="What the ids are.")] = False,
    tags: Annotated[
        str | None, Option(metavar="COLUMN", help="Also take tags, such as Comedy|Drama, from it.")
    ] = None,
) -> Report:
    """Set display names, and tags, from a file of ids such as movies.csv."""
    from streamsim.files.labels import read_labels

    chosen = space.users if users else space.items
    labels, tagged = read_labels(file, chosen.kind, hints, tags)
    warn_if_behind(space)
    if tagged:
        chosen.tag(tagged)
    chosen.label(labels)
    said = [f"Labelled {counted(len(labels), chosen.kind.noun)}."]
    with_tags = sum(map(bool, tagged.values()))
    if tags:
        said.append(f"Tagged {with_tags:,}.")
    return Report({"labelled": len(labels), "tagged": with_tags}, *said)
