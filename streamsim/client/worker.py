"""The background worker, for one space or for many.

The space that was named first is always awake. Any other has threads only while it has events. The
rest of the time, one thread watches all their logs.
"""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from secrets import token_hex

from streamsim.client.duty import Applied, Duty, Post
from streamsim.client.space import Space
from streamsim.engine.tuning import Tuning
from streamsim.errors import BusyError, RetryableError, StreamsimError
from streamsim.store import directory
from streamsim.store.catalog import Catalog

log = logging.getLogger("streamsim")

_WATCH_MS = 50
_LOOK_SECONDS = 0.5  # for new spaces
_ASLEEP_LIFE_MS, _ASLEEP_HEARTBEAT_SECONDS = 15_000, 5
_VISIT_SECONDS = 30  # a space is woken this often, to trim its log and to give memory back
_RETRY_SECONDS = 5
_MOST_LINGERING, _LINGER_SECONDS = 4, 10
_MOST_WARM, _WARM_SECONDS = 8, 300  # other spaces keep no cache while they sleep


@dataclass
class _Charge:
    """A space in the worker's care."""

    duty: Duty
    thread: threading.Thread | None = None
    visit_at: float = 0
    heartbeat_at: float = 0
    watched: bool = False
    """It is asleep, and was in order when it fell asleep."""
    gone: bool = False
    failure: str = ""

    @property
    def awake(self) -> bool:
        return self.thread is not None and self.thread.is_alive()


class Worker:
    """Applies the logs of some spaces on one server, or with `all_spaces` of all that it has.

    Any number may run: they share each space's shards, and the rest stand by.
    """

    def __init__(
        self,
        space: Space,
        *more: Space,
        all_spaces: bool = False,
        tuning: Tuning | None = None,
        on_batch: Callable[[Applied], None] | None = None,
    ) -> None:
        name = f"{socket.gethostname()}:{os.getpid()}:{token_hex(2)}"
        large_batches = threading.Semaphore(os.cpu_count() or 1)
        self._post = Post(name, tuning or Tuning(), on_batch, threading.Event(), large_batches)
        self._named = {each.name: each._catalog for each in (space, *more)}
        self._first = space._catalog
        self._all_spaces = all_spaces
        self._directory = directory.Directory(self._first.server)
        self._found: list[str] = []
        self._charges: dict[str, _Charge] = {}

    def run(self, *, burst: bool = False) -> None:
        """Work until `stop` is called, or with `burst` until the logs have been applied.

        An absent or full Redis is waited for, except in a burst. Any other error ends the run,
        unless there are several spaces. Then it is logged, and holds up only its own.
        """
        from streamsim.engine.warmup import warm_up

        # A wrong URL or setting is reported at once. With no settings, the first write fixes them.
        for catalog in self._named.values():
            with suppress(BusyError):
                if catalog.read() is None and catalog.requested:
                    catalog.ensure()
        with self._first.starting_worker(self._post.name):
            warm_up()
        if self._all_spaces or len(self._named) > 1:
            try:
                if burst:
                    self._catch_up_each()
                else:
                    self._watch_many()
            finally:
                self._end_spells()
            return
        duty = Duty(self._first, self._post)
        log.info("applying the log of %r", self._first.name)
        try:
            duty.work(burst)
        finally:
            duty.leave()

    def stop(self) -> None:
        """Make `run` return once the batches in hand are written."""
        self._post.stopping.set()

    def _catch_up_each(self) -> None:
        """One space after another. The last error is raised once all have had their turn."""
        self._found = self._directory.names() if self._all_spaces else []
        self._adopt()
        failure = None
        for charge in self._charges.values():
            failure = self._spell(charge, burst=True) or failure
            charge.duty.leave()
        if failure:
            raise failure

    def _watch_many(self) -> None:
        if self._all_spaces:
            threading.Thread(target=self._look_for_spaces, daemon=True).start()
        while not self._post.stopping.is_set():
            self._adopt()
            try:
                self._wake_those_due()
            except StreamsimError:  # each space finds out for itself what is wrong
                for charge in self._charges.values():
                    charge.watched, charge.visit_at = False, 0
                self._post.stopping.wait(1)
            self._share_cache()

    def _end_spells(self) -> None:
        self.stop()
        for charge in self._charges.values():
            if charge.thread:
                charge.thread.join()
                charge.duty.leave()

    def _look_for_spaces(self) -> None:
        said = ""
        while not self._post.stopping.is_set():
            try:
                self._found = self._directory.names()
            except StreamsimError as error:
                if said != (said := str(error)) and not isinstance(error, RetryableError):
                    log.warning("cannot look for other spaces: %s", error)
            self._post.stopping.wait(_LOOK_SECONDS)

    def _adopt(self) -> None:
        names = dict.fromkeys([*self._named, *self._found])
        for name in names.keys() - self._charges.keys():
            catalog = self._named.get(name) or Catalog(self._first.server, name, {})
            self._charges[name] = _Charge(Duty(catalog, self._post))
            log.info("applying the log of %r", name)
        for name in self._charges.keys() - names.keys():
            if self._charges[name].gone and not self._charges[name].awake:
                self._charges.pop(name).duty.leave()

    def _wake_those_due(self) -> None:
        """All that have events, and a few of those that are only due a visit."""
        now = time.monotonic()
        asleep = [charge for charge in self._charges.values() if not charge.awake]
        watched = [charge for charge in asleep if charge.watched]
        logs = [(charge.duty.catalog, charge.duty.seen) for charge in watched]
        due = [watched[at] for at in directory.await_events(logs, _WATCH_MS)]
        for charge in watched:
            if now > charge.heartbeat_at and not charge.gone:
                charge.heartbeat_at = now + _ASLEEP_HEARTBEAT_SECONDS
                due += [charge] if charge.duty.stay_known(_ASLEEP_LIFE_MS) else []
        due += sorted((c for c in asleep if now > c.visit_at), key=lambda c: c.visit_at)[:4]
        for charge in due:
            if not charge.awake:
                charge.thread = threading.Thread(target=self._spell, args=(charge,), daemon=True)
                charge.thread.start()

    def _spell(self, charge: _Charge, burst: bool = False) -> Exception | None:
        """Work on a space until it may sleep. An error is logged, and returned."""
        duty, charge.watched = charge.duty, False

        def may_sleep(idle_seconds: float) -> bool:
            is_crowded = sum(each.awake for each in list(self._charges.values())) > _MOST_LINGERING
            is_idle = idle_seconds > (0 if is_crowded else _LINGER_SECONDS)
            return is_idle and duty.catalog is not self._first

        try:
            Space(duty.catalog)  # which upgrades what an earlier release stored
            charge.gone = not duty.work(burst, may_sleep)
        except Exception as error:
            if charge.failure != str(error):
                trace = None if isinstance(error, StreamsimError) else error
                name = duty.catalog.name
                log.error("cannot apply the log of %r: %s", name, error, exc_info=trace)
            charge.failure, charge.visit_at = str(error), time.monotonic() + _RETRY_SECONDS
            with suppress(StreamsimError):
                duty.leave()
            return error
        charge.failure, charge.visit_at = "", time.monotonic() + _VISIT_SECONDS
        charge.heartbeat_at, charge.watched = 0, True
        return None

    def _share_cache(self) -> None:
        """Spaces that sleep give way first, and then the one that has the most."""
        cold = time.monotonic() - _WARM_SECONDS
        holders = [charge for charge in self._charges.values() if charge.duty.cached_bytes()]
        holders.sort(key=lambda charge: charge.duty.last_batch, reverse=True)
        for rank, charge in enumerate(holders):
            if (rank >= _MOST_WARM or charge.duty.last_batch < cold) and not charge.awake:
                charge.duty.drop_cache()
        warm = [charge for charge in holders if charge.duty.last_batch >= cold]
        if sum(charge.duty.cached_bytes() for charge in warm) > self._post.tuning.cache_bytes:
            loser = max(warm, key=lambda charge: (not charge.awake, charge.duty.cached_bytes()))
            (loser.duty.halve_cache if loser.awake else loser.duty.drop_cache)()
