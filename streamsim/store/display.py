"""Labels and hidden ids. They are keyed by name, beside the log, and so outlive a rebuild."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from streamsim.events.ids import Kind
from streamsim.store.catalog import Catalog
from streamsim.store.entries import Erasure
from streamsim.store.link import Command
from streamsim.store.positions import order

_LABELS_A_WRITE = 5000


def set_labels(catalog: Catalog, kind: Kind, labels: Mapping[bytes, bytes]) -> None:
    """An empty label removes the one there is."""
    key, listed = catalog.keys.labels[kind], list(labels.items())
    for at in range(0, len(listed), _LABELS_A_WRITE):
        some = listed[at : at + _LABELS_A_WRITE]
        kept = list(chain.from_iterable(each for each in some if each[1]))
        removed = [name for name, label in some if not label]
        commands = [("HSET", key, *kept), ("HDEL", key, *removed)]
        catalog.link.write([command for command in commands if len(command) > 2])
    _announce(catalog)


def set_hidden(catalog: Catalog, kind: Kind, names: list[bytes], hidden: bool) -> None:
    if names:
        catalog.link.write([("SADD" if hidden else "SREM", catalog.keys.hidden[kind], *names)])
        _announce(catalog)


def hidden(catalog: Catalog, kind: Kind) -> set[bytes]:
    return set(catalog.link.call("SMEMBERS", catalog.keys.hidden[kind]))


def labels(catalog: Catalog, kind: Kind, names: list[bytes]) -> list[str | None]:
    stored = catalog.link.call("HMGET", catalog.keys.labels[kind], *names) if names else []
    return [label.decode() if label else None for label in stored]


def forget_once(catalog: Catalog, erasures: Sequence[Erasure]) -> None:
    """A slower shard, or a rebuild, must not take away a label that was set after the erasure."""
    done = order(str(catalog.link.call("HGET", catalog.keys.meta, "forgotten") or b"0", "ascii"))
    if fresh := [each for each in erasures if order(each.position) > done]:
        forget(catalog, [each[:2] for each in fresh])
        catalog.link.call("HSET", catalog.keys.meta, "forgotten", fresh[-1].position)


def forget(catalog: Catalog, ids: Iterable[tuple[Kind, bytes]]) -> None:
    keys = catalog.keys
    commands: list[Command] = []
    for kind, name in ids:
        commands += ("HDEL", keys.labels[kind], name), ("SREM", keys.hidden[kind], name)
    catalog.link.batch(commands)


def _announce(catalog: Catalog) -> None:
    """Readers cache these, and check only a shard's stamp."""
    definition = catalog.read()
    for shard in catalog.shards(definition) if definition else ():
        shard.link.call(*shard.restamp())
