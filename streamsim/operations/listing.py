"""Listing all of a space's ratings."""

from collections.abc import Iterator

from streamsim.events.table import REMOVED
from streamsim.events.times import plain_ms
from streamsim.format.definition import Definition
from streamsim.operations.copying import one_history
from streamsim.operations.snapshot import Snapshot
from streamsim.store.catalog import Catalog


def all_ratings(
    catalog: Catalog, definition: Definition
) -> Iterator[tuple[str, str, float, float]]:
    precision = definition.precision
    with one_history(catalog, definition):
        snapshot = Snapshot(catalog.shards(definition)[0], definition)
        for table in snapshot.whole(snapshot.tables()):
            found = table.rows.compress(table.rows["steps"] != REMOVED)
            users, items = (list(map(bytes.decode, names)) for names in table.names)
            yield from zip(
                map(users.__getitem__, found["user"].tolist()),
                map(items.__getitem__, found["item"].tolist()),
                precision.to_rating(found["steps"]).tolist(),
                (ms / 1000 if ms % 1000 else ms // 1000 for ms in plain_ms(found["ms"]).tolist()),
                strict=True,
            )
