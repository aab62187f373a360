"""Reading files of ratings for a command, and saying how they were read.

Commands import this when they run, because it takes a while to load.
"""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from streamsim.cli.output import counted, note, progress, size
from streamsim.errors import InputError
from streamsim.events.fitting import exact_decimals
from streamsim.events.ids import KINDS
from streamsim.events.precision import Rounding
from streamsim.events.settings import Requested, Settings
from streamsim.events.times import WHEN_LOGGED
from streamsim.files.estimate import least_bytes
from streamsim.files.hints import Hints
from streamsim.files.ratings import Ratings
from streamsim.files.reading import Reader, Target
from streamsim.format.ratings import MOST_IDS


def read(
    files: list[Path], target: Target, hints: Hints, skip_bad: bool, default_ms: int = WHEN_LOGGED
) -> Reader:
    reader = Reader(target, hints, default_ms)
    with progress("Reading") as advance:
        reader.add_files(files, advance)
    if not skip_bad or not reader.ratings.count:
        remedy = "Nothing was loaded. Correct them, or pass --skip-bad to take the rest."
        reader.require_clean(remedy)
    if not reader.ratings.count:
        columns = reader.readings[0].columns
        raise InputError(f"every rating is missing, reading {columns}; see --columns")
    reader.finish()
    for reading in reader.readings:
        for problem in reading.problems:
            note(f"{reading.file}: skipped {problem}")
    return reader


def read_for_new_space(
    files: list[Path], changes: Requested, hints: Hints, skip_bad: bool
) -> tuple[Reader, Settings]:
    """Returns what was read, with the settings that hold it."""
    settings, named = Settings.new(changes), changes.get("decimals") is not None
    precision = replace(settings.precision, rounding=Rounding.ANY if named else Rounding.SLIGHT)
    target = Target(precision, not named, changes.get("repeats") is not None)
    reader = read(files, target, hints, skip_bad)
    reader.ratings.window_ms = settings.window_ms
    return reader, replace(settings, decimals=reader.ratings.precision.decimals)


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


def how_read(reader: Reader, settings: Settings) -> list[str]:
    lines, repeats = [], "added" if settings.adds else "replaced"
    for reading in reader.readings:
        others = {
            f"{counted(reading.repeats, 'repeat')} {repeats}": reading.repeats,
            f"{reading.missing:,} missing skipped": reading.missing,
            f"{reading.bad:,} bad skipped": reading.bad,
        }
        counts = ", ".join([counted(reading.ratings, "rating"), *filter(others.get, others)])
        if reading.rows > reading.ratings:
            unit = "cell" if reading.columns.startswith("a matrix") else "row"
            counts = f"{counted(reading.rows, unit)} read: {counts}"
        lines += [f"{reading.file}: {reading.form}", f"  {reading.columns}", f"  {counts}"]
    if across := reader.repeats - sum(reading.repeats for reading in reader.readings):
        lines.append(f"Between the files: {counted(across, 'repeat')} {repeats}.")
    if exact_decimals(reader.values) > settings.decimals:
        lines.append(f"Ratings are rounded to {settings.decimals} decimal places.")
    return lines


def case_twins(ratings: Ratings) -> dict[str, list[list[str]]]:
    """For each kind, the groups of ids that differ only in letter case."""
    found: dict[str, list[list[str]]] = {}
    for kind in KINDS:
        names, groups = ratings.names(kind), defaultdict(list)
        text = b"".join(names).decode()
        for id in map(bytes.decode, names if text.lower() != text != text.upper() else ()):
            groups[id.lower()].append(id)
        found[kind.plural] = [ids for ids in groups.values() if len(ids) > 1]
    return found
