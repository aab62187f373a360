"""Recording what a worker has seen Redis lose."""

from contextlib import suppress
from dataclasses import asdict

from streamsim.engine.tuning import Tuning
from streamsim.errors import InputError
from streamsim.events.settings import Settings
from streamsim.format.definition import Definition
from streamsim.format.state import Halt
from streamsim.operations.building import ConflictError
from streamsim.operations.rebuild import rebuild
from streamsim.store.catalog import Catalog
from streamsim.store.log import Log


def record_lost_space(served: Catalog, lost: Definition, tuning: Tuning) -> None:
    """Put the space back with its settings, halt it, and raise."""
    catalog = Catalog(served.server, served.name, {})
    found = catalog.create(catalog.draft(lost.settings, lost.rounding, lost.secrets, lost))
    if found.settings == Settings() != lost.settings:  # a producer was first to write
        with suppress(InputError, ConflictError):
            rebuild(catalog, asdict(lost.settings), True, tuning)
    halt(catalog, Halt.SPACE_LOST)


def halt(catalog: Catalog, reason: Halt) -> None:
    """Halt every shard, and raise."""
    shards = catalog.shards(catalog.existing())
    for shard in shards:
        shard.halt(reason)
    Log(catalog).require_running(shards[0].read_state())
