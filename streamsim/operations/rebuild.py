"""Recomputing a space from its stored ratings, perhaps under other settings."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from streamsim.engine.protocol.intake import Batch, Intake
from streamsim.engine.tuning import Tuning
from streamsim.errors import DamageError, InputError
from streamsim.events.ids import KINDS, all_composed
from streamsim.events.precision import Rounding
from streamsim.events.settings import Settings
from streamsim.events.table import Events
from streamsim.format.definition import Definition
from streamsim.format.journal import Plan
from streamsim.format.positions import order
from streamsim.format.rejections import Rejection
from streamsim.format.state import State
from streamsim.operations import copying
from streamsim.operations.building import Build, building, fresh_start
from streamsim.operations.conversion import Conversion
from streamsim.operations.snapshot import Snapshot, count_ratings, read_erased
from streamsim.operations.spellings import has_other_spellings
from streamsim.store import rejections, sources
from streamsim.store.catalog import Catalog
from streamsim.store.log import Log
from streamsim.store.requests import at_once
from streamsim.store.shard import Shard


def rebuild(
    catalog: Catalog,
    changes: Mapping[str, Any],
    force: bool,
    tuning: Tuning,
    on_progress: Callable[[int], None] = lambda _: None,
) -> Settings:
    catalog.existing()
    with building(catalog) as builder, ExitStack() as stack:
        old = catalog.existing()
        settings = old.settings.changed(changes)
        rounding = old.rounding if changes.get("decimals") is None else Rounding.ANY
        with copying.one_history(catalog, old):
            source = _Source(catalog, old, settings)
            draft = catalog.draft(settings, rounding, old.secrets, old)
            build = Build(catalog, builder, draft, tuning, stack)
            build.start(source.start, read_erased(source.leader), source.rejections())
            missing = source.copy_into(build, on_progress)
        if missing and not force:
            raise InputError(
                f"the space is damaged, and {missing}. Nothing was changed. Restore a backup, "
                "or pass --force to go on without the rest"
            )
        if not source.log_continues:
            source.replay_what_is_left(build)
            sources.forget(catalog)
        with build.closing_in(old) as reached:
            source.check_new_events(reached)
            build.switch(old)
    return settings


class _Source:
    """The generation in use."""

    def __init__(self, catalog: Catalog, definition: Definition, settings: Settings) -> None:
        """`settings` are the new generation's."""
        self._catalog, self._definition = catalog, definition
        self._log = Log(catalog)
        self._conversion = Conversion(definition.settings.precision, settings.precision)
        self._shards = catalog.shards(definition)
        self.leader = copying.leader(catalog, definition)
        self._states = [shard.read_state() for shard in self._shards]
        self._reached = reached = self._states[self.leader.index]
        self.log_continues = self._log.continues(reached)
        if self.log_continues:
            start = State(reached.position, reached.checksum, events=reached.events)
            start.first = reached.first
        else:
            start = fresh_start(self._log, reached)
        self.start = replace(start, rejected=self._states[0].rejected, outdated=reached.outdated)
        """Where the new generation joins the log."""

    def rejections(self) -> list[Rejection]:
        reached = order(self._reached.position)
        return [r for r in rejections.read(self._shards[0]) if order(r.position) <= reached]

    def copy_into(self, build: Build, on_progress: Callable[[int], None]) -> str | None:
        """Returns what is missing, if anything is.

        Every shard has all the ratings. If the leader is short of some, another may have them.
        """
        others = [shard for shard in self._shards if shard is not self.leader]
        while True:
            try:
                self._copy_leader(build, on_progress)
            except DamageError as error:
                if not others:
                    return str(error.args[0])
                snapshot = self._snapshot(others.pop())
                build.add(self._tables(snapshot, on_progress), snapshot.tables)
            else:
                return None

    def replay_what_is_left(self, build: Build) -> None:
        """Of a log that has lost entries. An event applied again does no harm."""
        earliest = min(map(self._sound_until, self._shards), key=order)
        for batch in self._replay(earliest, None, self.start.position):
            build.apply(batch)

    def check_new_events(self, until: str) -> None:
        """Those that arrived meanwhile were checked against the old settings only."""
        if self._conversion.old != self._conversion.new:
            for _ in self._replay(self.start.position, self.start.checksum, until):
                pass  # converting them is the check

    def _copy_leader(self, build: Build, on_progress: Callable[[int], None]) -> None:
        """Raises if the new generation has fewer ratings than the leader, at the same position."""
        leader, snapshot = self.leader, self._snapshot(self.leader)
        build.add(self._tables(snapshot, on_progress), snapshot.tables)
        if self.log_continues:
            for batch in self._replay(self._sound_until(leader), None, self._reached.position):
                build.apply(Batch(batch.position, 0, tables=batch.tables, erasures=batch.erasures))
        goal = _state_after_batch(leader)
        build.catch_up(goal.position)
        # In catching up, events that once counted have lost to the copies of later ones.
        build.apply(Batch(goal.position, 0, outdated=goal.outdated - build.state.outdated))

        copying.require_counted(self._catalog, self._definition, leader)
        if has_other_spellings(self._definition, leader, snapshot.names):
            snapshot.require_whole(sum(map(count_ratings, snapshot.tables())))  # some are merged
        elif build.state.ratings < goal.ratings:
            self.check_new_events(goal.position)
            raise DamageError(
                f"only {build.state.ratings:,} of its {goal.ratings:,} ratings can be read"
            )

    def _sound_until(self, shard: Shard) -> str:
        state = self._states[shard.index]
        return copying.sound_until(self._catalog, self._definition, shard, state)

    def _snapshot(self, shard: Shard) -> Snapshot:
        return Snapshot(shard, self._conversion.old)

    def _tables(self, snapshot: Snapshot, on_progress: Callable[[int], None]) -> Iterator[Events]:
        """Both kinds' lists, so that a rating survives damage to either."""
        copied = 0
        for kind in KINDS:
            for table in snapshot.tables(kind):
                users, items = map(all_composed, table.names)
                yield self._conversion.apply(Events((users, items), table.rows))
                copied += len(table.rows)
                on_progress(copied // len(KINDS))

    def _replay(self, after: str, checksum: int | None, until: str) -> Iterator[Batch]:
        intake = Intake(self._log, after, checksum, self._definition.precision)
        for batch in intake.replay(until) if after != until else ():
            batch.tables = list(map(self._conversion.apply, batch.tables))
            yield batch


def _state_after_batch(shard: Shard) -> State:
    """A copy may have part of the batch that is being written, so that batch has to count."""
    found, journal = shard.link.ask(at_once(shard.reads.checkpoint, shard.reads.journal))
    state: State = found.state
    if found.in_batch:
        with suppress(ValueError, EOFError, TypeError):  # the journal may be what is damaged
            state = Plan.parse(journal)[0].state
    return state
