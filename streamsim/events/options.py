"""Checks on the options of a call."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import TypeAlias, TypeVar
from uuid import UUID

import numpy as np

from streamsim.errors import InputError, quote
from streamsim.events.ids import KINDS, Id, Kind, to_name

Ids: TypeAlias = Iterable[Id] | Id | None

MAX_LABEL_BYTES = 4096
MAX_KEY_BYTES = 256
MAX_TAGS = 1000

_T = TypeVar("_T")


def whole(name: str, value: object, low: int = 0, high: int = 2**31 - 1) -> int:
    if (type(value) is int or isinstance(value, np.integer)) and low <= value <= high:
        return int(value)
    raise InputError(f"{name} must be a whole number from {low} to {high:,}, not {quote(value)}")


def number(name: str, value: object) -> float:
    if isinstance(value, int | float | np.integer | np.floating) and 0 <= value <= 1e300:
        return float(value)
    raise InputError(f"{name} must be a finite number, zero or more, not {quote(value)}")


def choice(name: str, value: _T, choices: Collection[str]) -> _T:
    if isinstance(value, str) and value in choices:
        return value
    raise InputError(f"{name} must be {' or '.join(choices)}, not {quote(value)}")


def kind_named(name: str, value: str | None) -> Kind | None:
    """An option that is "users", "items" or left out."""
    plurals = [kind.plural for kind in KINDS]
    return None if value is None else KINDS[plurals.index(choice(name, value, plurals))]


def to_label(label: object) -> bytes:
    """A display name, which is empty if there is none."""
    if label is None or label != label:
        return b""
    text = str(label).encode(errors="replace")
    if len(text) > MAX_LABEL_BYTES:
        raise InputError(f"the label {quote(label)} is over {MAX_LABEL_BYTES:,} bytes; shorten it")
    return text


def to_key(key: object) -> bytes:
    """A write's key, which is empty if it has none."""
    if key is None:
        return b""
    if isinstance(key, str | int | np.integer | UUID) and not isinstance(key, bool):
        with suppress(ValueError):
            if 0 < len(encoded := str(key).encode()) <= MAX_KEY_BYTES:
                return encoded
    raise InputError(
        f"key must be a whole number, or text of 1 to {MAX_KEY_BYTES} bytes, not {quote(key)}"
    )


def to_tags(tags: Ids) -> list[bytes]:
    """A list of tags, or one on its own. A tag is like an id."""
    if tags is None:
        return []
    try:
        found = list(dict.fromkeys(to_names(tags) or ()))
    except InputError as error:
        raise InputError(f"a tag is written like an id, but {error}") from None
    if len(found) > MAX_TAGS:
        raise InputError(f"{len(found):,} tags are given at once, and the limit is {MAX_TAGS:,}")
    return found


def to_names(ids: Ids) -> list[bytes] | None:
    """A list of ids, or one on its own."""
    if ids is None:
        return None
    if isinstance(ids, Iterable) and not isinstance(ids, str | bytes):
        return list(map(to_name, ids))
    return [to_name(ids)]
