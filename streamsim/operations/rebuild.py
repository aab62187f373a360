"""Recomputing a space from its stored ratings, perhaps under other settings."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import chain
from typing import Any

from streamsim.engine.protocol.batch import Batch
from streamsim.engine.protocol.intake import Intake
from streamsim.engine.tuning import Tuning
from streamsim.errors import DamageError, InputError, SettingsError
from streamsim.events.fitting import MOST_ADDED_DECIMALS
from streamsim.events.ids import KINDS, all_composed
from streamsim.events.precision import Rounding
from streamsim.events.settings import Settings
from streamsim.events.table import Events
from streamsim.events.times import NO_CUTOFF
from streamsim.format.definition import Definition
from streamsim.format.journal import Plan
from streamsim.format.positions import order
from streamsim.format.rejections import Rejection
from streamsim.format.state import State
from streamsim.operations import copying
from streamsim.operations.building import Build, building, fresh_start
from streamsim.operations.conversion import Conversion
from streamsim.operations.snapshot import Snapshot, count_ratings, read_erased, read_receipts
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
        if settings.repeats != old.settings.repeats and not force:
            raise SettingsError(
                "if repeats changes, an event that is logged meanwhile may count by either rule. "
                "Nothing was changed; stop the producers, and pass --force"
            )
        if settings.adds > old.settings.adds and changes.get("decimals") is None:
            settings = replace(settings, decimals=min(settings.decimals, MOST_ADDED_DECIMALS))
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
            if not settings.adds:  # reading a topic again would count it twice
                sources.reset(catalog, {})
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
        self._adds = settings.adds
        self._new_window = settings.window != definition.settings.window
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
        start.rejected, start.outdated = self._states[0].rejected, reached.outdated
        start.duplicates, start.cutoff_ms = reached.duplicates, reached.cutoff_ms
        self.start = start
        """Where the new generation joins the log."""

    def rejections(self) -> list[Rejection]:
        reached = order(self._reached.position)
        return [r for r in rejections.read(self._shards[0]) if order(r.position) <= reached]

    def copy_into(self, build: Build, on_progress: Callable[[int], None]) -> str | None:
        """Returns what is missing, if anything is.

        Every shard has all the ratings. If the leader is short of some, another may have them.
        """
        if self._adds:  # the totals must fit, as well as their amounts
            for steps in self.leader.link.ask(self.leader.reads.rating_range) or ():
                self._conversion.to_steps(steps)
        receipts = read_receipts(self.leader, self._sound_until(self.leader))
        build.apply(Batch(self.start.position, 0, receipts=receipts))
        others = [shard for shard in self._shards if shard is not self.leader]
        while True:
            try:
                self._copy_leader(build, on_progress)
            except DamageError as error:
                if not others or self._adds:  # a second copy of amounts would add to the first
                    return str(error.args[0])
                self._copy(Snapshot(others.pop(), self._definition), build, on_progress)
            else:
                return None

    def replay_what_is_left(self, build: Build) -> None:
        """Of a log that has lost entries. Unless it adds, an event applied again does no harm."""
        earliest = min(
            map(self._sound_until, [self.leader] if self._adds else self._shards), key=order
        )
        for batch in self._replay(earliest, None, self.start.position):
            build.apply(batch)

    def check_new_events(self, until: str) -> None:
        """Those that arrived meanwhile were checked against the old settings only."""
        if self._conversion.old != self._conversion.new:
            for _ in self._replay(self.start.position, self.start.checksum, until):
                pass  # converting them is the check

    def _copy_leader(self, build: Build, on_progress: Callable[[int], None]) -> None:
        """Raises if the new generation has fewer ratings than the leader, at the same position."""
        leader, snapshot = self.leader, Snapshot(self.leader, self._definition)
        self._copy(snapshot, build, on_progress)
        if self.log_continues:
            for batch in self._replay(self._sound_until(leader), None, self._reached.position):
                build.apply(replace(batch, rejected=0, rejections=deque(), duplicates=0))
        goal = _state_after_batch(leader)
        build.catch_up(goal.position)
        # In catching up, events that once counted have lost to the copies of later ones.
        # Under a longer window, what has expired meanwhile may be only partly in the copy.
        outdated, expiry = goal.outdated - build.state.outdated, (0, goal.cutoff_ms)
        build.apply(Batch(goal.position, 0, outdated=outdated, expiries=[expiry]))

        copying.require_counted(self._catalog, self._definition, leader)
        if self._new_window or has_other_spellings(self._definition, leader, snapshot.names):
            # There are meant to be fewer, since some expire or are merged.
            snapshot.require_whole(sum(map(count_ratings, snapshot.tables())))
        elif build.state.ratings < goal.ratings:
            self.check_new_events(goal.position)
            raise DamageError(
                f"only {build.state.ratings:,} of its {goal.ratings:,} ratings can be read"
            )

    def _sound_until(self, shard: Shard) -> str:
        state = self._states[shard.index]
        return copying.sound_until(self._catalog, self._definition, shard, state)

    def _copy(self, snapshot: Snapshot, build: Build, on_progress: Callable[[int], None]) -> None:
        """Both kinds' lists, so that a rating survives damage to either. Amounts are kept once."""
        copies = list(map(snapshot.tables, KINDS))
        if self._adds:
            copies = [snapshot.events(self._sound_until(self.leader))]

        def converted() -> Iterator[Events]:
            copied = 0
            for table in chain(*copies):
                users, items = map(all_composed, table.names)
                yield self._conversion.apply(Events((users, items), table.rows))
                copied += len(table.rows)
                on_progress(copied // len(copies))

        logged_ms = self.leader.link.now_ms() if self._new_window else NO_CUTOFF
        build.add(converted(), snapshot.tables, logged_ms)

    def _replay(self, after: str, checksum: int | None, until: str) -> Iterator[Batch]:
        intake = Intake(self._log, self.leader, after, checksum, self._definition.precision)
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
