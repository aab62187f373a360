"""The right to write to a shard.

The expiring `lease` key only tells others when to take over. What keeps a stalled worker from
writing is the `owner` field of the shard's state, which the next taker replaces.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from secrets import token_hex
from typing import Any

from streamsim.errors import StreamsimError
from streamsim.format.state import Checkpoint
from streamsim.store.requests import pairs
from streamsim.store.roster import LIFE_MS, renewing
from streamsim.store.scripts import Script
from streamsim.store.shard import Shard

_TAKE, _KEEP = Script("lease_take"), Script("lease_keep")


class LeaseLostError(StreamsimError):
    """Another worker has taken the shard over, or it was dropped or rebuilt."""

    def __str__(self) -> str:
        return "another worker took the shard over, or the space was dropped or rebuilt"


class Lease:
    def __init__(self, shard: Shard) -> None:
        self.shard = shard
        self.token = token_hex(8).encode()
        self.lost = False

    def take(self, *, force: bool = False) -> Checkpoint | None:
        """Where the shard is, or `None` if the shard is not to be had."""
        keys = self.shard.keys
        stored = self._run(_TAKE, [keys.lease, keys.state, keys.stamp], LIFE_MS, int(force))
        self.lost = stored is None
        return None if stored is None else Checkpoint.parse(pairs(stored))

    def renew(self, ms: int = LIFE_MS) -> bool:
        self.lost = not self._run(_KEEP, [self.shard.keys.lease, self.shard.keys.state], ms)
        return not self.lost

    @contextmanager
    def kept(self) -> Iterator[None]:
        """Renew the lease from a thread, and give it up at the end."""
        try:
            with renewing(self.renew):
                yield
        finally:
            with suppress(StreamsimError):  # if Redis is away, the lease runs out by itself
                self.renew(0)

    def _run(self, script: Script, keys: list[bytes], *arguments: int) -> Any:
        return self.shard.link.call("EVALSHA", script.sha, len(keys), *keys, self.token, *arguments)
