"""Recomputing a space from its stored ratings, perhaps under other settings."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np

from streamsim.engine.intake import Batch, Intake
from streamsim.engine.tuning import Tuning
from streamsim.errors import DamageError, InputError, LogLostError, SettingsError
from streamsim.events.ids import KINDS
from streamsim.events.precision import Precision, Rounding
from streamsim.events.table import REMOVED, Events
from streamsim.operations.generation import Build, building, fresh_start
from streamsim.operations.snapshot import Snapshot
from streamsim.settings import Settings
from streamsim.store import rejections
from streamsim.store.catalog import Catalog
from streamsim.store.hashes import scan_hash
from streamsim.store.log import Log
from streamsim.store.positions import order
from streamsim.store.rejections import Rejection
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
        conversion = _Conversion(old.settings.precision, settings.precision)
        source = _Source(log, catalog.shards(old))
        start = source.starting_state()
        rejected = source.rejections()

        rounding = old.rounding if changes.get("decimals") is None else Rounding.ANY
        build = Build(catalog, catalog.draft(settings, rounding, old.secrets), tuning, stack)
        build.start(start, source.erased(), rejected)
        missing = _copy_ratings(source, build, conversion, on_progress)
        if missing and not force:
            raise InputError(
                f"the space is damaged, and {missing}. Nothing was changed. Restore a backup, "
                "or pass --force to go on without the rest"
            )

        def replay(after: str, until: str) -> Iterator[Batch]:
            intake = Intake(log, after, None, old.precision)
            while batch := intake.next_batch(tuning.batch_events, until=until):
                batch.tables = list(map(conversion.apply, batch.tables))
                yield batch

        if not source.log_continues:
            # Play what is left of the log. An event applied again does no harm.
            for batch in replay(source.earliest, start.position):
                build.apply(batch)
        with build.switching(old) as reached:
            if conversion.old != conversion.new:
                # Events that arrived meanwhile were checked against the old settings only.
                for _ in replay(start.position, reached):
                    pass  # converting them is the check
    log.trim_for(catalog.existing())
    return settings


class _Source:
    """The generation in use. The shard that has come furthest is the one to copy."""

    def __init__(self, log: Log, shards: list[Shard]) -> None:
        self._log = log
        self._states = [shard.read_state() for shard in shards]
        positions = [state.position for state in self._states]
        ahead = positions.index(max(positions, key=order))
        self._first, self._leader, self._reached = shards[0], shards[ahead], self._states[ahead]
        self.shards = [self._leader, *(shard for shard in shards if shard is not self._leader)]
        """With that one first."""
        self.earliest = min(positions, key=order)
        self.log_continues = _continues(log, shards, self._reached)

    def starting_state(self) -> State:
        """Where the new generation joins the log."""
        if self.log_continues:
            reached = self._reached
            start = State(reached.position, reached.checksum, events=reached.events)
        else:
            start = fresh_start(self._log)
        start.rejected, start.outdated = self._states[0].rejected, self._reached.outdated
        return start

    def rejections(self) -> list[Rejection]:
        reached = order(self._reached.position)
        return [each for each in rejections.read(self._first) if order(each.position) <= reached]

    def erased(self) -> dict[bytes, bytes]:
        return scan_hash(self._leader.link, self._leader.keys.erased)


def _continues(log: Log, shards: list[Shard], state: State) -> bool:
    try:
        for shard in shards:
            log.check(shard)
        log.read(state.position, state.checksum, count=1, block_ms=0)
    except LogLostError:
        return False
    return True


class _Conversion(NamedTuple):
    """From the old generation's precision to the new one's."""

    old: Precision
    new: Precision

    def apply(self, events: Events) -> Events:
        """The same ratings in other steps, or an error if any would change."""
        if self.old == self.new:
            return events
        steps = events.rows["steps"]
        rated = steps != REMOVED
        values, codes = np.unique(steps[rated], return_inverse=True)
        converted = list(map(self._to_steps, self.old.to_rating(values).tolist()))
        steps[rated] = np.array(converted, np.int32)[codes]
        return events

    def _to_steps(self, rating: float) -> int:
        unscaled = Precision(self.new.decimals)
        if unscaled.objection(rating) or unscaled.to_rating(unscaled.to_steps(rating)) != rating:
            raise SettingsError(
                f"nothing was changed, since decimals={self.new.decimals} cannot hold the stored "
                f"rating {rating}. If new ratings need that setting, then no decimals holds them "
                "all: export the ratings, rescale or round them, and load them into a new space"
            )
        if objection := self.new.objection(rating):
            raise SettingsError(f"nothing was changed, since a rating would be lost: {objection}")
        return self.new.to_steps(rating)


def _copy_ratings(
    source: _Source, build: Build, conversion: _Conversion, on_progress: Callable[[int], None]
) -> str | None:
    """Returns what is missing, if anything is.

    Every shard has all the ratings. If the first is short of some, the next may have them.
    """
    missing = None
    for shard in source.shards:
        snapshot = Snapshot(shard, conversion.old)
        build.add(map(conversion.apply, _both_ways(snapshot, on_progress)))
        try:
            snapshot.require_whole(build.ratings)
        except DamageError as error:
            missing = error.args[0]
        else:
            return None
    return missing


def _both_ways(snapshot: Snapshot, on_progress: Callable[[int], None]) -> Iterator[Events]:
    """Both kinds' lists, so that a rating survives damage to either."""
    copied = 0
    for kind in KINDS:
        for table in snapshot.tables(kind):
            yield table
            copied += len(table.rows)
            on_progress(copied // len(KINDS))
