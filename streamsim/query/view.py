"""A reader's picture of a space, and keeping it current."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import numpy as np

from streamsim.errors import DamageError, SettingsError
from streamsim.events.columns import Array
from streamsim.events.ids import Kind
from streamsim.events.precision import Rounding
from streamsim.format.definition import Definition
from streamsim.format.keys import shard_of
from streamsim.measures.formulas import Context
from streamsim.query.cache import Cache, Kept, StaleError
from streamsim.query.reader import Reader
from streamsim.store import display
from streamsim.store.catalog import Catalog
from streamsim.store.shard import HALTED

_P = ParamSpec("_P")
_T = TypeVar("_T")

_ATTEMPTS = 20
_NO_ORDINALS = np.empty(0, int)


class _Members(NamedTuple):
    ordinals: Array
    unknown: list[bytes]
    issued: tuple[int, ...]
    """Changes when an ordinal is issued."""


class View:
    """One generation of a space. A space that does not exist reads as one with nothing in it."""

    def __init__(self, catalog: Catalog) -> None:
        stored = catalog.read()
        self.catalog = catalog
        self.exists = stored is not None
        self.definition = stored or Definition(catalog.proposed, Rounding.SLIGHT, "none", ())
        self.settings = self.definition.settings
        self.context = Context(self.settings.precision.step)
        self.readers = [Reader(shard) for shard in catalog.shards(self.definition)]
        self._damaged = any(reader.damaged for reader in self.readers)
        self._labels: tuple[Cache[bytes, str], ...] = Cache(), Cache()
        self._hidden: dict[Kind, set[bytes]] = {}
        self._members: Cache[tuple[Reader, Kind, bytes], _Members] = Cache()
        self.kept = Kept()
        self.indexes: dict[Kind, Any] = {}
        """For `search`."""
        if stored and not all(reader.stamp for reader in self.readers):
            raise StaleError

    def reader_of(self, name: bytes) -> Reader:
        """The shard with an id's row. Every shard has all the ratings."""
        readers = self.readers
        return readers[shard_of(name, len(readers))] if len(readers) > 1 else readers[0]

    def labels(self, kind: Kind, names: list[bytes]) -> list[str | None]:
        """Cached like the two below, so good only in a query that also checks a shard's stamp."""
        labels = self._labels[kind].through(names, partial(display.labels, self.catalog, kind))
        return [label or None for label in labels]

    def hidden(self, kind: Kind) -> set[bytes]:
        if kind not in self._hidden:
            self._hidden[kind] = display.hidden(self.catalog, kind)
        return self._hidden[kind]

    def hidden_ordinals(self, reader: Reader, kind: Kind) -> Array:
        if not self.hidden(kind):
            return _NO_ORDINALS
        return self._ordinals(reader, kind, b"", partial(self.hidden, kind))

    def tagged_ordinals(self, reader: Reader, kind: Kind, tag: bytes) -> Array:
        return self._ordinals(reader, kind, tag, partial(display.tagged, self.catalog, kind, tag))

    def _ordinals(
        self, reader: Reader, kind: Kind, tag: bytes, names: Callable[[], Iterable[bytes]]
    ) -> Array:
        """A name can be tagged or hidden before it has an ordinal, so those are asked for again."""
        known = self._members.get((reader, kind, tag)) or _Members(_NO_ORDINALS, [*names()], ())
        if known.unknown and known.issued != (issued := reader.issuance(kind)):
            found = reader.ordinals(kind, known.unknown)
            new = np.array([each for each in found if each is not None], int)
            unknown = [name for name, n in zip(known.unknown, found, strict=True) if n is None]
            known = _Members(np.append(known.ordinals, new), unknown, issued)
        self._members.learn([(reader, kind, tag)], [known])
        return known.ordinals

    def require(self, kind: Kind) -> None:
        """Raise unless the space has sound pairs of this kind."""
        if self._damaged:
            for reader in self.readers:
                reader.ask(reader.reads.serial)  # it may have been rebuilt since
            raise DamageError(HALTED)
        if kind not in self.settings.kinds and self.exists:
            raise SettingsError(
                f"the space {self.catalog.name!r} compares only {kind.other.plural}; "
                f"to compare {kind.plural} too, run "
                f"`streamsim rebuild --compare both --space {self.catalog.name}`"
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
                self._catalog.link.pause(0.002 * attempt)
            except SettingsError:
                if view is None or view.definition == self._catalog.read():
                    raise
                self._view = None
        raise DamageError("some of its keys are missing")
