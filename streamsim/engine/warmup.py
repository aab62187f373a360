"""Loading the kernels ahead of need, so that a standby can take over without a pause."""

from functools import cache

from streamsim.engine.protocol.consumer import Consumer
from streamsim.engine.tuning import Tuning
from streamsim.store.catalog import Catalog
from streamsim.store.log import Log
from streamsim.store.servers import open_server


@cache
def warm_up() -> None:
    """Apply two events in memory, which calls every kernel with the types that real ones do."""
    catalog = Catalog(open_server("memory://"), "warmup", {})
    definition = catalog.ensure()
    for user in b"a", b"b":
        Log(catalog).append([b"user", user, b"item", b"i", b"rating", b"1"])
    consumer = Consumer(catalog, definition, catalog.shards(definition)[0], Tuning())
    with consumer.turn() as turn:
        assert turn
        turn.apply_next()


if __name__ == "__main__":  # fills numba's cache, for the Dockerfile and the test scripts
    warm_up()
