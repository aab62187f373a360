"""Building a new generation of a space beside the one in use, and switching to it."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import chain
from secrets import token_hex

from streamsim.engine.consumer import Consumer
from streamsim.engine.intake import Batch
from streamsim.engine.tuning import Tuning
from streamsim.errors import StreamsimError
from streamsim.events.ids import Kind
from streamsim.events.table import Events
from streamsim.store import entries, health, rejections, sweep
from streamsim.store.catalog import Catalog
from streamsim.store.definition import Definition
from streamsim.store.lease import Lease, LeaseLostError
from streamsim.store.log import Log
from streamsim.store.positions import START, order
from streamsim.store.rejections import Rejection
from streamsim.store.roster import LIFE_MS
from streamsim.store.shard import State

_MARKS_A_WRITE = 5000
_CLOSE_SECONDS = 0.5  # once a round of catching up takes less, it is time to switch
_MOST_ROUNDS = 10


class ConflictError(StreamsimError):
    """Something else is changing the space."""


@contextmanager
def building(catalog: Catalog) -> Iterator[Definition | None]:
    """Keep the log whole and other builds out. Yields the definition in use.

    On the way in and out, every other generation is deleted: whichever of the old and the new
    lost, and any that an interrupted build left.
    """
    name = sweep.BUILD + token_hex(4)
    with catalog.pins.member(name):
        deadline = time.monotonic() + LIFE_MS / 1000 + 0.5  # by then, one that died is gone
        while sweep.builders(catalog) != [name]:
            if time.monotonic() > deadline:
                raise ConflictError("another rebuild or restore is running; wait until it ends")
            time.sleep(0.1)
        sweep.clear_up(catalog)
        try:
            yield catalog.read()
        except BaseException:
            with suppress(StreamsimError):
                sweep.clear_up(catalog)
            raise
        sweep.clear_up(catalog)


def fresh_start(log: Log) -> State:
    """A state at the end of the log, whatever has happened to the log before."""
    events = log.extent().events + 1
    position = log.append(entries.MARK)
    return State(position, entries.checksum(entries.MARK), events=events)


class Build:
    """A generation that is being filled. Until `switch`, nobody else knows of it."""

    def __init__(
        self, catalog: Catalog, definition: Definition, tuning: Tuning, stack: ExitStack
    ) -> None:
        self._catalog = catalog
        self._definition = definition
        self._tuning = tuning.shared_by(definition.settings.shards)
        self._stack = stack
        self._consumers: list[Consumer] = []
        self.erased: list[tuple[Kind, bytes]] = []
        """The ids that the log has erased while catching up."""

    @property
    def ratings(self) -> int:
        return self._consumers[0].state.ratings

    def start(self, state: State, erased: dict[bytes, bytes], rejected: list[Rejection]) -> None:
        """Place every shard at a position of the log, with no ratings."""
        state = replace(state, erasures=len(erased))
        marks = list(erased.items())
        self._catalog.link.call("HSET", self._catalog.keys.meta, "drafted", 1)
        for shard in self._catalog.shards(self._definition):
            health.require_safe(shard.link)
            commands = [("HSET", shard.keys.state, *state.since(State()))]
            commands += rejections.keep(shard, rejected)
            if state.position != START:
                commands.append(shard.announce(state.position))
            shard.link.batch(commands, once=True)
            for at in range(0, len(marks), _MARKS_A_WRITE):
                shard.link.call("HSET", shard.keys.erased, *chain(*marks[at : at + _MARKS_A_WRITE]))
            consumer = Consumer(self._catalog, self._definition, shard, self._tuning)
            if not self._stack.enter_context(consumer.turn()):
                raise LeaseLostError
            self._consumers.append(consumer)

    def add(self, tables: Iterable[Events]) -> None:
        held: list[Events] = []
        count = 0
        for table in tables:
            held.append(table)
            count += len(table.rows)
            if count >= self._tuning.batch_events:
                self.apply(Batch(START, 0, tables=held))
                held, count = [], 0
        self.apply(Batch(START, 0, tables=held))

    def apply(self, batch: Batch) -> None:
        """Apply a batch without moving along the log."""
        for consumer in self._consumers:
            state = consumer.state
            in_place = replace(batch, position=state.position, checksum=state.checksum, logged=0)
            consumer.apply(in_place)

    def catch_up(self) -> str:
        """Apply the log up to its present end, which is returned."""
        last = Log(self._catalog).extent().last
        for consumer in self._consumers:
            while order(consumer.state.position) < order(last) and (batch := consumer.apply_next()):
                self.erased += (erasure[:2] for erasure in batch.erasures)
        return last

    @contextmanager
    def switching(self, old: Definition | None) -> Iterator[str]:
        """Yields the position reached for a last check, and then switches."""
        for _ in range(_MOST_ROUNDS):
            began = time.monotonic()
            self.catch_up()
            if time.monotonic() - began < _CLOSE_SECONDS:
                break
        with ExitStack() as holding:
            # Stopping the old generation first means that nobody sees the space go back in time.
            for shard in self._catalog.shards(old) if old else ():
                lease = Lease(shard)
                if lease.take(force=True) is not None:
                    holding.enter_context(lease.kept())
            yield self.catch_up()
            self._stack.close()  # this confirms that the new shards are still ours, and frees them
            if not self._catalog.switch(old, self._definition):
                raise ConflictError("the space was dropped or replaced meanwhile; try again")
