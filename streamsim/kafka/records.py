"""A Kafka record, and the event that it carries."""

import json
from contextlib import suppress
from hashlib import blake2b
from typing import Any, NamedTuple, Self

from streamsim.errors import InputError, quote
from streamsim.events.ids import to_name
from streamsim.events.options import to_key
from streamsim.events.precision import Precision
from streamsim.events.table import REMOVED, Event
from streamsim.events.times import now_ms, to_ms
from streamsim.format.entries import check_spelling
from streamsim.store.sources import Content, Invalid, Keyed

_FRAME_BYTES = 5  # Schema Registry puts a zero and the schema's number before the value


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
        fields = _json(record.value) if record.value else _tombstone(record.key)
        event, key = _event(fields, record.ms, precision), to_key(fields.get("key"))
        return Keyed(event, key) if key else event
    except InputError as error:
        return Invalid(f"Kafka {label}@{record.offset}: {error}", record.value or record.key)


def _json(data: bytes) -> dict[str, Any]:
    framed = data.startswith(b"\0") and len(data) > _FRAME_BYTES
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(data[_FRAME_BYTES:] if framed else data), dict):
            return fields
    if framed:
        raise InputError(
            "it has Schema Registry framing, around Avro, Protobuf or something else that is not "
            "a JSON object; produce JSON, with or without a JSON Schema"
        )
    raise InputError("it is not a JSON object")


def _tombstone(key: bytes) -> dict[str, Any]:
    with suppress(InputError, KeyError):
        fields = _json(key)
        return {"op": "unrate", "user": fields["user"], "item": fields["item"]}
    raise InputError(
        "it is a tombstone, which removes a rating only if its key is a JSON object with user and "
        'item; give it such a key, or send "op": "unrate"'
    )


def _event(fields: dict[str, Any], record_ms: int, precision: Precision) -> Event:
    op = fields.get("op", "rate")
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
