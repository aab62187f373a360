"""The one connection on which a lease's holder reads and writes its shard.

A *slice* is a transaction that runs only if nobody has touched the shard's state since this worker
last saw its own token and serial number there. Each moves the cursor, and ends with the next WATCH
and a look at the token and serial, so those guard the slice after it.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from redis import ResponseError

from streamsim.errors import DamageError
from streamsim.format.state import Cursor, Halt, Stage
from streamsim.store import forcing
from streamsim.store.lease import Lease, LeaseLostError
from streamsim.store.link import Buffer, Session, encode, is_out_of_memory, receive, send
from streamsim.store.requests import Command, Request, T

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
    with lease.shard.link.session() as session:
        fence = Fence(lease, serial, stages, after_slice, session)
        try:
            yield fence
        except BaseException:
            with suppress(Exception):
                fence.settle()  # if the last slice did damage, that must still be recorded
            raise
        fence.ask(Request([_UNWATCH], len))


class Fence:
    def __init__(
        self,
        lease: Lease,
        serial: int,
        stages: list[Stage],
        after_slice: Callable[[], None],
        session: Session,
    ) -> None:
        self.serial = serial
        """How many slices have ever been written to the shard."""
        self.may_overdraw: Callable[[], bool] = lambda: False
        """Whether to write a slice all the same, if Redis refuses it for lack of memory."""
        self._lease, self._stages, self._session = lease, stages, session
        self._after_slice = after_slice
        self._state = lease.shard.keys.state
        self._watch = Encoded.of(("WATCH", self._state))
        self._check = encode(("HMGET", self._state, "owner", "serial", "lost"))
        self._unsettled: list[Encoded] = []  # a slice that was sent, whose replies are unread
        self._exchange([self._watch])

    def ask(self, request: Request[T]) -> T:
        """Fenced like a write: the kernels trust that nobody else has changed the shard."""
        self._get_ready()
        try:
            return request.parse(self._exchange(list(map(Encoded.of, request.commands))))
        except ResponseError as error:
            if "WRONGTYPE" not in str(error):
                raise
            self._session.reopen()  # which drops the replies that were left unread
            raise DamageError("one of its keys has another type") from None

    def confirm(self) -> None:
        """Raise unless the shard is still ours."""
        self.ask(Request((), len))

    def write(self, commands: list[Encoded], cursor: Cursor, *, wait: bool) -> None:
        """Write a slice. Without `wait`, Redis works on it while we compute the next."""
        self._get_ready()
        self.serial += 1
        move = "HSET", self._state, "serial", self.serial, *cursor.fields(self._stages)
        transaction = [*commands, Encoded.of(move)]
        self._send([_MULTI, *transaction, _EXEC, self._watch])
        self._unsettled = transaction
        if wait:
            self.settle()
        else:
            self._after_slice()

    def settle(self) -> None:
        """Wait for any slice that is being written, and raise if it failed."""
        transaction, self._unsettled = self._unsettled, []
        if not transaction:
            return
        try:
            results = self._receive()[-2]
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

    def _get_ready(self) -> None:
        self.settle()
        if time.monotonic() > self._sent_at + _IDLE_SECONDS and self._session.reopen_if_closed():
            self._lease.shard.note_history()
            self._exchange([self._watch])

    def _force(self, transaction: list[Encoded]) -> Any:
        self._session.reopen()  # which drops the replies that were left unread
        self._lease.shard.note_history()
        data = (each.data for each in transaction)
        command = forcing.slice_command(self._state, self._lease.token, self.serial - 1, data)
        return self._exchange([Encoded.of(command), self._watch])[0]

    def _exchange(self, commands: list[Encoded]) -> list[Any]:
        self._send(commands)
        return self._receive()

    def _send(self, commands: list[Encoded]) -> None:
        data, counts, _ = zip(*commands, (self._check, 1, 0), strict=True)
        self._sent_at, self._replies_due = time.monotonic(), sum(counts)
        send(self._session.connection, data)

    def _receive(self) -> list[Any]:
        """The replies, provided that the shard is still ours and as we left it."""
        replies = receive(self._session.connection, self._replies_due)
        owner, serial, halted = replies.pop()
        if owner != self._lease.token or int(serial or 0) != self.serial or int(halted or 0):
            raise LeaseLostError
        return replies
