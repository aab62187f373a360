"""Which records of a source are in the log, noted in the same write as their events.

A source is a sequence of numbered records, such as a Kafka partition. Its fields in the space's
meta hash start with `source:`. All are integers, because a producer's ACL has HINCRBY but no HSET.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from secrets import randbelow
from typing import NamedTuple, TypeAlias

from streamsim.events.table import EVENT, Event, Events
from streamsim.format import entries
from streamsim.format.receipts import Key
from streamsim.store.catalog import Catalog
from streamsim.store.log import Log
from streamsim.store.requests import counted_words, pairs
from streamsim.store.scripts import Script

WRITE_BYTES = 350_000
"""The most to send at once. A server may limit a client's query buffer to 1 MB."""

_APPEND = Script("source_append")
_PREFIX = b"source:"
_WORD_BYTES = 12  # the most that the protocol adds to a short argument


class Invalid(NamedTuple):
    """A record that is not an event."""

    reason: str
    value: bytes


class Keyed(NamedTuple):
    event: Event
    key: bytes


Content: TypeAlias = Event | Keyed | Invalid


class Span(NamedTuple):
    """Two records that are in the log, with all those between them."""

    first: int
    first_checksum: int
    last: int
    last_checksum: int


def size_bytes(content: Content) -> int:
    """What it adds to a write."""
    if isinstance(content, Invalid):
        return sum(len(word) + _WORD_BYTES for word in entries.invalid(*content))
    if isinstance(content, Keyed):
        return size_bytes(content.event) + len(content.key) + 20 * _WORD_BYTES
    return len(content.user) + len(content.item) + 2 + EVENT.itemsize


def noted(catalog: Catalog) -> tuple[dict[str, int], str]:
    """The fields of all sources, and the log's last position, as they were at one moment."""

    def fields() -> dict[str, int]:
        stored = pairs(catalog.link.call("HGETALL", catalog.keys.meta))
        return {name.decode(): int(n) for name, n in stored.items() if name.startswith(_PREFIX)}

    while True:
        before, position = fields(), Log(catalog).extent().last
        if fields() == before:
            return before, position


def reset(catalog: Catalog, fields: Mapping[str, int]) -> None:
    """For when logged records may be gone, so that those which these do not cover can be read."""
    catalog.remove_fields(catalog.fields_under(_PREFIX))
    for name, value in fields.items():
        catalog.set_note(name, str(value))


def _as_entries(contents: Sequence[Content], decimals: int) -> Iterator[entries.Fields]:
    """Events stay in order, and those that have no key are packed together."""
    events = (each for each in contents if not isinstance(each, Invalid))
    for _, run in groupby(events, type):
        some = list(run)
        if plain := [each for each in some if isinstance(each, Event)]:
            yield entries.packed(Events.of(plain), decimals)
        for event, key in (each for each in some if isinstance(each, Keyed)):
            yield entries.keyed(entries.packed(Events.of([event]), decimals), Key(key))
    yield from (entries.invalid(*each) for each in contents if isinstance(each, Invalid))


class Source:
    def __init__(self, catalog: Catalog, name: str) -> None:
        self._link = catalog.link
        self._keys = catalog.keys
        self._prefix = f"source:{name}:"
        self._fields: dict[str, int] = {}
        self.refresh()

    @property
    def spans(self) -> list[Span]:
        """As of the last `refresh` or `append`."""
        return [
            Span(*(self._fields[f"{index}:{name}"] for name in Span._fields))
            for index in range(self._fields.get("spans", 0))
        ]

    def refresh(self) -> None:
        stored, prefix = pairs(self._link.call("HGETALL", self._keys.meta)), self._prefix.encode()
        self._fields = {
            field.removeprefix(prefix).decode(): int(value)
            for field, value in stored.items()
            if field.startswith(prefix)
        }

    def append(self, contents: Sequence[Content], decimals: int, index: int, span: Span) -> bool:
        """Log records, and put the span that covers them at an index of `spans`, or just past it.

        If the spans have changed meanwhile, this only refreshes them, and returns false.
        """
        logged = list(_as_entries(contents, decimals))
        changes = {f"{index}:{name}": value for name, value in span._asdict().items()}
        changes["spans"] = max(index + 1, len(self.spans))
        # By a random step, so that no version comes back after the fields have been cleared.
        changes["version"] = self._fields.get("version", 0) + 1 + randbelow(2**24)
        return self._write(logged, len(contents) - len(logged), changes)

    def confirm(self) -> bool:
        """Whether `spans` still holds, on the replicas too. If not, it is refreshed."""
        return self._write([], 0, {"version": self._fields["version"]})

    def _write(
        self, logged: Sequence[entries.Fields], packed: int, changes: Mapping[str, int]
    ) -> bool:
        increments = {"packed": packed} | {
            self._prefix + name: value - self._fields.get(name, 0)
            for name, value in changes.items()
        }
        command = (
            *("EVALSHA", _APPEND.sha, 2, self._keys.log, self._keys.meta),
            *(f"{self._prefix}version", self._fields.get("version", 0)),
            len(increments),
            *(word for increment in increments.items() for word in increment),
            *counted_words(logged),
        )
        # Harmless to repeat after a lost reply: a second run finds another version.
        (written,) = self._link.write([command])
        if written:
            self._fields |= changes
        else:
            self.refresh()
        return bool(written)
