"""Deleting the generations that a space no longer uses. It works when memory is full."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from secrets import token_hex

from streamsim.store.catalog import Catalog

BUILD = "build:"
"""How the pin of a rebuild or a restore is named."""

_SHARD_KEY = re.compile(rb"streamsim:\{([^}]+)\}:([0-9a-f]{8}):")


def generations(catalog: Catalog) -> set[str]:
    """All that have a key, including those that an interrupted rebuild left."""
    return {generation for page in _scan(catalog) for _, generation in page}


def clear_up(catalog: Catalog) -> None:
    """Delete every generation but the current one. Only for the one builder."""
    found = generations(catalog)
    catalog.retire_previous()
    current = catalog.read()
    sweep(catalog, found - {current.generation} if current else found)
    catalog.link.call("HDEL", catalog.keys.meta, "drafted")


def builders(catalog: Catalog) -> list[str]:
    return [name for name in catalog.pins.alive() if name.startswith(BUILD)]


def abandoned(catalog: Catalog) -> bool:
    """Whether a build died, leaving its copy of the data behind."""
    drafted = catalog.link.call("HEXISTS", catalog.keys.meta, "drafted")
    return bool(drafted) and not builders(catalog)


def clear_abandoned(catalog: Catalog) -> None:
    if abandoned(catalog):
        with catalog.pins.member(name := BUILD + token_hex(4)):
            if builders(catalog) == [name]:
                clear_up(catalog)


def sweep(catalog: Catalog, doomed: Collection[str]) -> None:
    for page in _scan(catalog) if doomed else ():
        for (tag, generation), keys in page.items():
            if generation in doomed:
                catalog.server.link(tag).call("UNLINK", *keys)
    marks = catalog.link.call("HKEYS", catalog.keys.meta)
    prefixes = tuple(f"applied:{generation}:".encode() for generation in doomed)
    if stale := [field for field in marks if field.startswith(prefixes)]:
        catalog.link.call("HDEL", catalog.keys.meta, *stale)


def _scan(catalog: Catalog) -> Iterator[dict[tuple[str, str], list[bytes]]]:
    """The shards' keys by tag and generation, a page at a time."""
    pattern = f"streamsim:{{{catalog.name}[/}}]*"  # a space's name has no special characters
    for link in catalog.server.links_to_all(catalog.keys.tag):
        cursor = None
        while cursor != b"0":
            cursor, keys = link.call("SCAN", cursor or 0, "MATCH", pattern, "COUNT", 2000)
            page = defaultdict(list)
            for key in keys:
                if match := _SHARD_KEY.match(key):
                    page[match[1].decode(), match[2].decode()].append(key)
            yield page
