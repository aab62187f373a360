"""Reading files of ratings for a command, and saying how they were read.

Commands import this when they run, because it loads DuckDB.
"""

from dataclasses import replace
from pathlib import Path

from streamsim.cli.output import counted, note, progress, size
from streamsim.errors import InputError
from streamsim.events.fitting import exact_decimals
from streamsim.events.ids import KINDS
from streamsim.events.precision import Precision, Rounding
from streamsim.events.settings import Requested, Settings
from streamsim.events.times import WHEN_LOGGED
from streamsim.files.estimate import least_bytes
from streamsim.files.hints import Hints
from streamsim.files.reading import Ratings
from streamsim.format.ratings import MOST_IDS


def read(
    files: list[Path],
    precision: Precision,
    choose_decimals: bool,
    hints: Hints,
    skip_bad: bool,
    default_ms: int = WHEN_LOGGED,
) -> Ratings:
    ratings = Ratings(precision, choose_decimals, default_ms)
    with progress("Reading") as advance:
        ratings.add_files(files, hints, advance)
    if not skip_bad or not ratings.count:
        remedy = "Nothing was loaded. Correct them, or pass --skip-bad to take the rest."
        ratings.require_clean(remedy)
    for reading in ratings.readings:
        for problem in reading.problems:
            note(f"{reading.file}: skipped {problem}")
    if not ratings.count:
        columns = ratings.readings[0].columns
        raise InputError(f"every rating is missing, reading {columns}; see --columns")
    return ratings


def read_for_new_space(
    files: list[Path], changes: Requested, hints: Hints, skip_bad: bool
) -> tuple[Ratings, Settings]:
    """Returns the ratings, with the settings that hold them."""
    settings, named = Settings.new(changes), changes.get("decimals") is not None
    precision = replace(settings.precision, rounding=Rounding.ANY if named else Rounding.SLIGHT)
    ratings = read(files, precision, not named, hints, skip_bad)
    ratings.window_ms = settings.window_ms
    return ratings, replace(settings, decimals=ratings.precision.decimals)


def require_few_ids(ratings: Ratings) -> None:
    for kind in KINDS:
        if (count := len(ratings.totals[kind])) > MOST_IDS:
            raise InputError(
                f"there are {count:,} {kind.plural}, and a space holds {MOST_IDS:,}. "
                "Nothing was loaded. Divide them among several spaces."
            )


def require_room(room: int | None, ratings: Ratings, settings: Settings) -> None:
    if room is not None and (needed := least_bytes(ratings, settings)) > room:
        raise InputError(
            f"the ratings would need about {size(needed)}, and Redis has room for {size(room)}. "
            "Nothing was loaded. Give Redis more memory, or pass --force to try anyway."
        )


def how_read(ratings: Ratings, settings: Settings) -> list[str]:
    lines = []
    for reading in ratings.readings:
        counts = counted(reading.ratings, "rating")
        if reading.missing:
            counts += f", {reading.missing:,} missing skipped"
        if reading.bad:
            counts += f", {reading.bad:,} bad skipped"
        lines += [f"{reading.file}: {reading.form}", f"  {reading.columns}", f"  {counts}"]
    if exact_decimals(ratings.values) > settings.decimals:
        lines.append(f"Ratings are rounded to {settings.decimals} decimal places.")
    return lines
