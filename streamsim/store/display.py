"""Labels, tags and hidden ids. They are keyed by name, beside the log, and outlive a rebuild."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from streamsim.events.ids import Kind, composed
from streamsim.format.definition import Definition
from streamsim.format.entries import Erasure
from streamsim.format.erasures import decomposed
from streamsim.format.positions import order
from streamsim.store.catalog import Catalog
from streamsim.store.hashes import scan_hash
from streamsim.store.requests import Command, fields
from streamsim.store.scripts import Script

_LABELS_A_WRITE = 5000
_TAGGED_A_WRITE = 500
_TAG = Script("tag")
_END = b"\xff"  # of a tag; never part of UTF-8


class Display(NamedTuple):
    """All of one kind."""

    labels: dict[bytes, bytes]
    hidden: set[bytes]
    tags: dict[bytes, list[bytes]]

    def names(self) -> list[bytes]:
        return [*self.labels, *self.hidden, *self.tags]

    def remove(self, names: Iterable[bytes]) -> None:
        for name in names:
            self.labels.pop(name, None)
            self.hidden.discard(name)
            self.tags.pop(name, None)


def read(catalog: Catalog, kind: Kind) -> Display:
    link, keys = catalog.link, catalog.keys
    tags = {name: _parse_tags(text) for name, text in scan_hash(link, keys.tags[kind]).items()}
    return Display(scan_hash(link, keys.labels[kind]), hidden(catalog, kind), tags)


def set_tags(catalog: Catalog, kind: Kind, tags: Mapping[bytes, list[bytes]]) -> None:
    _write_tags(catalog, (catalog.keys.tags[kind], catalog.keys.tagged[kind]), tags)
    _announce(catalog)


def tags(catalog: Catalog, kind: Kind, names: list[bytes]) -> list[list[bytes]]:
    return catalog.link.ask(fields(catalog.keys.tags[kind], names, _parse_tags))


def tagged(catalog: Catalog, kind: Kind, tag: bytes) -> list[bytes]:
    """The names that have a tag."""
    start = tag + _END
    ends = b"[" + start, b"(" + start + _END
    found = catalog.link.call("ZRANGE", catalog.keys.tagged[kind], *ends, "BYLEX")
    return [each.removeprefix(start) for each in found]


def _parse_tags(text: bytes | None) -> list[bytes]:
    return (text or b"").split(_END)[:-1]


def _write_tags(catalog: Catalog, keys: Sequence[bytes], tags: Mapping[bytes, list[bytes]]) -> None:
    listed = [(name, b"".join(tag + _END for tag in own)) for name, own in tags.items()]
    for at in range(0, len(listed), _TAGGED_A_WRITE):
        words = chain.from_iterable(listed[at : at + _TAGGED_A_WRITE])
        catalog.link.write([("EVALSHA", _TAG.sha, 2, *keys, *words)])


def set_labels(catalog: Catalog, kind: Kind, labels: Mapping[bytes, bytes]) -> None:
    """An empty label removes the one there is."""
    _write_labels(catalog, catalog.keys.labels[kind], labels)
    _announce(catalog)


def draft(catalog: Catalog, definition: Definition, kind: Kind, display: Display) -> list[bytes]:
    """Write these among a draft's keys. Returns each such key, and the key it is to replace."""
    keys = catalog.keys
    real = [each[kind] for each in (keys.labels, keys.hidden, keys.tags, keys.tagged)]
    drafted = [keys.drafted(key, definition.generation) for key in real]
    _write_labels(catalog, drafted[0], display.labels)
    hidden = list(display.hidden)
    for at in range(0, len(hidden), _LABELS_A_WRITE):
        catalog.link.call("SADD", drafted[1], *hidden[at : at + _LABELS_A_WRITE])
    _write_tags(catalog, drafted[2:], display.tags)
    return list(chain.from_iterable(zip(drafted, real, strict=True)))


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
        _write_tags(catalog, (keys.tags[kind], keys.tagged[kind]), {name: []})
    catalog.link.batch(commands)
    catalog.set_note("forgotten", erasures[-1].position)


def _announce(catalog: Catalog) -> None:
    """Readers cache these, and check only a shard's stamp."""
    definition = catalog.read()
    for shard in catalog.shards(definition) if definition else ():
        shard.link.call(*shard.restamp())
