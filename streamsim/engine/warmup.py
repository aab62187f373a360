"""Loading the kernels ahead of need, so that a standby can take over without a pause."""

from functools import cache

from streamsim.engine.protocol.consumer import Consumer
from streamsim.engine.tuning import Tuning
from streamsim.format import entries
from streamsim.store.catalog import Catalog
from streamsim.store.log import Log
from streamsim.store.servers import open_server


@cache
def warm_up() -> None:
    """Apply some events in memory, which calls every kernel with the types that real ones do."""
    catalog = Catalog(open_server("memory://"), "warmup", {"window": 1})
    definition = catalog.ensure()
    consumer = Consumer(catalog, definition, catalog.shards(definition)[0], Tuning())
    with consumer.turn() as turn:
        assert turn
        for ms in 0, 1000:  # the second two expire the first
            for user in b"a", b"b":
                Log(catalog).append(entries.plain(user, b"i", "1", ms))
            turn.apply_next()


if __name__ == "__main__":  # fills numba's cache, for the Dockerfile and the test scripts
    warm_up()
