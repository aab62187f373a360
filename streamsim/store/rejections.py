"""The events that were set aside. The first shard keeps the latest of them, as JSON."""

import json
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple
from unicodedata import normalize

from streamsim.events.ids import MAX_ID_BYTES
from streamsim.store.link import Command
from streamsim.store.shard import Shard, pairs

KEPT = 1000
_MAX_FIELDS = 8
_OURS = ("op", "user", "item", "rating", "timestamp")


class Rejection(NamedTuple):
    position: str
    reason: str
    fields: dict[str, str]
    """The start of what was logged."""

    @classmethod
    def of(cls, position: str, reason: object, fields: Sequence[bytes]) -> "Rejection":
        words = fields[: 2 * _MAX_FIELDS]
        texts = (word[: MAX_ID_BYTES + 1].decode(errors="replace") for word in words)
        return cls(position, str(reason), pairs(texts))


def keep(shard: Shard, rejections: Sequence[Rejection]) -> list[Command]:
    if not rejections or shard.index:
        return []
    texts = map(json.dumps, rejections[-KEPT:])
    return [("RPUSH", shard.keys.rejected, *texts), ("LTRIM", shard.keys.rejected, -KEPT, -1)]


def read(shard: Shard, count: int = KEPT) -> list[Rejection]:
    """The latest, oldest first."""
    texts = shard.link.call("LRANGE", shard.keys.rejected, -count, -1)
    return [Rejection(*json.loads(text)) for text in texts]


def purge(shard: Shard, ids: Collection[tuple[str, str]]) -> list[Command]:
    """The commands that remove every rejection naming one of these (kind, id)."""

    def names(rejection: Rejection, noun: str, id: str) -> bool:
        # A field that is not ours may hold anything, such as a whole event as JSON.
        word = re.compile(rf"(?<!\w){re.escape(id)}(?!\w)")
        fields = {name: normalize("NFC", value) for name, value in rejection.fields.items()}
        foreign = (text for field in fields.items() if field[0] not in _OURS for text in field)
        return fields.get(noun) == id or any(map(word.search, foreign))

    named = (r for r in read(shard) if any(names(r, *id) for id in ids))
    return [("LREM", shard.keys.rejected, 0, json.dumps(rejection)) for rejection in named]
