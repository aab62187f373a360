"""Labels and hidden ids. They are keyed by name, beside the log, and so outlive a rebuild."""

from collections.abc import Iterable

from streamsim.events.ids import Kind
from streamsim.store.catalog import Catalog
from streamsim.store.link import Command


def forget(catalog: Catalog, ids: Iterable[tuple[Kind, bytes]]) -> None:
    keys = catalog.keys
    commands: list[Command] = []
    for kind, name in ids:
        commands += ("HDEL", keys.labels[kind], name), ("SREM", keys.hidden[kind], name)
    catalog.link.batch(commands)
