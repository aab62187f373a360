"""Writing a space to a file, with every event that was acknowledged before."""

import logging
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from streamsim.engine.protocol.intake import Intake
from streamsim.errors import DamageError, InputError, LogLostError, OverloadedError, OvertakenError
from streamsim.events.ids import KINDS
from streamsim.events.table import Events
from streamsim.format.definition import Definition
from streamsim.format.state import Halt
from streamsim.operations import backup_file, copying
from streamsim.operations.backup_file import Header
from streamsim.operations.replacing import replacing
from streamsim.operations.snapshot import Snapshot, read_erased, read_receipts
from streamsim.store import display, sources
from streamsim.store.catalog import Catalog
from streamsim.store.log import Log
from streamsim.store.shard import Shard


def backup(catalog: Catalog, path: Path, apply_log: Callable[[], None]) -> int:
    """Returns the number of ratings written."""
    if path.is_file() and path.stat().st_size and not backup_file.is_backup(path):
        raise InputError(f"{path} exists and is not a backup; choose another name, or remove it")
    copy: Callable[..., tuple[Header, Iterable[Events]]] = partial(
        _stored, noted=sources.noted(catalog)
    )
    try:
        apply_log()
    except (DamageError, LogLostError, OverloadedError):
        copy = _stored_and_waiting
    definition = catalog.existing()
    if _has_halted(catalog, definition, path):
        copy = _stored_and_waiting
    with replacing(path) as file, copying.one_history(catalog, definition):
        shard = copying.leader(catalog, definition)
        copying.require_counted(catalog, definition, shard)
        return backup_file.write(file, *copy(catalog, definition, shard))


def _has_halted(catalog: Catalog, definition: Definition, path: Path) -> bool:
    """What is left after a loss may be worth saving, but not over what could make it good."""
    for shard in catalog.shards(definition):
        try:
            Log(catalog).check(shard)
        except (DamageError, LogLostError) as error:
            if path.exists() or shard.read_state().lost == Halt.SPACE_LOST:
                raise
            logging.getLogger("streamsim").warning("Backing up what is left: %s", error)
            return True
    return False


def _stored(
    catalog: Catalog, definition: Definition, shard: Shard, noted: tuple[dict[str, int], str]
) -> tuple[Header, Iterable[Events]]:
    """`noted` has the sources' fields, and the position that amounts and receipts go up to."""
    fields, until = noted
    # The marks come first. A restore takes a backup that has an id's mark to be free of that id.
    erased, snapshot = read_erased(shard), Snapshot(shard, definition)
    header = Header(
        definition.settings,
        definition.rounding,
        definition.secrets,
        erased,
        [display.read(catalog, kind) for kind in KINDS],
        snapshot.state.cutoff_ms,
        read_receipts(shard, until),
        fields,
    )
    return header, snapshot.whole(snapshot.events(until))


def _stored_and_waiting(
    catalog: Catalog, definition: Definition, shard: Shard
) -> tuple[Header, Iterable[Events]]:
    """For when Redis cannot take the events that wait in the log: they are applied in memory."""
    from streamsim.operations.reference import Reference

    log = Log(catalog)
    with copying.pinning(catalog):
        state = shard.read_state()
        start = copying.sound_until(catalog, definition, shard, state)
        checksum = state.checksum if start == state.position and log.continues(state) else None
        header, tables = _stored(catalog, definition, shard, ({}, start))
        reference = Reference(definition, header.erased, header.cutoff_ms, tables)
        fields, last = sources.noted(catalog)
        try:
            for batch in Intake(log, shard, start, checksum, definition.precision).replay(last):
                reference.apply(batch)
                header.receipts.extend(batch.receipts)
                for kind, name, _, _ in batch.erasures:
                    header.display[kind].remove([name])
        except LogLostError:
            raise OvertakenError("the backup stalled, and the log moved on; try again") from None
    header = header._replace(erased=reference.erased, cutoff_ms=reference.cutoff_ms, sources=fields)
    return header, reference.events().tables()
