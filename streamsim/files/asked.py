"""The columns that a user asked for."""

from collections.abc import Mapping

from streamsim.errors import InputError, quote
from streamsim.files.names import ROLES, normal
from streamsim.files.source import Source

_SKIP = ("", "_", "-", "skip")


def as_asked(source: Source, asked: str | Mapping[str, object] | None) -> dict[str, int | None]:
    """The column of each role that is settled, or `None` if it is to have none.

    Text is `role=column,…`, or the role of each column in turn, or the column of each role in turn.
    """
    if isinstance(asked, str) and asked:
        asked = _by_role(source, [part.strip() for part in asked.split(",")])
    elif asked and not source.header:  # pandas numbers its columns from 0
        asked = {role: at + 1 if isinstance(at, int) else at for role, at in asked.items()}
    given = {_role(role): name for role, name in dict(asked or {}).items()}
    if unknown := given.keys() - set(ROLES):
        raise InputError(f"a column cannot be the {quote(min(unknown))}; use {', '.join(ROLES)}")
    return {
        role: None if name in (None, "") else find_column(source, str(name))
        for role, name in given.items()
    }


def find_column(source: Source, name: str) -> int:
    """By its exact name, a looser spelling of that, or its number from 1."""
    header, name = source.header or [], name.strip()
    if name in header:
        return header.index(name)
    if normal(name) in (loose := list(map(normal, header))):
        return loose.index(normal(name))
    if name.isdecimal() and 1 <= int(name) <= source.width:
        return int(name) - 1
    raise InputError(f"it has no column {quote(name)}{source.preview().rstrip()}")


def _by_role(source: Source, parts: list[str]) -> Mapping[str, object]:
    if all("=" in part for part in parts):
        return dict(part.split("=", 1) for part in parts)
    roles = tuple(map(_role, parts))
    # Under a header with those names, `user,item,rating` means those columns.
    in_header = set(map(normal, parts)) <= set(map(normal, source.header or ()))
    if set(roles) <= {*ROLES, *_SKIP} and not (in_header and roles == ROLES[: len(roles)]):
        return dict.fromkeys(ROLES) | {r: at for at, r in enumerate(roles, 1) if r in ROLES}
    if len(parts) > len(ROLES):
        raise InputError(f"name at most the columns of {', '.join(ROLES)}")
    named = zip(ROLES, parts, strict=False)
    return dict.fromkeys(ROLES) | {role: name for role, name in named if name not in _SKIP}


def _role(word: str) -> str:
    word = word.strip().lower()
    return "timestamp" if word in ("time", "date") else word
