"""Making a space from a backup."""

from contextlib import ExitStack
from pathlib import Path

from streamsim.engine.tuning import Tuning
from streamsim.errors import InputError
from streamsim.events.ids import KINDS
from streamsim.operations import backup
from streamsim.operations.generation import Build, building, fresh_start
from streamsim.store import display
from streamsim.store.catalog import Catalog
from streamsim.store.log import Log
from streamsim.store.positions import START
from streamsim.store.shard import State


def restore(catalog: Catalog, path: Path, replace: bool, tuning: Tuning) -> None:
    """Until the whole file has been read and applied, the space stays as it was."""
    header, tables = backup.read(path)
    header.settings.require(catalog.requested, catalog.name)
    log = Log(catalog)
    with building(catalog) as old, ExitStack() as stack:
        if not replace and _exists(catalog):
            raise InputError(
                f"the space {catalog.name!r} exists; restore into another, or pass --replace"
            )
        build = Build(
            catalog, catalog.draft(header.settings, header.rounding, [header.secret]), tuning, stack
        )
        # What was logged before is replaced too. What is logged from now on is kept.
        start = fresh_start(log) if log.extent().last != START else State()
        build.start(start, header.erased, [])
        build.add(tables)
        with build.switching(old):
            for kind in KINDS:
                catalog.link.call("UNLINK", catalog.keys.labels[kind], catalog.keys.hidden[kind])
                display.set_labels(catalog, kind, header.labels[kind])
                display.set_hidden(catalog, kind, header.hidden[kind], True)
            display.forget(catalog, build.erased)
    log.trim_for(catalog.existing())


def _exists(catalog: Catalog) -> bool:
    keys = catalog.keys
    return bool(catalog.link.call("EXISTS", keys.meta, keys.log, *keys.labels, *keys.hidden))
