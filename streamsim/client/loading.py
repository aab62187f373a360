"""Bringing events into a space in bulk."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from streamsim.client.producer import Part, Producer, as_parts
from streamsim.client.waiting import Waiter
from streamsim.engine.choice import foresee
from streamsim.events.columns import Array
from streamsim.events.ids import KINDS
from streamsim.events.settings import Settings
from streamsim.format import erasures
from streamsim.store import foresight, health
from streamsim.store.catalog import Catalog
from streamsim.store.hashes import scan_hash
from streamsim.store.sources import Source

if TYPE_CHECKING:
    from streamsim.files.ratings import Ratings
    from streamsim.files.reading import Target


class Loader:
    def __init__(self, catalog: Catalog, producer: Producer, waiter: Waiter) -> None:
        self._catalog, self._producer, self._waiter = catalog, producer, waiter
        self.precision = producer.precision
        self.log_tables = producer.rate_tables

    def target(self) -> "Target":
        """What the reader of files needs to know."""
        from streamsim.files.reading import Target

        return Target(*self.precision(), "repeats" in self._catalog.requested, self._spans)

    def _spans(self, rating: float) -> bool:
        if (definition := self._catalog.read()) is None:
            return False
        shard = self._catalog.shards(definition)[0]
        to_rating = definition.settings.precision.to_rating
        ends = shard.link.ask(shard.reads.rating_range)
        return ends is not None and to_rating(ends[0]) <= rating <= to_rating(ends[1])

    def source(self, name: str) -> Source:
        """For numbered records, each of which is to be logged once."""
        return Source(self._catalog, name)

    def room_bytes(self, settings: Settings) -> int | None:
        """How much a load may take, or `None` if Redis does not say."""
        catalog = self._catalog
        if (free := catalog.free_bytes(settings.shards)) is None:
            return None
        # A file may repeat what the space holds, as when a load is run again, which takes no more.
        definition = catalog.read()
        holds_some = definition and catalog.shards(definition)[0].read_state().ratings
        servers = health.inspect_all(catalog.server.links_to_all(catalog.keys.tag))
        return free + (sum(server.used_bytes for server in servers) if holds_some else 0)

    def foresee(self, ratings: "Ratings", settings: Settings) -> list[Array]:
        """Which of their users, and which of their items, will be wide."""
        room_bytes = self.room_bytes(settings)
        return foresee(ratings.totals, settings, room_bytes, self._waiter.tuning)

    def announcing(self, ratings: "Ratings", settings: Settings) -> AbstractContextManager[None]:
        """Create the space, and for the length of a load tell its workers what is foreseen."""
        shards = self._catalog.shards(self._catalog.ensure(settings))
        names = [ratings.names(kind) for kind in KINDS]
        return foresight.announcing(shards, names, self.foresee(ratings, settings))

    def count_erased(self, ratings: "Ratings") -> int:
        """How many of these users and items were once erased."""
        if (definition := self._catalog.read()) is None:
            return 0
        shard = self._catalog.shards(definition)[0]
        if not (marks := scan_hash(shard.link, shard.keys.erased)):
            return 0
        look_up = partial(map, marks.get)
        times = (erasures.times(definition.secrets, k, ratings.names(k), look_up) for k in KINDS)
        return sum(int((erased_ms != erasures.NEVER).sum()) for erased_ms in times)

    def count_duplicates(self) -> int:
        """The events that have been skipped so far, because their key had been used."""
        return self._catalog.shards(self._catalog.existing())[0].read_state().duplicates

    def log(
        self,
        ratings: "Ratings",
        settings: Settings,
        on_progress: Callable[[int], None],
        *,
        again: bool = False,
    ) -> str:
        """Log checked ratings, at the pace at which they are applied. Returns the last position.

        Each file's key is its content, so that rows which were loaded before are skipped.
        """

        def counted() -> Iterator[Part]:
            done = 0
            for rows in ratings.files:
                key = b"" if again else b"load:" + ratings.digest(rows)
                for table, part in as_parts(ratings.tables(rows), len(rows), key):
                    yield table, part
                    on_progress(done := done + len(table.rows))

        waiter = self._waiter
        self._catalog.ensure(settings)
        if ratings.count <= waiter.tuning.batch_events:  # then nothing would be read twice
            waiter.tuning = replace(waiter.tuning, cache_bytes=0)
        wait = partial(waiter.wait, None, None, True)
        return self._producer.rate_paced(counted(), settings.decimals, wait)
