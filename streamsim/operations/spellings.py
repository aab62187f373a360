"""Ids that were stored before ids were composed, and so may be another spelling of one id."""

from collections.abc import Sequence

from streamsim.events.ids import KINDS, composed
from streamsim.format import erasures
from streamsim.format.definition import Definition
from streamsim.store import display
from streamsim.store.catalog import Catalog
from streamsim.store.hashes import scan_hash
from streamsim.store.shard import Shard


def has_other_spellings(
    definition: Definition, shard: Shard, names: Sequence[Sequence[bytes]]
) -> bool:
    """Whether any of each kind's names is not composed, or was erased under its decomposed form."""
    for kind in KINDS:
        accented = [name for name in names[kind] if not name.isascii()]
        if any(composed(name) != name for name in accented):
            return True
        others = set(map(erasures.decomposed, accented)).difference(accented)
        marks = [erasures.mark(key, kind, name) for key in definition.secrets for name in others]
        if any(shard.link.ask(shard.reads.erased(marks))):
            return True
    return False


def compose_display(catalog: Catalog) -> None:
    """Move labels and hidden ids to the composed spelling. A label that is there already stays."""
    for kind in KINDS:
        labels = scan_hash(catalog.link, catalog.keys.labels[kind])
        if moved := [name for name in labels if composed(name) != name]:
            added = {composed(name): labels.get(composed(name), labels[name]) for name in moved}
            display.set_labels(catalog, kind, added)
            display.set_labels(catalog, kind, dict.fromkeys(moved, b""))
    for kind in KINDS:
        moved = [name for name in display.hidden_as_stored(catalog, kind) if composed(name) != name]
        display.set_hidden(catalog, kind, list(map(composed, moved)), True)
        display.set_hidden(catalog, kind, moved, False)
