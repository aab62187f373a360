"""The one connection on which a lease's holder reads and writes its shard.

A *slice* is a transaction that runs only if nobody has touched the shard's state since this worker
last saw its own token and serial number there. Each moves the cursor, and ends with the next WATCH
and a look at the token and serial, so those guard the slice after it.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from redis import ResponseError

from streamsim.errors import DamageError
from streamsim.format.state import Cursor, Halt, Stage
from streamsim.store import forcing
from streamsim.store.lease import Lease, LeaseLostError
from streamsim.store.link import Buffer, Session, encode, is_out_of_memory, receive, send
from streamsim.store.requests import Command, Request, T

_QUICKLY_SENT_BYTES = 300_000
_IDLE_SECONDS = 0.5  # the least `timeout` of Redis is 1


class Encoded(NamedTuple):
    """Commands as Redis reads them."""

    data: Buffer
    commands: int
    keys: int
    """About how many keys, or fields, they touch."""

    @classmethod
    def of(cls, command: "Command | Encoded") -> "Encoded":
        if isinstance(command, Encoded):
            return command
        return cls(encode(command), 1, len(command) // 2)


Commands = Sequence[Command | Encoded]

_MULTI, _EXEC, _UNWATCH = (Encoded.of((name,)) for name in ("MULTI", "EXEC", "UNWATCH"))


@contextmanager
def fenced(
    lease: Lease, serial: int, stages: list[Stage], after_slice: Callable[[], None]
) -> Iterator["Fence"]:
    """`after_slice` is called between the slices of a batch."""
    with lease.shard.link.session() as session, ThreadPoolExecutor(1) as thread:
        fence = Fence(lease, serial, stages, after_slice, session, thread)
        yield fence
        fence.ask(Request([_UNWATCH], len))


@dataclass
class Fence:
    _lease: Lease
    serial: int
    """How many slices have ever been written to the shard."""
    _stages: list[Stage]
    _after_slice: Callable[[], None]
    _session: Session
    _thread: ThreadPoolExecutor

    def __post_init__(self) -> None:
        self._state = self._lease.shard.keys.state
        self._watch = Encoded.of(("WATCH", self._state))
        self._check = encode(("HMGET", self._state, "owner", "serial", "lost"))
        self._writing: Future[None] | None = None
        self._sent = threading.Event()
        self._used = time.monotonic()
        self.may_overdraw: Callable[[], bool] = lambda: False
        """Whether to write a slice all the same, if Redis refuses it for lack of memory."""
        self._exchange([self._watch])

    def ask(self, request: Request[T]) -> T:
        """Fenced like a write: the kernels trust that nobody else has changed the shard."""
        self._get_ready()
        return request.parse(self._exchange(list(map(Encoded.of, request.commands))))

    def confirm(self) -> None:
        """Raise unless the shard is still ours."""
        self.ask(Request((), len))

    def write(self, commands: list[Encoded], cursor: Cursor, *, wait: bool) -> None:
        """Write a slice. Without `wait` a thread does, so Redis works while we compute the next."""
        self._get_ready()
        self.serial += 1
        move = "HSET", self._state, "serial", self.serial, *cursor.fields(self._stages)
        transaction = [*commands, Encoded.of(move)]
        if wait:
            self._transact(transaction)
        else:
            self._sent.clear()
            self._writing = self._thread.submit(self._transact, transaction)
            if sum(len(each.data) for each in transaction) < _QUICKLY_SENT_BYTES:
                self._sent.wait()  # or we would keep the GIL from that thread, and Redis would idle
            self._after_slice()

    def _get_ready(self) -> None:
        """Wait for the slice that is being written, and raise if it failed."""
        try:
            if self._writing:
                self._writing.result()
        finally:
            self._writing = None  # an error and its future would hold each other, and the batch
        if time.monotonic() > self._used + _IDLE_SECONDS and self._session.reopen_if_closed():
            self._lease.shard.note_history()
            self._exchange([self._watch])

    def _transact(self, transaction: list[Encoded]) -> None:
        try:
            results = self._exchange([_MULTI, *transaction, _EXEC, self._watch])[-2]
        except ResponseError as error:
            if not (is_out_of_memory(error) and self.may_overdraw()):
                raise
            results = self._force(transaction)
        if results is None:
            raise LeaseLostError
        for result in results:
            if isinstance(result, Exception):
                # The rest of the slice has run and the cursor has moved, so it cannot be redone.
                self._lease.shard.halt(Halt.DAMAGED)
                raise DamageError(result)

    def _force(self, transaction: list[Encoded]) -> Any:
        self._session.reopen()  # which drops the replies that were left unread
        self._lease.shard.note_history()
        data = (each.data for each in transaction)
        command = forcing.slice_command(self._state, self._lease.token, self.serial - 1, data)
        return self._exchange([Encoded.of(command), self._watch])[0]

    def _exchange(self, commands: list[Encoded]) -> list[Any]:
        """The replies, provided that the shard is still ours and as we left it."""
        connection = self._session.connection
        try:
            send(connection, [*(each.data for each in commands), self._check])
        finally:
            self._sent.set()
        replies = receive(connection, sum(each.commands for each in commands) + 1)
        self._used = time.monotonic()
        owner, serial, halted = replies.pop()
        if owner != self._lease.token or int(serial or 0) != self.serial or int(halted or 0):
            raise LeaseLostError
        return replies
