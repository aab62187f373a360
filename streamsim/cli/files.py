"""Reading files of ratings for a command, and saying how they were read.

Commands import this when they run, because it loads DuckDB.
"""

from pathlib import Path

from streamsim.cli.output import counted, note, progress
from streamsim.errors import InputError
from streamsim.events.times import WHEN_LOGGED
from streamsim.io import loading
from streamsim.io.hints import Hints
from streamsim.io.reading import Ratings
from streamsim.settings import Requested, Settings


def read(
    files: list[Path],
    settings: Settings,
    choose_decimals: bool,
    hints: Hints,
    skip_bad: bool,
    default_ms: int = WHEN_LOGGED,
) -> tuple[Ratings, Settings]:
    """Returns the ratings, with the settings that hold them."""
    with progress("Reading") as advance:
        ratings, settings = loading.read(
            files, settings, choose_decimals, hints, default_ms, advance
        )
    if not skip_bad or not ratings.count:
        remedy = "Nothing was loaded. Correct them, or pass --skip-bad to take the rest."
        ratings.require_clean(remedy)
    for reading in ratings.readings:
        for problem in reading.problems:
            note(f"{reading.file}: skipped {problem}")
    if not ratings.count:
        columns = ratings.readings[0].columns
        raise InputError(f"every rating is missing, reading {columns}; see --columns")
    return ratings, settings


def read_for_new_space(
    files: list[Path], changes: Requested, hints: Hints, skip_bad: bool
) -> tuple[Ratings, Settings]:
    choose_decimals = changes.get("decimals") is None
    return read(files, Settings().changed(changes), choose_decimals, hints, skip_bad)


def how_read(ratings: Ratings, settings: Settings) -> list[str]:
    lines = []
    for reading in ratings.readings:
        counts = counted(reading.ratings, "rating")
        if reading.missing:
            counts += f", {reading.missing:,} missing skipped"
        if reading.bad:
            counts += f", {reading.bad:,} bad skipped"
        lines += [f"{reading.file}: {reading.form}", f"  {reading.columns}", f"  {counts}"]
    if ratings.decimals_needed > settings.decimals:
        lines.append(f"Ratings are rounded to {settings.decimals} decimal places.")
    return lines
