"""A Kafka record, and the event that it carries."""

import json
from hashlib import blake2b
from typing import Any, NamedTuple, Self

from streamsim.errors import InputError, quote
from streamsim.events.ids import to_name
from streamsim.events.precision import Precision
from streamsim.events.table import REMOVED, Event
from streamsim.events.times import now_ms, to_ms
from streamsim.format.entries import check_spelling
from streamsim.store.sources import Content, Invalid


class Record(NamedTuple):
    offset: int
    ms: int
    key: bytes
    value: bytes

    @classmethod
    def of(cls, message: Any) -> Self:
        _, ms = message.timestamp()
        return cls(message.offset(), ms, message.key() or b"", message.value() or b"")

    @property
    def checksum(self) -> int:
        data = b"%d %d %b%b" % (self.ms, len(self.key), self.key, self.value)
        return int.from_bytes(blake2b(data, digest_size=7).digest())


def parse_record(label: str, precision: Precision, record: Record) -> Content:
    try:
        return _event(record.value, record.ms, precision)
    except InputError as error:
        return Invalid(f"Kafka {label}@{record.offset}: {error}", record.value)


def _event(value: bytes, record_ms: int, precision: Precision) -> Event:
    try:
        fields = json.loads(value)
        op = fields.get("op", "rate")
    except (ValueError, AttributeError, RecursionError):
        raise InputError("it is not a JSON object") from None
    if op not in ("rate", "unrate"):
        raise InputError(f"the op {quote(op)} is not rate or unrate, the two that Kafka may carry")
    check_spelling(name.encode(errors="replace") for name in fields)
    try:
        user, item = fields["user"], fields["item"]
        rating = fields["rating"] if op == "rate" else None
    except KeyError as error:
        raise InputError(f"the field {error} is missing") from None
    timestamp = fields.get("timestamp")
    if timestamp is None and record_ms > 0:
        timestamp = record_ms / 1000
    steps = precision.to_steps(rating) if op == "rate" else REMOVED
    return Event(to_name(user), to_name(item), steps, to_ms(timestamp, now_ms()))
