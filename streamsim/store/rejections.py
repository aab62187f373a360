"""The events that were set aside. The first shard keeps the latest of them."""

import re
from collections.abc import Collection, Sequence
from unicodedata import normalize

from streamsim.format.rejections import KEPT, Rejection
from streamsim.store.requests import Command
from streamsim.store.shard import Shard

_OURS = ("op", "user", "item", "rating", "timestamp")


def keep(shard: Shard, rejections: Sequence[Rejection]) -> list[Command]:
    if not rejections or shard.index:
        return []
    texts = map(Rejection.dump, rejections[-KEPT:])
    return [("RPUSH", shard.keys.rejected, *texts), ("LTRIM", shard.keys.rejected, -KEPT, -1)]


def read(shard: Shard, count: int = KEPT) -> list[Rejection]:
    """The latest, oldest first."""
    texts = shard.link.call("LRANGE", shard.keys.rejected, -count, -1)
    return list(map(Rejection.parse, texts))


def purge(shard: Shard, ids: Collection[tuple[str, str]]) -> list[Command]:
    """The commands that remove every rejection naming one of these (kind, id)."""

    def names(rejection: Rejection, noun: str, id: str) -> bool:
        # A field that is not ours may hold anything, such as a whole event as JSON.
        word = re.compile(rf"(?<!\w){re.escape(id)}(?!\w)")
        fields = {name: normalize("NFC", value) for name, value in rejection.fields.items()}
        foreign = (text for field in fields.items() if field[0] not in _OURS for text in field)
        return fields.get(noun) == id or any(map(word.search, foreign))

    named = (r for r in read(shard) if any(names(r, *id) for id in ids))
    return [("LREM", shard.keys.rejected, 0, rejection.dump()) for rejection in named]
