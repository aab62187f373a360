"""Telling a shard's worker which features will be wide by the end of a long load.

It then widens each as it first appears, instead of writing pairs that it would take out again.
The keys hold names, and expire unless they are renewed, so a load that dies leaves nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import compress

from streamsim.errors import StreamsimError
from streamsim.events.columns import Array
from streamsim.events.ids import KINDS, Kind
from streamsim.store import health
from streamsim.store.requests import Command
from streamsim.store.roster import renewing
from streamsim.store.shard import Shard

_LIFE_MS = 30_000
_SEPARATOR = b"\xff"  # never part of UTF-8


@contextmanager
def announcing(
    shards: Sequence[Shard], names: Sequence[list[bytes]], wide: Sequence[Array]
) -> Iterator[None]:
    """For each kind, `wide` is a mask of its `names`."""
    kinds = (kind for kind in KINDS if wide[kind].any())
    texts = {kind: _SEPARATOR.join(compress(names[kind], wide[kind].tolist())) for kind in kinds}
    if not texts or sum(map(len, texts.values())) > health.write_limit_bytes(shards[0].link):
        yield
        return

    def send(command: Callable[[bytes, bytes], Command]) -> None:
        for shard in shards:
            commands = [command(shard.keys.foreseen[kind], text) for kind, text in texts.items()]
            with suppress(StreamsimError):  # as under a producer's ACL: the load is only slower
                shard.link.batch(commands)

    send(lambda key, text: ("SET", key, text, "PX", _LIFE_MS))
    try:
        with renewing(lambda: send(lambda key, _: ("PEXPIRE", key, _LIFE_MS))):
            yield
    finally:
        send(lambda key, _: ("UNLINK", key))


def read(shard: Shard, kind: Kind) -> list[bytes]:
    text = shard.link.call("GET", shard.keys.foreseen[kind])
    return list(text.split(_SEPARATOR)) if text else []
