"""Who is alive: a sorted set of names, scored by when each one's registration runs out."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from streamsim.errors import RetryableError, StreamsimError
from streamsim.store.link import Command, Link

LIFE_MS = 3000
"""How long a registration or a lease outlasts its process."""


@contextmanager
def renewing(renew: Callable[[], object]) -> Iterator[None]:
    """Call `renew` from a thread, several times in each `LIFE_MS`."""
    done = threading.Event()

    def keep() -> None:
        while not done.wait(LIFE_MS / 4000):
            with suppress(StreamsimError):
                renew()

    keeper = threading.Thread(target=keep, name="streamsim-renewal", daemon=True)
    keeper.start()
    try:
        yield
    finally:
        done.set()
        keeper.join()


class Roster:
    def __init__(self, link: Link, key: bytes) -> None:
        self._link = link
        self._key = key

    def alive(self, joining: str | None = None) -> list[str]:
        """The names in order, after registering or renewing one."""
        seconds, micros = self._link.call("TIME")
        now_ms = int(seconds) * 1000 + int(micros) // 1000
        commands: list[Command] = [
            ("ZREMRANGEBYSCORE", self._key, "-inf", now_ms),
            ("ZADD", self._key, now_ms + LIFE_MS, joining),
            ("PEXPIRE", self._key, LIFE_MS),
            ("ZRANGEBYSCORE", self._key, now_ms, "+inf"),
        ]
        replies = self._link.batch(commands if joining else commands[-1:])
        return sorted(name.decode() for name in replies[-1])

    def leave(self, name: str) -> None:
        with suppress(RetryableError):  # if Redis is away, the registration runs out by itself
            self._link.call("ZREM", self._key, name)

    @contextmanager
    def member(self, name: str) -> Iterator[None]:
        self.alive(name)
        try:
            with renewing(lambda: self.alive(name)):
                yield
        finally:
            self.leave(name)
