"""The two forms of a log entry: one event in plain fields, or a packed table of them."""

import re
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias
from zlib import crc32

import numpy as np

from streamsim.errors import InputError, quote
from streamsim.events.ids import KINDS, MAX_ID_BYTES, Kind, all_composed, to_name
from streamsim.events.precision import DECIMALS, Precision
from streamsim.events.table import EVENT, REMOVED, Event, Events
from streamsim.events.times import UNTIMED, WHEN_LOGGED, to_ms
from streamsim.format.receipts import Key

Fields: TypeAlias = list[bytes]
"""Alternating names and values, as Redis gives them."""

_PACKED_VERSION = b"1"
_SEPARATOR = b"\xff"  # never part of UTF-8
_PACKED_FIELDS = [b"packed", b"decimals", b"users", b"items", b"events"]
_PART = re.compile(rb"(\d{1,18})/(\d{1,18})")
_CLOCK_SLACK_MS = 1000
_NEEDED_FIELDS = {
    b"rate": (b"user", b"item", b"rating"),
    b"unrate": (b"user", b"item"),
    b"erase_user": (b"user",),
    b"erase_item": (b"item",),
    b"expire": (b"before",),
    b"mark": (),
}
# Other fields are ignored, but ignoring one of these would change what the producer meant.
_MISSPELT = re.compile(rb"op|operation|ts|time|time.?sta?mp.*", re.IGNORECASE)


class Erasure(NamedTuple):
    kind: Kind
    name: bytes
    ms: int
    position: str = ""


class Expiry(NamedTuple):
    before_ms: int


class Packed(NamedTuple):
    events: Events
    decimals: int


Content: TypeAlias = Event | Erasure | Expiry | Packed


def size_bytes(fields: Fields) -> int:
    return sum(map(len, fields))


def checksum(fields: Fields) -> int:
    value = 0
    for field in fields:
        value = crc32(field, value + len(field))
    return value


def plain(user: bytes, item: bytes, rating: str | None, ms: int) -> Fields:
    """The rating is logged unrounded, in case a rebuild is changing the precision."""
    fields = [b"user", user, b"item", item]
    if rating is None:
        fields += b"op", b"unrate"
    else:
        fields += b"rating", rating.encode()
    if ms != WHEN_LOGGED:
        fields += b"timestamp", b"%r" % (ms / 1000)
    return fields


SPACER: Fields = [b"op", b"mark", b"padding", b" " * 4096]
"""An entry that changes nothing, so that those before it can be trimmed. Its op is `mark`.

Redis frees a stream in nodes of 4 kB. Until then, a trimmed entry is still in its memory and its
snapshots. The padding starts a new node.
"""


def invalid(reason: str, value: bytes) -> Fields:
    return [b"op", b"invalid", b"reason", reason.encode(), b"value", value[:1000]]


def erasure(kind: Kind, name: bytes) -> Fields:
    return [b"op", b"erase_" + kind.noun.encode(), kind.noun.encode(), name]


def expiry(before_ms: int) -> Fields:
    return [b"op", b"expire", b"before", b"%r" % (before_ms / 1000)]


def check_cutoff(before: object, now: int) -> int:
    """A clock may be a little ahead. Past that, it would have new events ignored for a while."""
    if (ms := to_ms(before, UNTIMED)) > now + _CLOCK_SLACK_MS:
        raise InputError(f"expire takes a time in the past, not {quote(before)}; check the clock")
    return min(ms, now)


def keyed(fields: Fields, key: Key | None) -> Fields:
    if key is None:
        return fields
    part = [b"part", b"%d/%d" % (key.first_row, key.rows)] if key.rows else []
    return [*fields, b"key", key.text, *part]


def key_of(fields: Fields) -> Key | None:
    if b"key" not in fields[::2]:
        return None
    entry = dict(zip(fields[::2], fields[1::2], strict=True))
    part = is_packed(fields) and _PART.fullmatch(entry.get(b"part", b""))
    return Key(entry[b"key"], *map(int, part.groups() if part else ())) if entry[b"key"] else None


def packed(events: Events, decimals: int) -> Fields:
    users, items = map(_SEPARATOR.join, events.names)
    values = _PACKED_VERSION, b"%d" % decimals, users, items, events.rows.tobytes()
    return [word for field in zip(_PACKED_FIELDS, values, strict=True) for word in field]


def is_packed(fields: Fields) -> bool:
    return fields[0] == _PACKED_FIELDS[0]


def decode(fields: Fields, logged_ms: int, precision: Precision) -> Content | None:
    """Read an entry, or raise `InputError` with the reason to set it aside."""
    if is_packed(fields):
        return _decode_packed(fields)
    entry = dict(zip(fields[::2], fields[1::2], strict=True))
    op = entry.get(b"op", b"rate")
    if op == b"invalid":  # a source has found it so, and says why
        raise InputError(entry.get(b"reason", op)[:500].decode(errors="replace"))
    if op not in _NEEDED_FIELDS:
        raise InputError(
            f"the op {_show(op)} is not rate, unrate, expire, erase_user or erase_item"
        )
    if 2 * len(entry) != len(fields):
        raise InputError("a field is given twice; log one event in each entry")
    needed = _NEEDED_FIELDS[op]
    for field in needed:
        if field not in entry:
            raise InputError(f"the field {_show(field)} is missing")
    check_spelling(entry.keys() - needed)
    if op == b"mark":
        return None
    if op == b"expire":
        if b"user" in entry or b"item" in entry:
            raise InputError("expire is for the whole space; to remove one rating, use unrate")
        return Expiry(check_cutoff(_text(entry[b"before"]), logged_ms))
    if op.startswith(b"erase"):
        if b"user" in entry and b"item" in entry:
            raise InputError(f"{op.decode()} takes one id; to remove one rating, use unrate")
        kind = Kind.USER if b"user" in entry else Kind.ITEM
        return Erasure(kind, to_name(_text(entry[needed[0]])), logged_ms)
    timestamp = entry.get(b"timestamp")
    return Event(
        to_name(_text(entry[b"user"])),
        to_name(_text(entry[b"item"])),
        REMOVED if op == b"unrate" else precision.to_steps(_text(entry[b"rating"])),
        to_ms(_text(timestamp), logged_ms) if timestamp else UNTIMED + logged_ms,
    )


def check_spelling(fields: Iterable[bytes]) -> None:
    for field in fields:
        if _MISSPELT.fullmatch(field) and field not in (b"op", b"timestamp"):
            raise InputError(f"the field {_show(field)} is not known; write op or timestamp")


def _decode_packed(fields: Fields) -> Packed:
    fields = fields[: 2 * len(_PACKED_FIELDS)]  # a key may follow
    if fields[::2] != _PACKED_FIELDS or fields[1] != _PACKED_VERSION:
        raise InputError("a packed entry has an unknown version or the wrong fields")
    _, decimals, users, items, data = fields[1::2]
    if decimals not in [b"%d" % d for d in DECIMALS] or not data or len(data) % EVENT.itemsize:
        raise InputError("a packed entry has invalid decimals or incomplete events")
    events = Events((users.split(_SEPARATOR), items.split(_SEPARATOR)), np.frombuffer(data, EVENT))
    for kind, joined in zip(KINDS, (users, items), strict=True):
        names = events.names[kind]
        try:
            joined.replace(_SEPARATOR, b" ").decode()
        except UnicodeDecodeError:
            raise InputError("a packed entry has an id that is not UTF-8") from None
        if not all(names) or max(map(len, names)) > MAX_ID_BYTES:
            raise InputError("a packed entry has an id that is empty or too long")
        if events.rows[kind.noun].max() >= len(names):
            raise InputError("a packed entry refers to an id that it does not list")
        names[:] = all_composed(names)
    return Packed(events, int(decimals))


def _text(value: bytes) -> str:
    return value.decode(errors="surrogateescape")


def _show(value: bytes) -> str:
    return quote(_text(value))
