"""Telling which entries have a key that an earlier one used.

A receipt says which entry made it. So it does no harm if the shard has come further than the
entries that are checked, as when the log is replayed.
"""

from collections import defaultdict
from collections.abc import Iterable

from streamsim.format import entries
from streamsim.format.entries import Fields
from streamsim.format.positions import order
from streamsim.format.receipts import DAY_MS, Key, Receipt
from streamsim.store.shard import Shard


class Duplicates:
    def __init__(self, shard: Shard) -> None:
        self._shard = shard
        self.known: defaultdict[str, set[Receipt]] = defaultdict(set)

    def look_up(self, logged: Iterable[tuple[Fields, int]]) -> None:
        """Fetch the receipts that matter to these entries, each given with its time."""
        wanted: defaultdict[int, list[str]] = defaultdict(list)
        for fields, ms in logged:
            if key := entries.key_of(fields):
                for day in ms // DAY_MS - 1, ms // DAY_MS:
                    wanted[day] += (digest for digest, _ in key.digests())
        for day, digests in wanted.items():
            found = self._shard.link.ask(self._shard.reads.receipts(day, digests))
            for digest, stored in zip(digests, found, strict=True):
                if stored:
                    self.known[digest].add(Receipt.parse(digest, stored))

    def use(self, key: Key, position: str, ms: int) -> list[Receipt] | None:
        """The receipts that an entry makes, or `None` if it is a duplicate."""
        made = []
        for digest, rows in key.digests():
            earlier = [
                receipt
                for receipt in self.known.get(digest, ())
                if order(receipt.position) < order(position) and ms - receipt.ms <= DAY_MS
            ]
            # The parts of one write share its receipt, and know each other by its size.
            if any(not rows or receipt.rows != rows for receipt in earlier):
                return None
            if not earlier:
                made.append(Receipt(digest, ms, position, rows))
        for receipt in made:
            self.known[receipt.digest].add(receipt)
        return made
