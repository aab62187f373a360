"""The columns that a user asked for with --columns."""

from streamsim.errors import InputError, quote
from streamsim.files.names import ROLES, normal
from streamsim.files.sample import first_row
from streamsim.files.source import Source

HOW_TO_ASK = "name them, as in --columns user=NAME,item=NAME,rating=NAME (numbers from 1 work too)"

_SKIP = ("", "_", "-", "skip")


def as_asked(source: Source, asked: str, named: dict[str, int]) -> dict[str, int]:
    """`role=column,…`, or the role of each column in turn, or the column of each role in turn."""
    parts = [part.strip() for part in asked.split(",")]
    if all("=" in part for part in parts):
        return _assigned(source, parts, named)
    if _are_roles(source, parts):
        roles = enumerate(map(_role, parts), 1)
        return {role: find_column(source, str(number)) for number, role in roles if role in ROLES}
    if len(parts) > len(ROLES):
        raise InputError(f"--columns takes at most the columns of {', '.join(ROLES)}")
    names = zip(ROLES, parts, strict=False)
    return {role: find_column(source, name) for role, name in names if name not in _SKIP}


def find_column(source: Source, name: str) -> int:
    """By its exact name, a looser spelling of that, or its number from 1."""
    header, name = source.header or [], name.strip()
    if name in header:
        return header.index(name)
    if normal(name) in (loose := list(map(normal, header))):
        return loose.index(normal(name))
    if name.isdecimal() and 1 <= int(name) <= len(source.columns):
        return int(name) - 1
    raise InputError(f"it has no column {quote(name)}, only {first_row(source)}")


def _assigned(source: Source, parts: list[str], named: dict[str, int]) -> dict[str, int]:
    """A role that is not mentioned keeps the column named for it, unless another has taken it."""
    pairs = (part.split("=", 1) for part in parts)
    given = {"timestamp" if role == "time" else role: name for role, name in pairs}
    if unknown := given.keys() - set(ROLES):
        raise InputError(f"--columns has no role {quote(min(unknown))}; use {', '.join(ROLES)}")
    chosen = {role: find_column(source, name) for role, name in given.items() if name}
    kept = {role: at for role, at in named.items() if role not in given}
    return {role: at for role, at in kept.items() if at not in chosen.values()} | chosen


def _are_roles(source: Source, parts: list[str]) -> bool:
    """`user,item,rating` is not, under a header with those names: it means those columns."""
    roles = tuple(map(_role, parts))
    in_header = set(map(normal, parts)) <= set(map(normal, source.header or ()))
    if in_header and roles == ROLES[: len(roles)]:
        return False
    return all(role in ROLES or role in _SKIP for role in roles)


def _role(word: str) -> str:
    return "timestamp" if word.lower() in ("time", "date") else word.lower()
