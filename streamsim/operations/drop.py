"""Removing a space. It needs neither the log nor a lease, so it works when memory is full."""

from contextlib import suppress

from streamsim.errors import FormatError
from streamsim.store import sweep
from streamsim.store.catalog import Catalog


def drop(catalog: Catalog) -> bool:
    """Returns whether there was anything to remove."""
    # Listed first, because a producer may start the space afresh at any moment after this.
    doomed = sweep.generations(catalog)
    shards = []
    with suppress(FormatError):
        if definition := catalog.read():
            shards = catalog.shards(definition)
    keys = catalog.keys
    removed = catalog.link.call(
        "UNLINK", keys.meta, keys.log, keys.clock, *keys.labels, *keys.hidden
    )
    for shard in shards:
        shard.retire()
    sweep.sweep(catalog, doomed)
    return bool(removed or doomed)
