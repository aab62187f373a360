"""Drafting a generation, switching to it, and deleting those that a space no longer uses.

A process may stall at any point, for any time. So the pin that it renews only tells others whether
to wait. What allows a switch or a deletion is the name in `meta`, which the next builder replaces.
Deleting works when memory is full.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from secrets import token_hex
from typing import TypeAlias

from streamsim.format.definition import Definition
from streamsim.format.keys import GENERATION_KEY, ShardKeys
from streamsim.store.catalog import Catalog
from streamsim.store.scripts import Script
from streamsim.store.shard import Shard

_PIN = "build:"
_NAME, _SWITCH = Script("builder"), Script("switch")

Found: TypeAlias = dict[str, set[str]]
"""Generations, each with the hash tags of its keys."""


class Builder:
    """The one process that may draft and delete a space's generations."""

    def __init__(self, catalog: Catalog) -> None:
        self.name = _PIN + token_hex(4)
        self._catalog = catalog
        self._drafts: set[str] = set()

    def take_over(self) -> None:
        """Turn out any other builder, and delete what it has left."""
        self._set_name(self.name)
        self._clear_up()

    def is_in_charge(self) -> bool:
        return self._look()[0]

    def own(self, draft: Definition) -> None:
        self._drafts.add(draft.generation)

    def switch(
        self, old: Definition | None, new: Definition, position: str, renames: Sequence[bytes] = ()
    ) -> bool:
        """Make a draft current, if `old` still is and the log still goes on from `position`."""
        catalog = self._catalog
        for shard in catalog.shards(new):
            shard.link.write([shard.restamp()])  # its replicas must have it before the old one goes
        keys = catalog.keys.meta, catalog.keys.log, *renames
        arguments = self.name, old.text if old else b"", new.text, position
        (switched,) = catalog.link.write([("EVALSHA", _SWITCH.sha, len(keys), *keys, *arguments)])
        catalog.retire_previous()
        return bool(switched)

    def leave(self) -> None:
        self._clear_up()
        self._set_name("", self.name)

    def _clear_up(self) -> None:
        """Delete every generation but the current one or, once turned out, just our own drafts.

        They are listed before we look who is in charge. If it is still we, nobody else can ever
        switch to one of them, so it is safe to delete them however much later that is.
        """
        found = find(self._catalog, begun_only=self._look()[1] is None)
        in_charge, current = self._look()
        self._catalog.retire_previous()
        doomed = set(found if in_charge else self._drafts) - {current}
        delete(self._catalog, {each: found.get(each, set()) for each in doomed})

    def _look(self) -> tuple[bool, str | None]:
        """Whether we are in charge, and the current generation."""
        name, text = self._catalog.link.call(
            "HMGET", self._catalog.keys.meta, "drafted", "definition"
        )
        return name == self.name.encode(), Definition.parse(text).generation if text else None

    def _set_name(self, *names: str) -> None:
        self._catalog.link.write([("EVALSHA", _NAME.sha, 1, self._catalog.keys.meta, *names)])


def builders(catalog: Catalog) -> list[str]:
    """Those that are alive."""
    return [name for name in catalog.pins.alive() if name.startswith(_PIN)]


def abandoned(catalog: Catalog) -> bool:
    """Whether a builder died, leaving its copy of the data behind."""
    drafted = catalog.link.call("HEXISTS", catalog.keys.meta, "drafted")
    return bool(drafted) and not builders(catalog)


def clear_abandoned(catalog: Catalog) -> None:
    if abandoned(catalog):
        builder = Builder(catalog)
        with catalog.pins.member(builder.name):
            if builders(catalog) == [builder.name]:
                builder.take_over()
                builder.leave()


def find(catalog: Catalog, *, begun_only: bool = False) -> Found:
    """All that have a key. One with only stamps may be a first write's, which is about to count."""
    found = defaultdict(set)
    for page in _scan(catalog):
        for (tag, generation), keys in page.items():
            if not begun_only or not all(key.endswith(b":stamp") for key in keys):
                found[generation].add(tag)
    return found


def delete(catalog: Catalog, doomed: Found) -> None:
    # Without its state and stamp, nobody can add keys to a shard behind the scan.
    for generation, tags in doomed.items():
        for tag in tags:
            Shard(0, ShardKeys(tag, generation), catalog.server.link(tag)).retire()
    for page in _scan(catalog) if doomed else ():
        for (tag, generation), keys in page.items():
            if generation in doomed:
                catalog.server.link(tag).call("UNLINK", *keys)
    prefixes = tuple(f"applied:{generation}:".encode() for generation in doomed)
    catalog.remove_fields(catalog.fields_under(prefixes))


def _scan(catalog: Catalog) -> Iterator[dict[tuple[str, str], list[bytes]]]:
    """The generations' keys by tag and generation, a page at a time."""
    pattern = catalog.keys.pattern
    for link in catalog.server.links_to_all(catalog.keys.tag):
        for keys in link.scan(pattern):
            page = defaultdict(list)
            for key in keys:
                if match := GENERATION_KEY.match(key):
                    page[match[1].decode(), match[2].decode()].append(key)
            yield page
