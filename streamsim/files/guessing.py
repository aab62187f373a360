"""Guessing the roles of a list's columns: by their names, and then by their order."""

import re
from collections.abc import Iterable

from streamsim.errors import InputError, quote
from streamsim.files.asked import HOW_TO_ASK
from streamsim.files.names import (
    ROLES,
    cannot_be_rating,
    is_numbering,
    is_surely_rating,
    is_usual,
    normal,
    rank,
    role_of,
)
from streamsim.files.sample import cells_of, filled_columns, first_row, holds_numbers, holds_times
from streamsim.files.source import Source

_MAIN_ROLES = ("user", "item", "rating")
_USUAL_TIME_COLUMN = ROLES.index("timestamp")
_CANDIDATES_SHOWN = 5

_FRACTIONS = {"0", "5", "25", "75"}
_STARS = re.compile(r"(\d|10)([.,]\d+)?")
_YEAR = re.compile(r"(19|20)\d\d")
# In fewer rows than these, such a pattern may be chance.
_ROWS_TO_TELL_STARS = 20
_ROWS_TO_TELL_INDEX = 5
_ROWS_TO_TELL_CATALOGUE = 20


def by_names(source: Source, roles: Iterable[str]) -> dict[str, int]:
    """Each role in turn takes the column whose name suits it best, if any does."""
    free = dict(enumerate(source.header or ()))
    found = {}
    for role in roles:
        ranks = _candidates(source, role, free)
        if not ranks:
            continue
        best, *tied = (at for at in ranks if ranks[at] == min(ranks.values()))
        if tied and role in _MAIN_ROLES:
            raise InputError(
                f"two columns could be the {role}, in {first_row(source)}; {HOW_TO_ASK}"
            )
        found[role] = best
        del free[best]
    return found


def _candidates(source: Source, role: str, names: dict[int, str]) -> dict[int, int]:
    """The rank of each column that suits a role both by its name and by what it holds."""
    ranks = {at: place for at, name in names.items() if (place := rank(role, name)) is not None}
    suited = list(ranks)
    if role == "rating":
        suited = [at for at in suited if is_surely_rating(names[at]) or holds_numbers(source, at)]
        suited = [at for at in suited if not holds_times(source, at)]
    elif role == "timestamp":  # a name that is only like a time's needs times below it
        timed = [at for at in suited if holds_times(source, at)]
        suited = timed or [at for at in suited if is_usual(role, names[at])]
    return {at: ranks[at] for at in suited}


def by_position(source: Source, header: list[str], named: dict[str, int]) -> dict[str, int]:
    """Fill in what has no known name, if the columns that are left leave no doubt."""
    found = dict(named)
    left = [at for at in filled_columns(source) if at not in found.values()]
    if len(left) + len(found) <= len(ROLES):
        if _has_spare(left, found):  # then a column called `id` only numbers the rows
            left = [at for at in left if normal(header[at]) != "id"]
        for role in "user", "item":
            if role not in found and left:
                found[role] = left.pop(0)
    times, others = _times_and_others(source, left)
    only_rating_and_time_left = len(left) <= 2
    if times and only_rating_and_time_left and not cannot_be_rating(header[times[0]]):
        found.setdefault("timestamp", times[0])
    if "rating" not in found and (rating := _unnamed_rating(source, header, others)) is not None:
        found["rating"] = rating
    if "rating" not in found and _is_catalogue(source, header, named, found):
        raise InputError(
            f"with {first_row(source)}, it seems to describe users or items, not to rate them. "
            "Use `streamsim label` for display names, or else --columns user=NAME,item=NAME"
        )
    return found


def _is_catalogue(
    source: Source, header: list[str], named: dict[str, int], found: dict[str, int]
) -> bool:
    """Whether the column taken for one kind's ids describes the other kind, as a title does."""
    for known, guessed in ("item", "user"), ("user", "item"):
        if known in named and guessed in found and guessed not in named:
            ids = cells_of(source, named[known])
            once_each = len(set(ids)) == len(ids) >= _ROWS_TO_TELL_CATALOGUE
            return once_each or role_of(header[found[guessed]]) == known
    return False


def _has_spare(left: list[int], found: dict[str, int]) -> bool:
    """Whether the roles still to be filled can do without one of the columns that are left."""
    unfilled = sum(role not in found for role in _MAIN_ROLES)
    return len(left) > unfilled or ("rating" in found and len(left) > 1)


def _times_and_others(source: Source, columns: list[int]) -> tuple[list[int], list[int]]:
    times = [at for at in columns if holds_times(source, at)]
    return times, [at for at in columns if at not in times]


def _unnamed_rating(source: Source, header: list[str], left: list[int]) -> int | None:
    numeric = [at for at in left if holds_numbers(source, at) and not cannot_be_rating(header[at])]
    if numeric and len(left) > 1:
        names = " or ".join(quote(header[at]) for at in numeric[:_CANDIDATES_SHOWN])
        raise InputError(
            f"no column has a rating's usual name, but {names} could be one; say which with "
            "--columns rating=NAME, or count each row as 1 with --columns rating="
        )
    return numeric[0] if numeric else None


def without_header(source: Source) -> dict[str, int]:
    """User, item, rating and time. The last two may be left out, or change places."""
    if len(source.columns) < 2:
        return {}
    found = {"user": 0, "item": 1}
    left = [at for at in filled_columns(source) if at not in found.values()]
    times, others = _times_and_others(source, left)
    if times:
        found["timestamp"] = times[0]
    unfilled = [role for role in ROLES if role not in found]
    # With a time in its usual place, the order is plain and further columns can be ignored.
    if len(others) > len(unfilled) and found.get("timestamp") != _USUAL_TIME_COLUMN:
        raise InputError(
            f"it has no header, and more columns than user, item, rating and time; {HOW_TO_ASK}"
        )
    found.update(zip(unfilled, others, strict=False))
    if "timestamp" in found and not times:
        _check_doubtful_time(source, found["rating"], found["timestamp"])
    return found


def _check_doubtful_time(source: Source, rating: int, time: int) -> None:
    """A fourth column that holds no dates may count ticks, or the order may be another."""
    ticks, users = set(cells_of(source, time)), [row[0] for row in source.sample]
    if source.separator == "," and "5" in ticks and ticks <= _FRACTIONS:
        raise InputError(
            "its ratings seem to have a decimal comma, which is its separator too; write 4.5"
        )
    are_stars = len(users) >= _ROWS_TO_TELL_STARS and all(map(_STARS.fullmatch, ticks))
    are_years = all(map(_YEAR.fullmatch, ticks))
    has_index = len(users) >= _ROWS_TO_TELL_INDEX and is_numbering(users)
    if are_stars or are_years or has_index or not holds_numbers(source, rating):
        raise InputError(
            f"it has no header, and {first_row(source)} seems not to be "
            f"user, item, rating and time; {HOW_TO_ASK}"
        )
