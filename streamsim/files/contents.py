"""What the cells of a column say about its role. Nearly all of it is from the sample."""

import re
from collections.abc import Callable

from streamsim.files.dates import is_date, is_time
from streamsim.files.names import is_index
from streamsim.files.source import Source
from streamsim.files.values import is_number, is_value

_STARS = re.compile(r"(\d|10)([.,]\d+)?")
_YEAR = re.compile(r"(19|20)\d\d(\.0)?")
_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*")
_ACTION = re.compile(
    r"(page|product)?[ _]?(view|click|purchase|buy|like|rate|play|cart|transaction|pv)(e?d)?"
    r"|add(ed)?[ _]?to[ _]?cart|true|false",
    re.IGNORECASE,
)


def filled_columns(source: Source) -> list[int]:
    """Those that hold anything, less an index such as pandas and R write."""
    filled = [at for at in range(source.width) if source.cells(at)]
    return [at for at in filled if not (source.header and is_index(source.header[at]))]


def _mostly(source: Source, at: int, test: Callable[[str], object]) -> bool:
    cells = source.cells(at)
    return sum(map(bool, map(test, cells))) > len(cells) / 2


def holds_dates(source: Source, at: int) -> bool:
    return _mostly(source, at, is_date)


def holds_times(source: Source, at: int) -> bool:
    return _mostly(source, at, is_time)


def holds_numbers(source: Source, at: int) -> bool:
    return any(map(is_number, source.cells(at))) and _mostly(source, at, is_value)


def holds_stars(source: Source, at: int) -> bool:
    return all(map(_STARS.fullmatch, source.cells(at)))


def holds_years(source: Source, at: int) -> bool:
    return all(map(_YEAR.fullmatch, source.cells(at)))


def holds_serials(source: Source, at: int) -> bool:
    """Long whole numbers, all of one length, such as those of orders."""
    cells = source.cells(at)
    is_long = all(cell.isdecimal() and len(cell) == len(cells[0]) >= 4 for cell in cells)
    return is_long and len(set(cells)) > 2


def holds_no_ids(source: Source, at: int) -> bool:
    """Dates, fractions, or words for what someone did."""
    return any(
        _mostly(source, at, test) for test in (is_date, _FRACTION.fullmatch, _ACTION.fullmatch)
    )


def has_one_value(source: Source, at: int) -> bool:
    """In the whole file, which may be sorted by this column."""
    if len(set(source.cells(at))) > 1:
        return False
    seen: set[str] = set()
    for block in source.blocks([at], 0):
        if len(seen := seen | set(map(str, block.columns[0])) - {""}) > 1:
            return False
    return True


def repeats(source: Source, at: int) -> bool:
    return len(set(source.cells(at))) < len(source.cells(at))


def are_one_to_one(source: Source, a: int, b: int) -> bool:
    pairs = {(row[a], row[b]) for row in source.sample}
    return len(pairs) == len(dict(pairs)) == len({second for _, second in pairs})
