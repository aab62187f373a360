"""Recomputing a space from its stored ratings, perhaps under other settings."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from streamsim.engine.intake import Intake
from streamsim.engine.tuning import Tuning
from streamsim.errors import DamageError, InputError, LogLostError, SettingsError
from streamsim.events.ids import KINDS
from streamsim.events.precision import Precision
from streamsim.events.table import REMOVED, Events
from streamsim.operations.generation import Build, building, fresh_start
from streamsim.operations.snapshot import Snapshot
from streamsim.settings import Settings
from streamsim.store import rejections
from streamsim.store.catalog import Catalog
from streamsim.store.hashes import scan_hash
from streamsim.store.log import Log, order
from streamsim.store.shard import Shard, State


def rebuild(
    catalog: Catalog,
    changes: Mapping[str, Any],
    force: bool,
    tuning: Tuning,
    on_progress: Callable[[int], None],
) -> Settings:
    catalog.existing()
    log = Log(catalog)
    with building(catalog), ExitStack() as stack:
        old = catalog.existing()
        settings = old.settings.changed(changes)
        precisions = old.settings.precision, settings.precision
        shards = catalog.shards(old)
        states = [shard.read_state() for shard in shards]
        at, source = max(zip(states, shards, strict=True), key=lambda s: order(s[0].position))
        whole = _continues(log, shards, at)
        start = State(at.position, at.checksum, events=at.events) if whole else fresh_start(log)
        start.rejected = states[0].rejected
        rejected = [
            r for r in rejections.read(shards[0]) if order(r.position) <= order(at.position)
        ]

        build = Build(catalog, catalog.draft(settings, old.secret), tuning, stack)
        build.start(start, scan_hash(source.link, source.keys.erased), rejected)
        # Every shard has all the ratings. If the first is short of some, the next may have them.
        for shard in sorted(shards, key=lambda each: each is not source):
            snapshot = Snapshot(shard, precisions[0])
            build.add(_copy(snapshot, precisions, on_progress))
            try:
                snapshot.require_whole(build.ratings)
                break
            except DamageError as error:
                missing = error.args[0]
        else:
            if not force:
                raise InputError(
                    f"the space is damaged, and {missing}. Nothing was changed. Restore a backup, "
                    "or pass --force to go on without the rest"
                )
        # If the log is broken, play what is left of it. An event applied again does no harm.
        salvage = Intake(log, min((s.position for s in states), key=order), None, precisions[0])
        while not whole and (
            batch := salvage.next_batch(tuning.batch_events, until=start.position)
        ):
            batch.tables = [_converted(table, *precisions) for table in batch.tables]
            build.apply(batch)

        with build.switching(old) as reached:
            # Events that arrived meanwhile were checked against the old settings.
            recent = Intake(log, start.position, None, precisions[0])
            while len(set(precisions)) > 1 and (
                batch := recent.next_batch(tuning.batch_events, until=reached)
            ):
                for table in batch.tables:
                    _converted(table, *precisions)
    log.trim_for(catalog.existing())
    return settings


def _continues(log: Log, shards: list[Shard], state: State) -> bool:
    try:
        for shard in shards:
            log.check(shard)
        log.read(state.position, state.checksum, count=1, block_ms=0)
    except LogLostError:
        return False
    return True


def _copy(
    snapshot: Snapshot, precisions: tuple[Precision, Precision], on_progress: Callable[[int], None]
) -> Iterator[Events]:
    """Both kinds' lists, so that a rating survives damage to either."""
    tables: Iterable[Events] = (table for kind in KINDS for table in snapshot.tables(kind))
    copied = 0
    for table in tables:
        yield _converted(table, *precisions)
        copied += len(table.rows)
        on_progress(copied // 2)


def _converted(events: Events, old: Precision, new: Precision) -> Events:
    """The same ratings in other steps, or an error if any would change."""
    if old == new:
        return events
    steps = events.rows["steps"]
    rated = steps != REMOVED
    values, codes = np.unique(steps[rated], return_inverse=True)
    converted = []
    for rating in old.to_rating(values).tolist():
        try:
            converted.append(new.to_steps(rating))
        except InputError as error:
            raise SettingsError(
                f"nothing was changed, since a rating would be lost: {error}"
            ) from None
        if new.to_rating(converted[-1]) != rating:
            raise SettingsError(
                f"nothing was changed, since decimals={new.decimals} would round the stored rating "
                f"{rating}; keep more decimals"
            )
    steps[rated] = np.array(converted, np.int32)[codes]
    return events
