"""Noticing a loss that leaves no trace in Redis, which takes a worker that knew the space.

A drop is told from a loss by the roster of workers. A drop leaves it alone, and a loss takes it.
"""

from streamsim.format.definition import Definition
from streamsim.format.positions import Furthest
from streamsim.store import health
from streamsim.store.catalog import Catalog
from streamsim.store.log import Log
from streamsim.store.roster import LIFE_MS


class Witness:
    """One worker's memory of its space."""

    def __init__(self, catalog: Catalog, name: str) -> None:
        self.furthest = Furthest()
        self._catalog = catalog
        self._name = name
        self._known: Definition | None = None
        self._forgotten = False
        self._history = ""

    def register(self, definition: Definition) -> list[str]:
        """Returns the workers that are alive."""
        names = self._join(LIFE_MS)
        self._known = definition
        return names

    def renew(self, life_ms: int) -> bool:
        """Returns whether Redis had forgotten this worker."""
        self._join(life_ms)
        return self._forgotten

    def _join(self, life_ms: int) -> list[str]:
        added, names = self._catalog.workers.join(self._name, life_ms)
        self._forgotten |= added and self._known is not None
        return names

    def leave(self) -> None:
        self._catalog.workers.leave(self._name)
        self._known, self.furthest = None, Furthest()

    def lost_space(self, stored: Definition | None) -> Definition | None:
        """The definition that Redis has lost, given the one that it has now."""
        known = self._known
        if known and (stored is None or stored.lineage != known.lineage):
            if self._forgotten or not self._catalog.workers.remembers(self._name):
                return known
            self._known, self.furthest = None, Furthest()
        self._forgotten = False
        return None

    def lost_events(self) -> bool:
        """Whether the log has gone back in time. Another worker may have our shards by now."""
        history, lost = health.history(self._catalog.link), False
        if history != self._history:
            lost = not Log(self._catalog).had(*self.furthest.entry)
        self._history = history
        return lost
