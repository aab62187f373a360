"""The name of every key. `docs/architecture.md` describes what each holds."""

import re
from binascii import crc_hqx
from itertools import count
from zlib import crc32

from streamsim.errors import InputError, quote
from streamsim.events.ids import KINDS

_SLOTS = 16384

GENERATION_KEY = re.compile(rb"streamsim:\{([^}]+)\}:([0-9a-f]{8}):")
"""Matches any key of a generation, and gives its hash tag and that generation."""

_NAME = r"[\w.-]{1,64}"
SPACE_KEY = re.compile(rf"streamsim:\{{({_NAME})\}}:(?:events|meta)")
"""A space exists if it has either of these keys."""
SPACE_KEY_PATTERN = "streamsim:{*}:[em][ve][et]*"
"""For SCAN. It matches those two, and few others."""
NEWCOMERS = b"streamsim:new"
"""The one key that belongs to no space."""


class SpaceKeys:
    """The keys that a space keeps through every rebuild."""

    def __init__(self, space: str) -> None:
        if not isinstance(space, str) or not re.fullmatch(_NAME, space):
            raise InputError(
                f"{quote(space)} cannot name a space; use 1 to 64 letters, digits and _ . -"
            )
        self.tag = space
        self._prefix = prefix = f"streamsim:{{{space}}}:".encode()
        self.pattern = f"streamsim:{{{space}[/}}]*"  # a space's name has no special characters
        self.log = prefix + b"events"
        self.clock = prefix + b"clock"
        self.meta = prefix + b"meta"
        self.workers = prefix + b"workers"
        self.starting = prefix + b"starting"
        self.pins = prefix + b"pins"
        self.labels = _for_each_kind(prefix, b"labels")
        self.hidden = _for_each_kind(prefix, b"hidden")
        self.tags = _for_each_kind(prefix, b"tags")
        self.tagged = _for_each_kind(prefix, b"tagged")
        self.display = [*self.labels, *self.hidden, *self.tags, *self.tagged]

    def drafted(self, key: bytes, generation: str) -> bytes:
        """Where a restore prepares one of these keys. It goes with the generation if that fails."""
        return b"%b%b:%b" % (self._prefix, generation.encode(), key.removeprefix(self._prefix))


class ShardKeys:
    """The keys of one shard of one generation. Those in pairs are indexed by kind."""

    def __init__(self, tag: str, generation: str) -> None:
        self.tag, prefix = tag, f"streamsim:{{{tag}}}:{generation}:".encode()
        self.state = prefix + b"state"
        self.stamp = prefix + b"stamp"
        self.lease = prefix + b"lease"
        self.journal = prefix + b"journal"
        self.progress = prefix + b"progress"
        self.rejected = prefix + b"rejected"
        self.erased = prefix + b"erased"
        self.popular = prefix + b"popular"
        self.histogram = prefix + b"histogram"
        self.ordinals = _for_each_kind(prefix, b"ids")
        self.names = _for_each_kind(prefix, b"names")
        self.totals = _for_each_kind(prefix, b"totals")
        self.routes = _for_each_kind(prefix, b"routes")
        self.timeline = prefix + b"timeline"
        self.free = _for_each_kind(prefix, b"free")
        self.wide = _for_each_kind(prefix, b"wide")
        self.foreseen = _for_each_kind(prefix, b"foreseen")
        # Templates: for a day, for an ordinal, and for (row, the page's first partner).
        self.receipts = prefix + b"receipts:%d"
        self.amounts = _for_each_kind(prefix, b"a:%d")
        self.ratings = _for_each_kind(prefix, b"r:%d")
        self.wide_list = _for_each_kind(prefix, b"w:%d")
        self.base = _for_each_kind(prefix, b"b:%d:%d")
        self.tail = _for_each_kind(prefix, b"t:%d:%d")


def shard_of(name: bytes, shards: int) -> int:
    """Which shard keeps the row of an id."""
    return crc32(name) % shards


def slot(tag: str) -> int:
    """The Redis Cluster slot of a hash tag."""
    return crc_hqx(tag.encode(), 0) % _SLOTS


def _for_each_kind(prefix: bytes, name: bytes) -> tuple[bytes, ...]:
    return tuple(b"%b%b:%b" % (prefix, kind.noun[0].encode(), name) for kind in KINDS)


def shard_tag(space: str, index: int, shards: int) -> str:
    """A tag near the middle of this shard's share of the slots, so that shards spread evenly."""
    if shards == 1:
        return space
    share = _SLOTS / shards
    tags = (f"{space}/{index}.{salt}" for salt in count())
    return next(tag for tag in tags if abs(slot(tag) - (index + 0.5) * share) < share / 8)
