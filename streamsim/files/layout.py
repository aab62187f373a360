"""Which column of a table is which.

What the user asked for comes first, then the columns' names, and then their order. A column is
taken only if something speaks for it, and nothing against it. Otherwise the user is asked.
"""

from collections.abc import Iterable
from typing import NamedTuple, NoReturn

from streamsim.errors import quote
from streamsim.files import contents, hints, names
from streamsim.files.asked import as_asked
from streamsim.files.hints import DoubtError, Hints, Remedy
from streamsim.files.matrices import is_matrix
from streamsim.files.names import ROLES
from streamsim.files.source import Source

_IDS = ("user", "item")
_FRACTIONS = {"0", "5", "25", "75"}
# In fewer rows than these, a pattern may be chance.
_FEW_ROWS, _MANY_ROWS = 4, 20


class Layout(NamedTuple):
    columns: dict[str, int]
    """By role. A matrix has only the role of its first column."""
    matrix: bool = False

    def rating_name(self, source: Source) -> str | None:
        """`None` if each row counts as 1."""
        if "rating" in self.columns:
            return source.name(self.columns["rating"])
        return "" if self.matrix else None

    def describe(self, source: Source) -> str:
        if self.matrix:
            rows, columns = _IDS if "user" in self.columns else reversed(_IDS)
            return f"a matrix with a row for each {rows} and a column for each {columns}"
        named = ", ".join(f"{role} = {source.title(at)}" for role, at in self.columns.items())
        return named + ("" if "rating" in self.columns else ", and each row counts as 1")


def find_layout(source: Source, given: Hints) -> Layout:
    if given.columns == "matrix" and source.header:
        return Layout({"user": 0}, matrix=True)
    asked = as_asked(source, given.columns)
    found = {role: at for role, at in asked.items() if at is not None}
    found |= by_names(source, [role for role in ROLES if role not in asked], found.values())
    if given.user is not None:
        if "user" in found:
            raise DoubtError(f"it has its users in {source.title(found['user'])}", hints.DROP_USER)
        asked["user"] = None
    if not asked and is_matrix(source, found):
        return Layout({"item" if found.get("item") == 0 else "user": 0}, matrix=True)
    guess = _Guess(source, found, [role for role in ROLES if role not in asked | found])
    guess.ids()
    guess.time()
    if not asked.keys() >= set(_IDS) or given.user is not None:
        guess.rating()
    needed = {"item"} if given.user is not None else set(_IDS)
    if not found.keys() >= needed or len(set(found.values())) < len(found):
        _ask(source, "cannot tell which columns are the user and the item", hints.NAME_COLUMNS)
    return Layout({role: found[role] for role in ROLES if role in found})


def by_names(source: Source, roles: Iterable[str], taken: Iterable[int] = ()) -> dict[str, int]:
    """Each role in turn takes the column whose name suits it best, and whose cells allow it."""
    free = dict(enumerate(source.header or ()))
    for at in taken:
        free.pop(at, None)
    found = {}
    for role in roles:
        ranks = {at: r for at, name in free.items() if (r := names.rank(role, name)) is not None}
        suited = sorted(_allowed(source, role, list(ranks)), key=ranks.__getitem__)
        if role in ROLES[:3] and len(suited) > 1 and ranks[suited[0]] == ranks[suited[1]]:
            both = " or ".join(map(source.title, suited[:2]))
            _ask(source, f"{both} could be the {role}", hints.NAME_COLUMNS)
        if suited:
            found[role] = suited[0]
            del free[suited[0]]
    return found


def _allowed(source: Source, role: str, columns: list[int]) -> list[int]:
    """Of the columns whose names suit a role. The surest names are believed in most cases."""
    sure = [at for at in columns if names.is_sure(role, source.name(at))]
    if role == "rating":
        numeric = [at for at in columns if at in sure or contents.holds_numbers(source, at)]
        return [at for at in numeric if not contents.holds_times(source, at)]
    if role == "timestamp":
        return [at for at in columns if contents.holds_times(source, at)] or sure
    if role in _IDS:
        columns = [at for at in columns if at in sure or not contents.holds_no_ids(source, at)]
    if role == "item" and len(source.sample) >= _FEW_ROWS and columns != sure[:1]:
        return [at for at in columns if not contents.has_one_value(source, at)] or sure
    return columns


def _ask(source: Source, doubt: str, remedy: Remedy) -> NoReturn:
    raise DoubtError(doubt + source.preview(), remedy)


class _Guess:
    """Adds to `found` the `unfilled` roles, from the columns that are left."""

    def __init__(self, source: Source, found: dict[str, int], unfilled: list[str]) -> None:
        self._source, self._found, self._unfilled = source, found, unfilled
        self._filled = contents.filled_columns(source)

    def _left(self) -> list[int]:
        return [at for at in self._filled if at not in self._found.values()]

    def ids(self) -> None:
        """The user comes before the item, and both before any other column but a time."""
        source, roles, left = self._source, [r for r in _IDS if r in self._unfilled], self._left()
        if source.header:
            left = [at for at in left if not contents.holds_dates(source, at)]
            if len(left) > len(roles):  # then a column called `id` only numbers the rows
                left = [at for at in left if names.normal(source.name(at)) != "id"]
        is_narrow = not source.header or len(self._left()) + len(self._found) <= len(ROLES)
        for role in roles:
            if not left or not is_narrow or not self._may_be(role, left[0]):
                remedy = (
                    hints.NAME_USER if "user" in roles and source.header else hints.NAME_COLUMNS
                )
                _ask(source, f"cannot tell which column is the {role}", remedy)
            self._found[role] = left.pop(0)
        if roles and source.header and "user" in self._found and self._is_catalogue(roles):
            _ask(source, "it seems to list users or items, each once", hints.NAME_USER)

    def _may_be(self, role: str, at: int) -> bool:
        source, rows = self._source, len(self._source.sample)
        if contents.holds_no_ids(source, at) or names.cannot_be_id(role, source.name(at)):
            return False
        # Long ids, such as ISBNs, look like Unix times. A real time or stars beside them settle it.
        others = [other for other in self._filled if other != at]
        is_settled = len(others) == 1 or any(
            contents.holds_times(source, other)
            or (other > 1 and contents.holds_stars(source, other))
            for other in others
        )
        if rows >= _FEW_ROWS and contents.holds_times(source, at) and not is_settled:
            return False
        is_telling = rows >= (2 if source.header else _FEW_ROWS)
        if role == "item" and is_telling and contents.has_one_value(source, at):
            return False
        return not (source.header and contents.holds_years(source, at))

    def _is_catalogue(self, guessed: list[str]) -> bool:
        """Whether a column taken for ids only describes the other kind, as a title does."""
        source, found = self._source, self._found
        if len(guessed) == 2:
            is_bare = len(self._filled) == 2 and len(source.sample) < _MANY_ROWS
            return not is_bare and contents.are_one_to_one(source, found["user"], found["item"])
        own, (other,) = found[guessed[0]], set(_IDS) - set(guessed)
        if names.role_of(source.name(own)) == other:
            return True
        is_once_each = len(source.sample) >= _MANY_ROWS and not contents.repeats(
            source, found[other]
        )
        is_varied = len(set(source.cells(own))) > len(source.sample) / 2
        return is_once_each and (
            is_varied or "rating" not in found or found["user"] > found["item"]
        )

    def time(self) -> None:
        source = self._source
        times = [at for at in self._left() if contents.holds_times(source, at)]
        times = [at for at in times if not names.cannot_be_time(source.name(at))]
        if "timestamp" in self._unfilled and times:
            if len(times) > 1 and source.header:
                both = " or ".join(map(source.title, times[:2]))
                _ask(source, f"{both} could be the time", hints.NAME_TIME)
            self._found["timestamp"] = times[0]

    def rating(self) -> None:
        source, left = self._source, self._left()
        if "rating" not in self._unfilled or not left:
            return
        if not source.header:
            self._rating_in_order(left)
            return
        left = [at for at in left if not contents.holds_times(source, at)]
        numeric = [at for at in left if contents.holds_numbers(source, at)]
        numeric = [at for at in numeric if not names.cannot_be_rating(source.name(at))]
        if numeric and (len(left) > 1 or self._is_odd_rating(numeric[0])):
            which = " or ".join(quote(source.name(at)) for at in numeric[:5])
            doubt = f"no column has a rating's usual name, but {which} could be one"
            _ask(source, doubt, hints.NAME_RATING)
        if numeric:
            self._found["rating"] = numeric[0]

    def _is_odd_rating(self, at: int) -> bool:
        source, rows = self._source, len(self._source.sample)
        is_sparse = rows >= _FEW_ROWS and len(source.cells(at)) < rows / 2
        is_years = rows > 1 and contents.holds_years(source, at)
        return is_sparse or is_years or contents.holds_serials(source, at)

    def _rating_in_order(self, left: list[int]) -> None:
        """With no header, the rating comes next, and then the time, which may count ticks."""
        source, found = self._source, self._found
        found["rating"], *more = left
        is_odd = self._is_odd_rating(found["rating"])
        # With a time in its usual place, the order is plain and further columns can be ignored.
        if more and found.get("timestamp") != ROLES.index("timestamp"):
            ticks, firsts = set(source.cells(more[0])), source.cells(0)
            if source.separator == "," and "5" in ticks and ticks <= _FRACTIONS:
                _ask(source, "its separator seems to be a decimal comma too", hints.NAME_COLUMNS)
            is_odd |= len(more) > 1 or "timestamp" in found or contents.holds_years(source, more[0])
            is_odd |= len(firsts) >= _MANY_ROWS and contents.holds_stars(source, more[0])
            is_odd |= len(firsts) > _FEW_ROWS and names.is_numbering(firsts)
            is_odd |= not contents.holds_numbers(source, found["rating"])
            if "timestamp" in self._unfilled:
                found["timestamp"] = more[0]
        if is_odd:
            doubt = "it has no header, and seems not to be user, item, rating and time"
            _ask(source, doubt, hints.NAME_COLUMNS)
