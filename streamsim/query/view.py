"""A reader's picture of a space, and keeping it current."""

import time
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from streamsim.errors import DamageError, SettingsError
from streamsim.events.ids import Kind
from streamsim.measures.formulas import Context
from streamsim.query.reader import ShardReader, StaleError
from streamsim.store.catalog import Catalog, Definition
from streamsim.store.shard import shard_of

_P = ParamSpec("_P")
_T = TypeVar("_T")

_ATTEMPTS = 20


class View:
    """One generation of a space. A space that does not exist reads as one with nothing in it."""

    def __init__(self, catalog: Catalog) -> None:
        stored = catalog.read()
        self.catalog = catalog
        self.exists = stored is not None
        self.definition = stored or Definition(catalog.proposed, "none", "")
        self.settings = self.definition.settings
        self.context = Context(self.settings.precision.step)
        self.shards = [ShardReader(shard) for shard in catalog.shards(self.definition)]
        if stored and not all(reader.stamp for reader in self.shards):
            raise StaleError

    def owner(self, name: bytes) -> ShardReader:
        """The shard with an id's row. Every shard has all the ratings."""
        shards = self.shards
        return shards[shard_of(name, len(shards))] if len(shards) > 1 else shards[0]

    def require(self, kind: Kind) -> None:
        if kind not in self.settings.kinds and self.exists:
            raise SettingsError(
                f"the space {self.catalog.name!r} compares only {kind.other.plural}; "
                f"to compare {kind.plural} too, run `streamsim rebuild --compare both`"
            )


class Viewer:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._view: View | None = None

    def run(
        self, query: Callable[Concatenate[View, _P], _T], *args: _P.args, **kwargs: _P.kwargs
    ) -> _T:
        """Run a query, and again on a fresh view for as long as the one it had goes stale."""
        for attempt in range(_ATTEMPTS):
            view = self._view
            try:
                if view is None or not view.exists:
                    self._view = view = View(self._catalog)
                return query(view, *args, **kwargs)
            except StaleError:
                self._view = None
                time.sleep(0.002 * attempt)
            except SettingsError:
                if view is None or view.definition == self._catalog.read():
                    raise
                self._view = None
        raise DamageError("some of its keys are missing")
