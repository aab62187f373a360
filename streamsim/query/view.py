"""A reader's picture of a space, and keeping it current."""

import time
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

from numpy.typing import NDArray

from streamsim.errors import DamageError, SettingsError
from streamsim.events.ids import Kind
from streamsim.events.precision import Rounding
from streamsim.format.definition import Definition
from streamsim.measures.formulas import Context
from streamsim.query.reader import CACHED, ShardReader, StaleError
from streamsim.store import display
from streamsim.store.catalog import Catalog
from streamsim.store.shard import HALTED, shard_of

_P = ParamSpec("_P")
_T = TypeVar("_T")

_ATTEMPTS = 20


class View:
    """One generation of a space. A space that does not exist reads as one with nothing in it."""

    def __init__(self, catalog: Catalog) -> None:
        stored = catalog.read()
        self.catalog = catalog
        self.exists = stored is not None
        self.definition = stored or Definition(catalog.proposed, Rounding.SLIGHT, "none", ())
        self.settings = self.definition.settings
        self.context = Context(self.settings.precision.step)
        self.shards = [ShardReader(shard) for shard in catalog.shards(self.definition)]
        self._damaged = any(reader.damaged for reader in self.shards)
        self._labels: tuple[dict[bytes, str | None], ...] = ({}, {})
        self._hidden: dict[Kind, set[bytes]] = {}
        self._hidden_ids: dict[tuple[ShardReader, Kind], NDArray[Any]] = {}
        if stored and not all(reader.stamp for reader in self.shards):
            raise StaleError

    def owner(self, name: bytes) -> ShardReader:
        """The shard with an id's row. Every shard has all the ratings."""
        shards = self.shards
        return shards[shard_of(name, len(shards))] if len(shards) > 1 else shards[0]

    def labels(self, kind: Kind, names: list[bytes]) -> list[str | None]:
        """Cached like the two below, so good only in a query that also checks a shard's stamp."""
        cache = self._labels[kind]
        try:
            return list(map(cache.__getitem__, names))
        except KeyError:
            labels = display.labels(self.catalog, kind, names)
        if len(cache) > CACHED:
            cache.clear()
        cache.update(zip(names, labels, strict=True))
        return labels

    def hidden(self, kind: Kind) -> set[bytes]:
        if kind not in self._hidden:
            self._hidden[kind] = display.hidden(self.catalog, kind)
        return self._hidden[kind]

    def hidden_ids(self, reader: ShardReader, kind: Kind) -> NDArray[Any]:
        if (reader, kind) not in self._hidden_ids:
            self._hidden_ids[reader, kind] = reader.known_ids(kind, self.hidden(kind))
        return self._hidden_ids[reader, kind]

    def check_shown(self, kind: Kind, names: list[bytes]) -> None:
        """`hidden_ids` misses an id that was hidden before it had a dense one."""
        if not self.hidden(kind).isdisjoint(names):
            raise StaleError

    def require(self, kind: Kind) -> None:
        """Raise unless the space has sound pairs of this kind."""
        if self._damaged:
            for reader in self.shards:
                reader.read()  # it may have been rebuilt since
            raise DamageError(HALTED)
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
