"""Bringing what the release 0.1.0 stored under today's rules, when a space is opened.

It could hold two spellings of one id, and times taken from an entry's id that was no time. A
rebuild puts both right, and nearly every space needs none.
"""

import logging

from streamsim.engine.tuning import Tuning
from streamsim.errors import OverloadedError, StreamsimError
from streamsim.events.ids import KINDS
from streamsim.events.times import MAX_AHEAD_MS
from streamsim.format.definition import Definition
from streamsim.format.positions import order
from streamsim.operations.copying import leader
from streamsim.operations.spellings import compose_display, has_other_spellings
from streamsim.store import health
from streamsim.store.catalog import Catalog


def upgrade(catalog: Catalog, definition: Definition) -> None:
    """What this process may not or cannot do now is left for the next that opens the space."""
    try:
        settled = _is_settled(catalog, definition)
        if _needs_rebuild(catalog, definition):
            _rebuild(catalog, definition)
        compose_display(catalog)
        if settled:
            catalog.set_note("upgraded", "1")
    except StreamsimError:
        pass  # as with a producer's ACL


def _is_settled(catalog: Catalog, definition: Definition) -> bool:
    """Whether no batch or worker of the old release can add an id after we have looked."""
    workers = catalog.workers.alive()
    for shard in catalog.shards(definition):
        found = shard.link.ask(shard.reads.checkpoint)
        if found.history is None and (workers or found.in_batch):
            return False
    return True


def _needs_rebuild(catalog: Catalog, definition: Definition) -> bool:
    shard = leader(catalog, definition)
    state = shard.read_state()
    if order(state.position)[0] > shard.link.now_ms() + MAX_AHEAD_MS:
        return True
    stored = (
        shard.link.ask(shard.reads.names(kind, range(state.issued()[kind]))) for kind in KINDS
    )
    return has_other_spellings(definition, shard, [list(filter(None, each)) for each in stored])


def _rebuild(catalog: Catalog, definition: Definition) -> None:
    log = logging.getLogger("streamsim")
    if catalog.note("unmerged") and not _has_room(catalog, definition):
        raise OverloadedError  # it has been tried, and must not fill Redis at every start
    catalog.set_note("unmerged", "the upgrade has not finished")

    from streamsim.operations.building import ConflictError
    from streamsim.operations.rebuild import rebuild

    log.info("Upgrading the space %r, just this once...", catalog.name)
    try:
        rebuild(catalog, {}, False, Tuning())
    except ConflictError:
        raise  # that rebuild will do it
    except StreamsimError as error:
        catalog.set_note("unmerged", str(error))
        log.warning("The space %r could not be upgraded: %s", catalog.name, error)
        raise


def _has_room(catalog: Catalog, definition: Definition) -> bool:
    servers = health.inspect_all(shard.link for shard in catalog.shards(definition))
    return all(s.headroom_bytes is None or s.headroom_bytes > s.used_bytes for s in servers)
