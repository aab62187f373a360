"""What a reader remembers of a shard, for as long as the shard's stamp stays the same."""

from collections.abc import Iterable, Sequence
from typing import Generic, TypeVar

CACHED = 250_000

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


class StaleError(Exception):
    """The shard has changed in a way that voids what was cached."""


class Cache(dict[_Key, _Value], Generic[_Key, _Value]):
    """It starts afresh when it is full. Other threads may use it at the same time."""

    def look_up(self, keys: Sequence[_Key]) -> tuple[list[_Value | None], list[_Key]]:
        """The values, with `None` for each that it lacks, and the keys of those."""
        values = list(map(self.get, keys))
        if None not in values:
            return values, []
        return values, [key for key, value in zip(keys, values, strict=True) if value is None]

    def learn(self, keys: Iterable[_Key], values: Iterable[_Value | None]) -> dict[_Key, _Value]:
        found = {key: value for key, value in zip(keys, values, strict=True) if value is not None}
        if len(self) > CACHED:
            self.clear()
        self.update(found)
        return found
