"""Sending commands to Redis.

redis-py supplies the connections. Its clients are left out, because they cost more than a round
trip does, and because they retry writes whose reply was lost, which applies them twice.
"""

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import Any, TypeAlias
from weakref import WeakSet

import hiredis
from redis import exceptions as driver

from streamsim.errors import (
    BusyError,
    LostReplyError,
    OverloadedError,
    ServerError,
    StreamsimError,
    UnavailableError,
)
from streamsim.store.requests import Command, Request, T
from streamsim.store.scripts import Script

Buffer: TypeAlias = bytes | memoryview
Connection: TypeAlias = Any
"""One of redis-py's connections, whose methods have no type annotations."""

encode: Callable[[Command], bytes] = hiredis.pack_command

_REPLICA_MS = 2000
_LARGE_BYTES = 64_000

# Redis gives these answers instead of running the command, so even a write may be sent again.
_NOT_RUN = (
    driver.AskError,
    driver.BusyLoadingError,
    driver.ClusterDownError,
    driver.ReadOnlyError,
    driver.TryAgainError,
)
_BUSY = re.compile(r"(^|because of: )BUSY ")  # alone, or as the reason that EXEC was refused
_BROKEN = (driver.ConnectionError, driver.TimeoutError, driver.InvalidResponse)


class InterruptedSessionError(UnavailableError):
    """A session's connection broke or was redirected. A new one may well work."""


class BrokenSessionError(InterruptedSessionError):
    """It broke."""


def send(connection: Connection, encoded: Sequence[Buffer]) -> None:
    connection.send_packed_command(_coalesced(encoded), False)


def _coalesced(encoded: Sequence[Buffer]) -> Iterator[Buffer]:
    """Small commands share a system call. A large one is not worth copying for that."""
    for large, run in groupby(encoded, lambda data: len(data) > _LARGE_BYTES):
        commands = list(run)
        yield from commands if large else [b"".join(commands)]


def receive(connection: Connection, count: int) -> list[Any]:
    read = connection.read_response
    return [read() for _ in range(count)]


def call_once(connection: Connection, *command: str) -> Any:
    """On a connection of its own, which is then closed."""
    try:
        connection.send_command(*command)
        return connection.read_response()
    finally:
        connection.disconnect()


class Session:
    """One connection, for a conversation that cannot be retried."""

    def __init__(self, connection: Connection, dial: Callable[[], Connection]) -> None:
        self.connection = connection
        self._dial = dial

    def call(self, *command: Any) -> Any:
        send(self.connection, [encode(command)])
        return self.connection.read_response()

    def reopen_if_closed(self) -> bool:
        """Redis may hang up on a client that is idle. Returns whether it had."""
        with suppress(driver.ConnectionError):
            if not self.connection.can_read():
                return False
        self.reopen()
        return True

    def reopen(self) -> None:
        self.connection.disconnect()
        self.connection = self._dial()


class Link:
    """A pool of connections to whichever server holds one hash tag. Safe in threads and forks."""

    def __init__(
        self, dial: Callable[[], Connection], where: str, patience_seconds: float, replicas: int
    ) -> None:
        self.replicas = replicas
        self.dials = 0
        """How many connections it has opened."""
        self._open = dial
        self._where = where
        self._patience_seconds = patience_seconds
        self._idle: list[Connection] = []
        _links.add(self)

    def call(self, *command: Any) -> Any:
        """Run a command that is harmless to repeat."""
        return self.batch((command,))[0]

    def ask(self, request: Request[T]) -> T:
        return request.parse(self.batch(request.commands))

    def batch(self, commands: Sequence[Command], *, once: bool = False) -> list[Any]:
        """Run commands in one round trip. With `once`, never again after they may have run."""
        if once or not commands:
            return self._persist(commands, once)
        # Every warm lookup comes through here, so all that can go wrong is left to `_persist`.
        try:
            connection = self._idle.pop()
        except IndexError:
            return self._persist(commands, once)
        try:
            connection.send_packed_command((b"".join(map(encode, commands)),), False)
            replies = [connection.read_response() for _ in commands]
        except driver.RedisError:
            connection.disconnect()
            return self._persist(commands, once)
        self._idle.append(connection)
        return replies

    def _persist(self, commands: Sequence[Command], once: bool) -> list[Any]:
        encoded = list(map(encode, commands))
        deadline, pause = time.monotonic() + self._patience_seconds, 0.0
        load_scripts = False
        while encoded:
            sent = False
            try:
                with self._borrow(probe=once) as session:
                    connection = session.connection
                    if load_scripts:
                        send(connection, list(map(encode, Script.loading())))
                        receive(connection, len(Script.known))
                    sent = True
                    send(connection, encoded)
                    return receive(connection, len(encoded))
            except driver.RedisError as error:
                if isinstance(error, driver.NoScriptError) and not load_scripts:
                    load_scripts = True
                    continue
                in_doubt = once and sent and broke(error)
                if in_doubt or not is_passing(error) or (pause and time.monotonic() > deadline):
                    raise self.translate(error, in_doubt) from None
            time.sleep(pause)
            pause = min(2 * pause + 0.01, 0.2)
        return []

    def scan(self, pattern: str) -> Iterator[list[bytes]]:
        """The server's keys that match, a page at a time."""
        cursor = None
        while cursor != b"0":
            cursor, keys = self.call("SCAN", cursor or 0, "MATCH", pattern, "COUNT", 2000)
            yield keys

    def pause(self, seconds: float) -> None:
        """This and `apart` are for code that `LoopLink` may be running on an event loop."""
        time.sleep(seconds)

    def apart(self, call: Callable[[], T]) -> T:
        """Do something that keeps a thread busy."""
        return call()

    def now_ms(self) -> int:
        """By the server's clock."""
        seconds, micros = self.call("TIME")
        return int(seconds) * 1000 + int(micros) // 1000

    def write(self, commands: Sequence[Command], *, once: bool = False) -> list[Any]:
        """`batch`, acknowledged only when the replicas that the URL asks for have it too."""
        if not self.replicas:
            return self.batch(commands, once=once)
        *replies, reached = self.batch([*commands, ("WAIT", self.replicas, _REPLICA_MS)], once=once)
        if reached < self.replicas:
            raise UnavailableError(
                f"only {reached} of {self.replicas} replicas at {self._where} have the write, so a "
                "failover could lose it. Once they are back, send it again with the same key"
            )
        return replies

    @contextmanager
    def session(self) -> Iterator[Session]:
        try:
            with self._borrow(probe=True) as session:
                yield session
        except driver.RedisError as error:
            if not is_passing(error):
                raise self.translate(error) from None
            kind = BrokenSessionError if broke(error) else InterruptedSessionError
            raise kind(self.translate(error)) from None

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for connection in idle:
            connection.disconnect()

    def _dial(self) -> Connection:
        self.dials += 1
        return self._open()

    @contextmanager
    def _borrow(self, *, probe: bool) -> Iterator[Session]:
        try:
            session = Session(self._idle.pop(), self._dial)
        except IndexError:
            session = Session(self._dial(), self._dial)
        try:
            # Finding out now that the server hung up leaves no doubt about what it received.
            if probe:
                session.reopen_if_closed()
            yield session
        except BaseException as error:
            session.connection.disconnect()
            if is_passing(error):
                self.close()  # the others lead to the same server
            raise
        self._idle.append(session.connection)

    def translate(self, error: Exception, in_doubt: bool = False) -> StreamsimError:
        if is_out_of_memory(error):
            return OverloadedError(
                f"Redis at {self._where} is out of memory. Lookups still work; raise its "
                "maxmemory or drop a space, then try again"
            )
        if isinstance(error, driver.AuthenticationError):
            return UnavailableError(
                f"Redis at {self._where} refused the login; check the URL's user and password"
            )
        cause = str(error).rstrip(". ")
        if in_doubt:
            return LostReplyError(
                f"Redis at {self._where} went away in the middle of a write ({cause}), and has "
                "not come back. Only a write that has a key is safe to send again"
            )
        if "exhausted the last possible ID" in cause:
            return ServerError(
                "a producer gave an entry the last possible id, so the log takes no more. Run "
                "`streamsim backup`, `drop` and `restore`, and have producers pass * to XADD"
            )
        if isinstance(error, driver.BusyLoadingError) or _BUSY.search(cause):
            return BusyError(f"Redis at {self._where} is busy ({cause}); try again soon")
        if isinstance(error, driver.MovedError) and self._patience_seconds < 1:
            return UnavailableError(f"Redis at {self._where} is a cluster; use redis+cluster://")
        if is_passing(error) or cause.startswith(("MISCONF", "NOREPLICAS", "UNBLOCKED")):
            return UnavailableError(
                f"cannot reach Redis at {self._where} ({cause}); check the URL and that it runs"
            )
        return ServerError(f"Redis at {self._where} refused a command: {cause}")


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, driver.OutOfMemoryError) or "OOM command not allowed" in str(error)


def broke(error: BaseException) -> bool:
    return isinstance(error, _BROKEN) and not isinstance(error, _NOT_RUN)


def is_passing(error: BaseException) -> bool:
    """Whether a new connection, a little later, may fare better."""
    return isinstance(error, _BROKEN + _NOT_RUN) and not isinstance(
        error, driver.AuthenticationError
    )


_links: WeakSet[Link] = WeakSet()


def _forget_connections() -> None:
    """A child that shared its parent's sockets would read the parent's replies."""
    for link in _links:
        link._idle = []


os.register_at_fork(after_in_child=_forget_connections)
