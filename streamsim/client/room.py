"""Turning producers away while Redis still has the room to work in."""

import math
from collections.abc import Sequence

from streamsim.engine.sizing import ratings_bytes
from streamsim.errors import OverloadedError
from streamsim.events.ids import KINDS
from streamsim.events.table import Events
from streamsim.format.definition import Definition
from streamsim.format.state import State
from streamsim.store import health
from streamsim.store.catalog import Catalog

_LEAST_EVENT_BYTES = 60
_TELLING_EVENTS = 10_000  # fewer say little about how often ids come again


def events_that_fit(
    catalog: Catalog, definition: Definition, waiting: int, tables: Sequence[Events]
) -> float:
    """How many to log before looking again. Raises if none fit, or not all of these tables.

    All that waits must fit once it is applied, if need be in the overdraft, so that an erasure
    behind it can be reached. Pairs are not counted, because they give way.
    """
    shards, coming = catalog.shards(definition), sum(len(table.rows) for table in tables)
    links = {catalog.link, *(shard.link for shard in shards)}
    memories = list(filter(None, map(health.require_safe, links)))
    if any(memory.free_bytes <= 0 for memory in memories):
        raise OverloadedError(
            f"Redis at {catalog.server.where} is out of memory. Lookups and erasures still work; "
            "raise its maxmemory or drop a space, then try again"
        )
    room_bytes = min((m.free_bytes + m.overdraft_bytes for m in memories), default=math.inf)
    event_bytes = shards[0].sharing * _event_bytes(shards[0].read_state(), tables, coming)
    if (fitting := room_bytes / event_bytes - waiting) < max(1, coming):
        raise OverloadedError(
            f"Redis at {catalog.server.where} would be out of memory with {waiting + coming:,} "
            "events applied. Nothing was logged; call wait(), send fewer at a time, or raise its "
            "maxmemory"
        )
    return min([fitting, *(1 + memory.free_bytes / event_bytes for memory in memories)])


def _event_bytes(state: State, tables: Sequence[Events], coming: int) -> float:
    """Most of it is for new ids, so it goes by how many the space and the tables have."""
    so_far = ratings_bytes(state.ratings, *state.issued()) / max(state.ratings, _TELLING_EVENTS)
    found = [_LEAST_EVENT_BYTES, so_far]
    if coming >= _TELLING_EVENTS:
        ids = (len(set().union(*(table.names[kind] for table in tables))) for kind in KINDS)
        found.append(ratings_bytes(coming, *ids) / coming)
    return max(found)
