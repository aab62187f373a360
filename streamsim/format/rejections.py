"""An event that was set aside, which is stored as JSON."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from streamsim.events.ids import MAX_ID_BYTES

KEPT = 1000
_MAX_FIELDS = 8


class Rejection(NamedTuple):
    position: str
    reason: str
    fields: dict[str, str]
    """The start of what was logged."""

    @classmethod
    def of(cls, position: str, reason: object, fields: Sequence[bytes]) -> "Rejection":
        words = fields[: 2 * _MAX_FIELDS]
        texts = [word[: MAX_ID_BYTES + 1].decode(errors="replace") for word in words]
        return cls(position, str(reason), dict(zip(texts[::2], texts[1::2], strict=True)))

    @classmethod
    def parse(cls, stored: bytes) -> "Rejection":
        return cls(*json.loads(stored))

    def dump(self) -> str:
        return json.dumps(self)
