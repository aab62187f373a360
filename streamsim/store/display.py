"""Labels and hidden ids. They are keyed by name, beside the log, and so outlive a rebuild."""

from collections.abc import Mapping, Sequence
from itertools import chain

from streamsim.events.ids import Kind, composed
from streamsim.format.definition import Definition
from streamsim.format.entries import Erasure
from streamsim.format.erasures import decomposed
from streamsim.format.positions import order
from streamsim.store.catalog import Catalog
from streamsim.store.requests import Command, fields

_LABELS_A_WRITE = 5000


def set_labels(catalog: Catalog, kind: Kind, labels: Mapping[bytes, bytes]) -> None:
    """An empty label removes the one there is."""
    _write_labels(catalog, catalog.keys.labels[kind], labels)
    _announce(catalog)


def draft(
    catalog: Catalog,
    definition: Definition,
    kind: Kind,
    labels: Mapping[bytes, bytes],
    hidden: list[bytes],
) -> list[bytes]:
    """Write these among a draft's keys. Returns each such key, and the key it is to replace."""
    keys = catalog.keys.labels[kind], catalog.keys.hidden[kind]
    labels_key, hidden_key = (catalog.keys.drafted(key, definition.generation) for key in keys)
    _write_labels(catalog, labels_key, labels)
    for at in range(0, len(hidden), _LABELS_A_WRITE):
        catalog.link.call("SADD", hidden_key, *hidden[at : at + _LABELS_A_WRITE])
    return [labels_key, keys[0], hidden_key, keys[1]]


def _write_labels(catalog: Catalog, key: bytes, labels: Mapping[bytes, bytes]) -> None:
    listed = list(labels.items())
    for at in range(0, len(listed), _LABELS_A_WRITE):
        some = listed[at : at + _LABELS_A_WRITE]
        kept = list(chain.from_iterable(each for each in some if each[1]))
        removed = [name for name, label in some if not label]
        commands = [("HSET", key, *kept), ("HDEL", key, *removed)]
        catalog.link.write([command for command in commands if len(command) > 2])


def set_hidden(catalog: Catalog, kind: Kind, names: list[bytes], hidden: bool) -> None:
    if names:
        catalog.link.write([("SADD" if hidden else "SREM", catalog.keys.hidden[kind], *names)])
        _announce(catalog)


def hidden(catalog: Catalog, kind: Kind) -> set[bytes]:
    """Composed, since a worker's ACL can upgrade the ids but not these."""
    return set(map(composed, hidden_as_stored(catalog, kind)))


def hidden_as_stored(catalog: Catalog, kind: Kind) -> set[bytes]:
    return set(catalog.link.call("SMEMBERS", catalog.keys.hidden[kind]))


def labels(catalog: Catalog, kind: Kind, names: list[bytes]) -> list[str]:
    """Empty for those that have none."""
    return catalog.link.ask(fields(catalog.keys.labels[kind], names, lambda s: (s or b"").decode()))


def unforgotten(catalog: Catalog, erasures: Sequence[Erasure]) -> list[Erasure]:
    """A slower shard, or a rebuild, must not take away a label that was set after the erasure."""
    done = order(catalog.note("forgotten") or "0")
    return [each for each in erasures if order(each.position) > done]


def forget(catalog: Catalog, erasures: Sequence[Erasure]) -> None:
    keys = catalog.keys
    commands: list[Command] = []
    for kind, name, _, _ in erasures:
        names = name, decomposed(name)
        commands += ("HDEL", keys.labels[kind], *names), ("SREM", keys.hidden[kind], *names)
    catalog.link.batch(commands)
    catalog.set_note("forgotten", erasures[-1].position)


def _announce(catalog: Catalog) -> None:
    """Readers cache these, and check only a shard's stamp."""
    definition = catalog.read()
    for shard in catalog.shards(definition) if definition else ():
        shard.link.call(*shard.restamp())
