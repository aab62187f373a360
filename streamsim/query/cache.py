"""What a reader remembers of a shard, for as long as the shard's stamp stays the same."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar, cast

CACHED = 250_000
_MOST_KEPT = 32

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


class Kept:
    """Results that follow the whole space, and so change slowly in a large one."""

    def __init__(self) -> None:
        self._results: dict[object, tuple[float, Any]] = {}

    def get(self, key: object, work_out: Callable[[], tuple[_Value, float]]) -> _Value:
        """`work_out` gives a result, and for how many seconds it will do."""
        until, result = self._results.get(key, (0.0, None))
        if time.monotonic() >= until:
            result, seconds = work_out()
            if len(self._results) > _MOST_KEPT:
                self._results = {}
            self._results[key] = time.monotonic() + seconds, result
        return cast(_Value, result)
