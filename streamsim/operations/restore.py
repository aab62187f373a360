"""Making a space from a backup."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from streamsim.engine.protocol.batch import Batch
from streamsim.engine.protocol.intake import Intake
from streamsim.engine.tuning import Tuning
from streamsim.errors import InputError
from streamsim.events.ids import KINDS, Kind
from streamsim.events.table import Events
from streamsim.format import erasures
from streamsim.format.definition import Definition
from streamsim.format.positions import START
from streamsim.format.state import State
from streamsim.operations import backup_file, copying
from streamsim.operations.backup_file import Header
from streamsim.operations.building import Build, building, fresh_start
from streamsim.operations.snapshot import read_erased
from streamsim.store import display, scrubbing, sources
from streamsim.store.catalog import Catalog
from streamsim.store.log import Log


def restore(catalog: Catalog, path: Path, replace: bool, tuning: Tuning) -> None:
    """Until the whole file has been read and applied, the space stays as it was."""
    header, tables = backup_file.read(path)
    header.settings.require(catalog.requested, catalog.name)
    log = Log(catalog)
    with building(catalog) as builder, ExitStack() as stack:
        if not replace and catalog.has_keys():
            raise InputError(
                f"the space {catalog.name!r} exists; restore into another, or pass --replace"
            )
        # What was logged before is replaced too. What is logged from now on is kept.
        logged = log.extent().last != START
        old = catalog.ensure() if logged else catalog.read()
        reached = copying.leader(catalog, old).read_state() if old else State()
        start = fresh_start(log, reached) if logged else State()
        start.cutoff_ms = header.cutoff_ms
        erased = _Erased(header, old, _erasures(catalog, old, start.position) if old else {})

        draft = catalog.draft(header.settings, header.rounding, erased.secrets, old)
        build = Build(catalog, builder, draft, tuning, stack)
        build.start(start, erased.marks, [])
        build.apply(Batch(START, 0, receipts=header.receipts))
        build.add(map(erased.without, tables), lambda: backup_file.read(path)[1])
        with build.closing_in(old):
            renames = []
            for kind in KINDS:
                shown = header.display[kind]
                shown.remove(erased.since_backup(kind, shown.names()))
                shown.remove(name for each, name in build.erased if each is kind)
                renames += display.draft(catalog, draft, kind, shown)
            build.switch(old, renames)
        sources.reset(catalog, header.sources)
        if logged and erased.marks:  # some may have been waiting in the log
            scrubbing.note_erasure(catalog, start.position)


class _Erased:
    """The erasures that the restored space must remember: the backup's, and the old space's."""

    def __init__(self, header: Header, old: Definition | None, marks: dict[bytes, bytes]) -> None:
        self._old_secrets = old.secrets if old and marks else ()
        self._same_space = bool(set(self._old_secrets) & set(header.secrets))
        self._later = {
            mark: ms
            for mark, ms in marks.items()
            if int(ms) > int(header.erased.get(mark, erasures.NEVER))
        }
        self.secrets = list(dict.fromkeys([*self._old_secrets, *header.secrets]))
        self.marks = header.erased | self._later

    def without(self, table: Events) -> Events:
        """The rows of a backup's table that no later erasure removes."""
        if not self._later:
            return table
        kept = np.ones(len(table.rows), bool)
        for kind in KINDS:
            erased_ms = self._times(kind, table.names[kind])[table.rows[kind.noun]]
            if self._same_space:  # then the backup is older than any erasure that it lacks
                kept &= erased_ms == erasures.NEVER
            else:
                kept &= table.rows["ms"] > erased_ms
        return table.take(kept)

    def since_backup(self, kind: Kind, names: list[bytes]) -> set[bytes]:
        erased = self._times(kind, names) != erasures.NEVER
        return {names[at] for at in np.flatnonzero(erased).tolist()}

    def _times(self, kind: Kind, names: list[bytes]) -> NDArray[np.int64]:
        return erasures.times(self._old_secrets, kind, names, partial(map, self._later.get))


def _erasures(catalog: Catalog, definition: Definition, until: str) -> dict[bytes, bytes]:
    """The marks of a space's erasures, with those that still wait in the log before `until`."""
    log, shard = Log(catalog), copying.leader(catalog, definition)
    state = shard.read_state()
    checksum = state.checksum if log.continues(state) else None
    marks = read_erased(shard)
    for batch in Intake(log, shard, state.position, checksum, definition.precision).replay(until):
        for kind, name, ms, _ in batch.erasures:
            marks[erasures.mark(definition.secrets[0], kind, name)] = b"%d" % ms
    return marks
