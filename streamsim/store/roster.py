"""Who is alive: a sorted set of names, scored by when each one's registration runs out."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from streamsim.errors import RetryableError, StreamsimError
from streamsim.store.link import Link
from streamsim.store.scripts import Script

LIFE_MS = 3000
"""How long a registration or a lease outlasts its process."""

_JOIN = Script("roster_join")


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
    """Joining works when memory is full."""

    def __init__(self, link: Link, key: bytes, memory_ms: int = 0) -> None:
        """A name that did not leave is remembered for `memory_ms` after it has run out."""
        self._link = link
        self._key = key
        self._memory_ms = memory_ms

    def alive(self) -> list[str]:
        return _sorted(self._link.call("ZRANGEBYSCORE", self._key, self._link.now_ms(), "+inf"))

    def remembers(self, name: str) -> bool:
        return name in _sorted(self._link.call("ZRANGEBYSCORE", self._key, "-inf", "+inf"))

    def join(self, name: str, life_ms: int = LIFE_MS) -> tuple[bool, list[str]]:
        """Register or renew a name. Returns whether it was new, and those that are alive.

        Those that asked for a longer life are left out, as a worker is while its space sleeps.
        """
        arguments = name, life_ms, self._memory_ms
        added, alive = self._link.call("EVALSHA", _JOIN.sha, 1, self._key, *arguments)
        return bool(added), _sorted(alive)

    def leave(self, name: str) -> None:
        with suppress(RetryableError):  # if Redis is away, the registration runs out by itself
            self._link.call("ZREM", self._key, name)

    @contextmanager
    def member(self, name: str) -> Iterator[None]:
        self.join(name)
        try:
            with renewing(lambda: self.join(name)):
                yield
        finally:
            self.leave(name)


def _sorted(names: list[bytes]) -> list[str]:
    return sorted(map(bytes.decode, names))
