"""Which column of a table is which."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from streamsim.errors import InputError, quote
from streamsim.io.names import ROLES, cannot_be_rating, is_numbering, is_usual, normal, rank
from streamsim.io.source import Source
from streamsim.io.values import is_number, is_time, is_value

_HOW = "name them, as in --columns user=NAME,item=NAME,rating=NAME (numbers from 1 work too)"
_INDEX = ("", "unnamed", "unnamed0", "index")
_SKIP = ("", "_", "-", "skip")


class Layout(NamedTuple):
    columns: dict[str, int]
    """By role. A matrix has only the role of its first column."""
    matrix: bool = False

    def describe(self, source: Source) -> str:
        if self.matrix:
            rows, columns = ("user", "item") if "user" in self.columns else ("item", "user")
            return f"a matrix with a row for each {rows} and a column for each {columns}"
        header = source.header
        named = (
            f"{role} = {quote(header[at]) if header else f'column {at + 1}'}"
            for role, at in self.columns.items()
        )
        return ", ".join(named) + ("" if "rating" in self.columns else ", and each row counts as 1")


def find_layout(source: Source, asked: str | None) -> Layout:
    if asked == "matrix" and source.header:
        return Layout({"user": 0}, matrix=True)
    found = _by_names(source, ROLES) if source.header else {}
    if asked:
        found = _as_asked(source, asked, found)
    elif source.header and _is_matrix(source, found):
        return Layout({"item" if found.get("item") == 0 else "user": 0}, matrix=True)
    else:
        found = _by_position(source, found)
    if "user" not in found or "item" not in found or len(set(found.values())) < len(found):
        raise InputError(
            f"cannot tell which columns are the user and the item, in {_shown(source)}; {_HOW}"
        )
    return Layout({role: found[role] for role in ROLES if role in found})


def label_columns(source: Source, noun: str, asked: str | None) -> tuple[int, int]:
    """The columns of the id and of its label."""
    if asked:
        if len(parts := asked.split(",")) != 2:
            raise InputError("--columns takes the id's column and the label's, as in movieId,title")
        return _column(source, parts[0]), _column(source, parts[1])
    found = _by_names(source, ["label", noun, "id"]) if source.header else {}
    filled = _filled(source)
    id = found.get(noun, found.get("id", next(iter(filled), 0)))
    others = sorted((at for at in filled if at != id), key=lambda at: _holds_numbers(source, at))
    if not others or (source.separator == " " and len(source.columns) > 2):
        raise InputError(f"it needs a column of ids and one of labels, but has {_shown(source)}")
    return id, found["label"] if found.get("label", id) != id else others[0]


def _cells(source: Source, at: int) -> list[str]:
    return [row[at] for row in source.sample if row[at]]


def _filled(source: Source) -> list[int]:
    """The columns that hold anything, less an index such as pandas and R write."""
    header = source.header or ["x"] * len(source.columns)
    return [
        at for at, name in enumerate(header) if normal(name) not in _INDEX and _cells(source, at)
    ]


def _shown(source: Source) -> str:
    return ", ".join(map(quote, (source.header or source.sample[0])[:12]))


def _by_names(source: Source, roles: Iterable[str]) -> dict[str, int]:
    found: dict[str, int] = {}
    for role in roles:
        ranks = ((rank(role, name), at) for at, name in enumerate(source.header or ()))
        ranked = sorted((r, at) for r, at in ranks if r is not None and at not in found.values())
        if role == "rating":  # whatever its name, a column of times or of words is not it
            ranked = [
                (r, at)
                for r, at in ranked
                if not _holds_times(source, at) and (r < 20 or _holds_numbers(source, at))
            ]
        if role == "timestamp":  # and a name that is only like a time's needs times below it
            timed = [(r, at) for r, at in ranked if _holds_times(source, at)]
            ranked = timed or [
                (r, at) for r, at in ranked if is_usual(role, (source.header or [])[at])
            ]
        if len(ranked) > 1 and ranked[0][0] == ranked[1][0] and role in ROLES[:3]:
            raise InputError(f"two columns could be the {role}, in {_shown(source)}; {_HOW}")
        if ranked:
            found[role] = ranked[0][1]
    return found


def _holds_times(source: Source, at: int) -> bool:
    cells = _cells(source, at)
    return sum(map(is_time, cells)) > len(cells) / 2


def _holds_numbers(source: Source, at: int) -> bool:
    cells = _cells(source, at)
    return any(map(is_number, cells)) and sum(map(is_value, cells)) > len(cells) / 2


def _is_matrix(source: Source, named: dict[str, int]) -> bool:
    """One row for each id, and only numbers beside it, under a header that is not of roles."""
    header, width = source.header or [], len(source.columns)
    ids, cells = [row[0] for row in source.sample], [c for row in source.sample for c in row[1:]]
    if len(set(ids)) < len(ids) or width < 3 or sum(map(is_value, cells)) < 0.9 * len(cells):
        return False
    # Films called Book or Score do not make it a list. Two roles' names do, or a full item column.
    others = [at for at in named.values() if at]
    gaps = [at for at in range(1, width) if not all(is_number(row[at]) for row in source.sample)]
    several_items = sum(rank("item", name) is not None for name in header[1:]) > 2
    if len(others) > 1 or (
        others and width < 9 and not several_items and named.get("item") not in gaps
    ):
        return False
    if any(_holds_times(source, at) for at in range(1, width)):
        return False
    if width <= 5 and not gaps and (is_numbering(header) or is_numbering(header[1:])):
        return False
    if not (gaps or all(map(is_number, header[1:])) or width > 4 + (normal(header[0]) in _INDEX)):
        raise InputError(
            f"cannot tell a list of ratings from a matrix, in {_shown(source)}; "
            f"pass --columns matrix, or {_HOW}"
        )
    for name in header[1:]:
        if normal(name) in ("age", "gender", "sex", "total", "mean", "average"):
            raise InputError(
                f"the column {quote(name)} seems not to be an item; "
                "remove it, or pass --columns matrix"
            )
    return True


def _by_position(source: Source, named: dict[str, int]) -> dict[str, int]:
    """Fill in what has no known name, if the columns that are left leave no doubt."""
    found, header = dict(named), source.header
    left = [at for at in _filled(source) if at not in found.values()]
    if header is None:
        found |= {"user": 0, "item": 1} if len(source.columns) > 1 else {}
        left = [at for at in left if at > 1]
    elif len(left) + len(found) <= len(ROLES):
        if len(left) > sum(role not in found for role in ROLES[:3]) or (
            "rating" in found and len(left) > 1
        ):
            left = [at for at in left if normal(header[at]) != "id"]  # it only numbers the rows
        for role in ROLES[:2]:
            if role not in found and left:
                found[role] = left.pop(0)
    times = [at for at in left if _holds_times(source, at)]
    if (
        times
        and "timestamp" not in found
        and (header is None or (len(left) <= 2 and not cannot_be_rating(header[times[0]])))
    ):
        found["timestamp"] = times[0]
    left = [at for at in left if at not in times]
    if header is None:
        _check_unnamed(source, left, found)
        return dict(zip(("rating", "timestamp"), left, strict=False)) | found
    numeric = [at for at in left if _holds_numbers(source, at) and not cannot_be_rating(header[at])]
    if "rating" not in found and numeric:
        if len(left) > 1:
            names = " or ".join(quote(header[at]) for at in numeric[:5])
            raise InputError(
                f"no column has a rating's usual name, but {names} could be one; say which with "
                "--columns rating=NAME, or count each row as 1 with --columns rating="
            )
        found["rating"] = numeric[0]
    return found


def _check_unnamed(source: Source, left: list[int], found: dict[str, int]) -> None:
    if (len(left) > 2 and found.get("timestamp") != 3) or (
        len(left) > 1 and "timestamp" in found and found["timestamp"] != 3
    ):
        raise InputError(
            f"it has no header, and more columns than user, item, rating and time; {_HOW}"
        )
    if len(left) != 2 or "timestamp" in found:
        return
    fourth, firsts = set(_cells(source, left[1])), [row[0] for row in source.sample]
    if source.separator == "," and "5" in fourth and fourth <= {"0", "5", "25", "75"}:
        raise InputError(
            "its ratings seem to have a decimal comma, which is its separator too; write 4.5"
        )
    stars = len(firsts) >= 20 and all(re.fullmatch(r"(\d|10)([.,]\d+)?", cell) for cell in fourth)
    years = all(re.fullmatch(r"(19|20)\d\d", cell) for cell in fourth)
    if (
        stars
        or years
        or not _holds_numbers(source, left[0])
        or (len(firsts) >= 5 and is_numbering(firsts))
    ):
        raise InputError(
            f"it has no header, and {_shown(source)} seems not to be "
            f"user, item, rating and time; {_HOW}"
        )


def _as_asked(source: Source, asked: str, named: dict[str, int]) -> dict[str, int]:
    """`role=column,…`, or the role of each column in turn, or the column of each role in turn."""
    parts = [part.strip() for part in asked.split(",")]
    words = ["timestamp" if part.lower() in ("time", "date") else part.lower() for part in parts]
    if all("=" in part for part in parts):
        given = {
            "timestamp" if r == "time" else r: name
            for r, _, name in (p.partition("=") for p in parts)
        }
        if unknown := given.keys() - set(ROLES):
            raise InputError(f"--columns has no role {quote(min(unknown))}; use {', '.join(ROLES)}")
        chosen = {role: _column(source, name) for role, name in given.items() if name}
        return {
            r: at for r, at in named.items() if r not in given and at not in chosen.values()
        } | chosen
    literally = set(map(normal, parts)) <= set(map(normal, source.header or ())) and words == list(
        ROLES[: len(words)]
    )
    if all(word in ROLES or word in _SKIP for word in words) and not literally:
        return {
            role: _column(source, str(at + 1)) for at, role in enumerate(words) if role in ROLES
        }
    if len(parts) > len(ROLES):
        raise InputError(f"--columns takes at most the columns of {', '.join(ROLES)}")
    return {
        role: _column(source, name)
        for role, name in zip(ROLES, parts, strict=False)
        if name not in _SKIP
    }


def _column(source: Source, name: str) -> int:
    header, name = source.header or [], name.strip()
    for names, wanted in (header, name), (list(map(normal, header)), normal(name)):
        if wanted in names:
            return names.index(wanted)
    if name.isdecimal() and 1 <= int(name) <= len(source.columns):
        return int(name) - 1
    raise InputError(f"it has no column {quote(name)}, only {_shown(source)}")
