"""Commands that read files."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamsim.cli.app import command
from streamsim.cli.output import Report, Table, counted, note, progress, size
from streamsim.cli.rankings import By, Method, RankMetric
from streamsim.cli.writes import Wait
from streamsim.errors import InputError
from streamsim.events.table import Events
from streamsim.events.times import WHEN_LOGGED, now_ms, to_ms
from streamsim.io.hints import Hints
from streamsim.options import choice
from streamsim.settings import Requested, Settings
from streamsim.space import Space, connect
from streamsim.trials.throwaway import throwaway_url

if TYPE_CHECKING:  # the readers are imported when used, because they load DuckDB
    from streamsim.io.reading import Ratings

Files = Annotated[
    list[Path], typer.Argument(help="CSV, JSON, Parquet or xlsx. - is standard input.")
]
SkipBad = Annotated[bool, typer.Option("--skip-bad", help="Leave out bad rows, and take the rest.")]


@command()
def load(
    space: Space,
    settings: Requested,
    hints: Hints,
    files: Files,
    timestamp: Annotated[str | None, typer.Option(help="The time of rows that have none.")] = None,
    skip_bad: SkipBad = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say how the files are read.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Load even if it seems not to fit.")
    ] = False,
    wait: Wait = True,
) -> Report:
    """Log files of ratings, and wait until they are visible."""
    from streamsim.io import loading
    from streamsim.io.estimate import estimate

    started = time.monotonic()
    if wait and not dry_run:
        space._waiter.prepare()
    is_new = space._catalog.read() is None and settings.get("decimals") is None
    ratings, chosen = _read(
        files, space.settings, is_new, hints, skip_bad, to_ms(timestamp, now_ms())
    )
    cost = estimate(ratings, chosen)
    if not force:
        loading.require_room(cost, chosen, loading.room_bytes(space, chosen), size)
    readings = ratings.readings
    result = {
        "ratings": ratings.count,
        "missing": sum(reading.missing for reading in readings),
        "bad": sum(reading.bad for reading in readings),
        "decimals": chosen.decimals,
        "files": list(map(asdict, readings)),
    }
    what = f"{counted(ratings.count, 'rating')} into {space.name!r}"
    if dry_run:
        needed = size(cost.bytes_for(chosen.compare))
        return Report(result, *_how(ratings, chosen), f"Would load {what}, taking about {needed}.")
    with progress("Logging", ratings.count) as advance:
        position = loading.log(space, ratings, chosen, advance)
    if wait:
        with progress("Comparing"):
            space.wait(position)
    seconds = time.monotonic() - started
    return Report(
        result | {"position": position, "seconds": seconds},
        *_how(ratings, chosen),
        f"Loaded {what} in {seconds:.1f} s, comparing {chosen.compare}.",
    )


@command()
def estimate(changes: Requested, hints: Hints, files: Files, skip_bad: SkipBad = False) -> Report:
    """What comparing users, or items, would cost. It needs no server."""
    from streamsim.io.estimate import estimate

    ratings, settings = _read_alone(files, changes, hints, skip_bad)
    cost = estimate(ratings, settings)
    rows = [
        (kind, c.pairs, size(c.memory_bytes), c.fan_out)
        for kind, c in [("users", cost.users), ("items", cost.items)]
    ]
    rows.append(
        (
            "both",
            cost.users.pairs + cost.items.pairs,
            size(cost.both_bytes),
            cost.users.fan_out + cost.items.fan_out,
        )
    )
    return Report(
        cost,
        *_how(ratings, settings),
        "",
        Table(["compare", "pairs", "memory", "largest fan-out"], rows),
    )


@command()
def evaluate(
    changes: Requested,
    hints: Hints,
    file: Path,
    test: Annotated[
        Path | None, typer.Option(help="Ratings to test on, instead of holding some out.")
    ] = None,
    holdout: Annotated[float, typer.Option(help="The share of the file's rows to test on.")] = 0.2,
    relevant: Annotated[float | None, typer.Option(help="The lowest rating that is a hit.")] = None,
    by: By = None,
    method: Method = "baseline",
    metric: RankMetric = None,
    skip_bad: SkipBad = False,
) -> Report:
    """Measure predictions and recommendations on a file, in a throwaway space."""
    from streamsim.io import loading
    from streamsim.io.estimate import estimate
    from streamsim.trials import evaluation

    changes["compare"] = changes.get("compare") or (by and choice("by", by, ("users", "items")))
    ratings, settings = _read_alone([file, test] if test else [file], changes, hints, skip_bad)
    events, known = (
        Events.concat(list(ratings.tables(settings.precision))),
        ratings.readings[0].ratings,
    )
    parts = (
        (events.take(slice(known)), events.take(slice(known, None)))
        if test
        else evaluation.split(events, holdout)
    )
    with (
        throwaway_url() as url,
        connect(url, "evaluation", **asdict(settings)) as space,
        progress("Evaluating", 100) as advance,
    ):
        loading.require_room(
            estimate(ratings, settings), settings, loading.room_bytes(space, settings), size
        )
        found = evaluation.evaluate(
            space,
            *parts,
            by=by,
            method=method,
            metric=metric,
            relevant=relevant,
            on_progress=advance,
        )
    rows = [
        (name, *(None if figure is None else round(figure, 4) for figure in scores))
        for name, scores in [("streamsim", found[:4]), ("popularity", found.popularity)]
    ]
    return Report(
        found,
        f"Learnt from {counted(found.train, 'rating')}, predicted {found.test:,}, and ranked for "
        f"{counted(found.users, 'user')}. A hit is a rating of {found.relevant:g} or more.",
        Table(["", "RMSE", "MAE", "nDCG@10", "coverage"], rows),
    )


@command()
def label(
    space: Space,
    hints: Hints,
    file: Path,
    users: Annotated[bool, typer.Option("--users/--items", help="What the ids are.")] = False,
) -> Report:
    """Set display names from a file of ids and names, such as movies.csv."""
    from streamsim.io.reading import read_labels

    chosen = space.users if users else space.items
    labels = read_labels(file, chosen.kind, hints)
    chosen.label(labels)
    return Report({"labelled": len(labels)}, f"Labelled {counted(len(labels), chosen.kind.noun)}.")


def _read(
    files: list[Path],
    settings: Settings,
    choose_decimals: bool,
    hints: Hints,
    skip_bad: bool,
    default_ms: int = WHEN_LOGGED,
) -> "tuple[Ratings, Settings]":
    from streamsim.io import loading

    with progress("Reading") as advance:
        ratings, settings = loading.read(
            files, settings, choose_decimals, hints, default_ms, advance
        )
    if not skip_bad or not ratings.count:
        ratings.require_clean(
            "Nothing was loaded. Correct them, or pass --skip-bad to take the rest."
        )
    for reading in ratings.readings:
        for problem in reading.problems:
            note(f"{reading.file}: skipped {problem}")
    if not ratings.count:
        raise InputError(
            f"every rating is missing, reading {ratings.readings[0].columns}; see --columns"
        )
    return ratings, settings


def _read_alone(
    files: list[Path], changes: Requested, hints: Hints, skip_bad: bool
) -> "tuple[Ratings, Settings]":
    """Read as for a new space."""
    return _read(
        files, Settings().changed(changes), changes.get("decimals") is None, hints, skip_bad
    )


def _how(ratings: "Ratings", settings: Settings) -> list[str]:
    lines: list[str] = []
    for reading in ratings.readings:
        skipped = [
            f"{n:,} {why} skipped"
            for n, why in [(reading.missing, "missing"), (reading.bad, "bad")]
            if n
        ]
        lines += f"{reading.file}: {reading.form}", f"  {reading.columns}"
        lines.append(f"  {', '.join([counted(reading.ratings, 'rating'), *skipped])}")
    if ratings.decimals_needed > settings.decimals:
        lines.append(f"Ratings are rounded to {settings.decimals} decimal places.")
    return lines
