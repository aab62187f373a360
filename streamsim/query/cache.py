"""What a reader remembers of a shard, for as long as the shard's stamp stays the same."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

CACHED = 250_000

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class StaleError(Exception):
    """The shard has changed in a way that voids what was cached."""


class Cache(dict[_Key, _Value], Generic[_Key, _Value]):
    """It starts afresh when it is full. Other threads may use it at the same time."""

    def through(
        self, keys: Sequence[_Key], fetch: Callable[[list[_Key]], Iterable[Any]]
    ) -> list[Any]:
        """The values, after fetching those that it lacks. `None` is not kept."""
        values = list(map(self.get, keys))
        if None not in values:
            return values
        missing = [key for key, value in zip(keys, values, strict=True) if value is None]
        return list(map(self.learn(missing, fetch(missing)).get, keys, values))

    def learn(self, keys: Iterable[_Key], values: Iterable[_Value | None]) -> dict[_Key, _Value]:
        found = {key: value for key, value in zip(keys, values, strict=True) if value is not None}
        if len(self) > CACHED:
            self.clear()
        self.update(found)
        return found
