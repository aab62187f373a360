"""Building a new generation of a space beside the one in use, and switching to it."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace

import numpy as np

from streamsim.engine.choice import foresee
from streamsim.engine.kernels.jit import grown
from streamsim.engine.protocol.batch import Batch
from streamsim.engine.protocol.consumer import Consumer, Turn
from streamsim.engine.tuning import Tuning
from streamsim.errors import LogLostError, OvertakenError, RetryableError, StreamsimError
from streamsim.events.columns import Array
from streamsim.events.ids import KINDS, Kind
from streamsim.events.table import REMOVED, Events
from streamsim.events.times import NO_CUTOFF
from streamsim.format import entries
from streamsim.format.definition import Definition
from streamsim.format.positions import START, order
from streamsim.format.ratings import TOTALS, add_to_totals
from streamsim.format.rejections import Rejection
from streamsim.format.state import State
from streamsim.store import foresight, generations, health, rejections, scrubbing
from streamsim.store.catalog import Catalog
from streamsim.store.generations import Builder
from streamsim.store.lease import Lease, LeaseLostError
from streamsim.store.log import Log
from streamsim.store.roster import LIFE_MS

_MARKS_A_WRITE = 5000
_CLOSE_SECONDS = 0.5  # once a round of catching up takes less, it is time to switch
_MOST_ROUNDS = 10
_OVERTAKEN = (
    "this stalled for too long, or the space was dropped or replaced meanwhile. "
    "Nothing was changed; try again"
)


class ConflictError(RetryableError):
    """Another rebuild or restore is running."""


@contextmanager
def building(catalog: Catalog) -> Iterator[Builder]:
    """Keep the log whole and other builds out.

    On the way in and out, every generation but the current one is deleted: whichever of the old
    and the new lost, and any that an interrupted build left.
    """
    builder = Builder(catalog)
    with catalog.pins.member(builder.name):
        deadline = time.monotonic() + LIFE_MS / 1000 + 0.5  # by then, one that died is gone
        while generations.builders(catalog) != [builder.name]:
            if time.monotonic() > deadline:
                raise ConflictError("another rebuild or restore is running; wait until it ends")
            time.sleep(0.1)
        try:
            builder.take_over()
            yield builder
        except BaseException as error:
            overtaken = isinstance(error, LeaseLostError | LogLostError)
            with suppress(StreamsimError):
                overtaken |= isinstance(error, Exception) and not builder.is_in_charge()
                builder.leave()
            if overtaken:
                raise OvertakenError(_OVERTAKEN) from None
            raise
        builder.leave()
    if definition := catalog.read_unchecked():
        Log(catalog).trim_for(definition)
    scrubbing.scrub_soon(catalog)  # the pin may have held an erasure up


def fresh_start(log: Log, old: State) -> State:
    """A state at the end of the log, whatever has happened to the log before."""
    extent = log.extent()
    position = log.append(entries.SPACER)
    first = (extent.first or position) if old.position == START else old.first
    return State(position, entries.checksum(entries.SPACER), events=extent.events + 1, first=first)


def _totals(tables: Iterable[Events]) -> tuple[list[list[bytes]], list[Array]]:
    """For each kind: the names in some tables, and their totals."""
    numbers: list[dict[bytes, int]] = [{} for _ in KINDS]
    totals: list[Array] = [np.zeros(0, TOTALS) for _ in KINDS]
    for names, rows in tables:
        rated = rows.compress(rows["steps"] != REMOVED)
        for kind, known in zip(KINDS, numbers, strict=True):
            own = np.array([known.setdefault(name, len(known)) for name in names[kind]], int)
            totals[kind] = grown(totals[kind], len(known))
            add_to_totals(totals[kind], own[rated[kind.noun]], rated["steps"])
    return list(map(list, numbers)), [totals[kind][: len(numbers[kind])] for kind in KINDS]


class Build:
    """A generation that is being filled. Until it is switched to, nobody else knows of it."""

    def __init__(
        self,
        catalog: Catalog,
        builder: Builder,
        definition: Definition,
        tuning: Tuning,
        stack: ExitStack,
    ) -> None:
        builder.own(definition)
        self.definition = definition
        self._catalog = catalog
        self._builder = builder
        self._tuning = tuning.shared_by(definition.settings.shards)
        self._stack = stack
        self._turns: list[Turn] = []
        self.erased: set[tuple[Kind, bytes]] = set()
        """The ids that the log has erased while catching up."""

    @property
    def state(self) -> State:
        return self._turns[0].state

    def start(self, state: State, erased: dict[bytes, bytes], rejected: list[Rejection]) -> None:
        """Place every shard at a position of the log, with no ratings."""
        state = replace(state, erasures=len(erased))
        marks = list(erased.items())
        Log(self._catalog).start_shards(self.definition, state.position)
        for shard in self._catalog.shards(self.definition):
            health.require_safe(shard.link)
            commands = [*shard.writes.state(state, State()), *rejections.keep(shard, rejected)]
            shard.link.batch(commands, once=True)
            for at in range(0, len(marks), _MARKS_A_WRITE):
                shard.link.call(*shard.writes.erased(marks[at : at + _MARKS_A_WRITE]))
            consumer = Consumer(self._catalog, self.definition, shard, self._tuning)
            if not (turn := self._stack.enter_context(consumer.turn())):
                raise LeaseLostError
            self._turns.append(turn)

    def add(
        self,
        tables: Iterable[Events],
        again: Callable[[], Iterable[Events]],
        logged_ms: int = NO_CUTOFF,
    ) -> None:
        """If they take several batches, their ratings are first counted, from `again`.

        They move the cutoff only if they are taken to have been logged at some time.
        """
        with ExitStack() as stack:
            held: list[Events] = []
            count, announced = 0, False
            for table in tables:
                held.append(table)
                count += len(table.rows)
                if count >= self._tuning.batch_events:
                    if not announced:
                        stack.enter_context(self._announcing(again()))
                    self.apply(Batch(START, 0, tables=held, logged_ms=logged_ms))
                    held, count, announced = [], 0, True
            self.apply(Batch(START, 0, tables=held, logged_ms=logged_ms))

    def _announcing(self, tables: Iterable[Events]) -> AbstractContextManager[None]:
        catalog, settings = self._catalog, self.definition.settings
        names, totals = _totals(tables)
        wide = foresee(totals, settings, catalog.free_bytes(settings.shards), self._tuning)
        return foresight.announcing(catalog.shards(self.definition), names, wide)

    def apply(self, batch: Batch) -> None:
        """Apply a batch without moving along the log."""
        for turn in self._turns:
            state = turn.state
            in_place = replace(batch, position=state.position, checksum=state.checksum, logged=0)
            turn.apply(in_place)

    def catch_up(self, until: str | None = None) -> str:
        """Apply the log up to a position, by default its present end. Returns that position."""
        until = until or Log(self._catalog).extent().last
        for turn in self._turns:
            while order(turn.state.position) < order(until):
                if (batch := turn.apply_next(until=until)) is None:
                    raise LeaseLostError  # the log has lost its end
                self.erased.update(erasure[:2] for erasure in batch.erasures)
        return until

    @contextmanager
    def closing_in(self, old: Definition | None) -> Iterator[str]:
        """Catch up and stop the old generation, ready to switch. Yields the position reached."""
        for _ in range(_MOST_ROUNDS):
            began = time.monotonic()
            self.catch_up()
            if time.monotonic() - began < _CLOSE_SECONDS:
                break
        if not self._builder.is_in_charge():
            raise LeaseLostError
        with ExitStack() as holding:
            # Stopping the old generation first means that nobody sees the space go back in time.
            for shard in self._catalog.shards(old) if old else ():
                lease = Lease(shard)
                if lease.take(force=True) is not None:
                    holding.enter_context(lease.kept())
            yield self.catch_up()

    def switch(self, old: Definition | None, renames: Sequence[bytes] = ()) -> None:
        position = min((turn.state.position for turn in self._turns), key=order)
        self._stack.close()  # this confirms that the new shards are still ours, and frees them
        if not self._builder.switch(old, self.definition, position, renames):
            raise OvertakenError(_OVERTAKEN)
