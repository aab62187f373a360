"""Ids are text, handled inside streamsim as *names*: the UTF-8 bytes of their composed form.

That is Unicode's NFC, in which an accent is the same however it was typed.
"""

from collections.abc import Collection
from contextlib import suppress
from enum import IntEnum
from functools import cached_property
from typing import Any, TypeAlias
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from streamsim.errors import InputError, quote
from streamsim.events.columns import Column, check_distinct

Id: TypeAlias = str | int | float

MAX_ID_BYTES = 256


class Kind(IntEnum):
    """The two sides of a rating."""

    USER = 0
    ITEM = 1

    @cached_property
    def other(self) -> "Kind":
        return KINDS[1 - self]

    @cached_property
    def noun(self) -> str:
        return ("user", "item")[self]

    @cached_property
    def plural(self) -> str:
        return ("users", "items")[self]


KINDS = (Kind.USER, Kind.ITEM)


def to_name(id: object) -> bytes:
    """Check an id and encode it.

    >>> to_name(7), to_name(7.0), to_name("007")
    (b'7', b'7', b'007')
    """
    text = id if isinstance(id, str) else _whole_number(id)
    try:
        name = text.encode() if text.isascii() else composed(text.encode())
    except UnicodeEncodeError:
        raise InputError(f"the id {quote(id)} is not valid Unicode; check its encoding") from None
    if not 0 < len(name) <= MAX_ID_BYTES:
        raise InputError(
            f"the id {quote(id)} has {len(name)} bytes; an id needs 1 to {MAX_ID_BYTES}"
        )
    return name


def composed(name: bytes) -> bytes:
    """A few letters grow when they are composed. If that would be too long, it is left alone."""
    other = normalize("NFC", name.decode(errors="replace")).encode()
    return other if len(other) <= MAX_ID_BYTES else name


def all_composed(names: list[bytes]) -> list[bytes]:
    return names if all(map(bytes.isascii, names)) else list(map(composed, names))


def check_ids(ids: Column) -> tuple[list[bytes], NDArray[np.uint32]]:
    """The names in a column of ids, and each row's index among them."""
    return check_distinct(to_name, ids, all_to_names)


def all_to_names(ids: Collection[Any]) -> list[bytes]:
    """`to_name` for many, with no Python call for each if they are all valid text."""
    with suppress(TypeError, UnicodeEncodeError):
        names = all_composed(list(map(str.encode, ids)))
        if all(names) and max(map(len, names), default=0) <= MAX_ID_BYTES:
            return names
    return list(map(to_name, ids))


def _whole_number(id: object) -> str:
    if (
        isinstance(id, int | np.integer)
        and not isinstance(id, bool)
        and int(id).bit_length() < 1024
    ):
        return str(int(id))
    if isinstance(id, float | np.floating) and id.is_integer():
        if abs(id) < 2 ** (np.finfo(type(id)).nmant + 1):
            return str(int(id))
        raise InputError(f"the id {quote(id)} may have lost digits as a float; pass it as text")
    raise InputError(f"{quote(id)} is not an id; use text or a whole number")
