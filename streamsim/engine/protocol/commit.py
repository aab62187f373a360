"""Writing a batch in slices, each of them atomic and fenced.

A slice is a transaction that runs only if nobody has touched the shard's state since this worker
last saw its own token and serial number there. Each moves the *cursor*: the step that the batch
has reached, and how many of that step's units are done.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

from streamsim.engine.kernels.jit import Array
from streamsim.engine.kernels.wire import Packed
from streamsim.errors import DamageError
from streamsim.store.lease import Lease, LeaseLostError
from streamsim.store.link import Command, pack, receive, send
from streamsim.store.shard import Cursor, Halt

Commands: TypeAlias = Sequence[Command | Packed]

KEY_BYTES = 800
"""About what writing one more key costs Redis, in bytes of payload."""

_IDLE_SECONDS = 0.5  # the least `timeout` of Redis is 1
_MULTI, _EXEC = Packed.of(("MULTI",)), Packed.of(("EXEC",))


class Piece(NamedTuple):
    """Commands that must share a slice, and the cursor after them."""

    cursor: Cursor
    commands: Commands


def chunks(weights: Array, start: int, limit: int) -> Iterator[tuple[int, int]]:
    """Divide the units from `start` on into ranges that weigh about `limit` at most."""
    reached = weights.cumsum()
    while start < len(weights):
        before = reached[start] - weights[start]
        stop = max(start + 1, int(reached.searchsorted(before + limit, "right")))
        yield start, stop
        start = stop


class Writer:
    """The one connection on which a lease's holder reads and writes its shard."""

    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._keys = lease.shard.keys
        self._watch = Packed.of(("WATCH", self._keys.state))
        self._check = pack(("HMGET", self._keys.state, "owner", "serial", "lost"))
        self._writing: Future[None] | None = None
        self.serial = 0
        """How many slices have ever been written to the shard."""

    @contextmanager
    def session(self, serial: int, on_reopening: Callable[[], None]) -> Iterator[None]:
        self._on_reopening = on_reopening
        with (
            self._lease.shard.link.session() as self._session,
            ThreadPoolExecutor(1) as self._thread,
        ):
            self.serial, self._writing, self._used = serial, None, time.monotonic()
            try:
                self._exchange([self._watch])
                yield
                self.read([("UNWATCH",)])
            finally:
                del self._on_reopening  # or its owner and we would keep each other alive

    def read(self, commands: Commands) -> list[Any]:
        """Read, fenced like a write: the kernels trust that nobody else has changed the shard."""
        self._confirm()
        return self._exchange(list(map(Packed.of, commands)))

    def commit(
        self,
        pieces: Iterable[Piece],
        journal: Callable[[], bytes] | None,
        slice_bytes: int,
        after_slice: Callable[[], None],
    ) -> None:
        """Write a batch. One that is being resumed has no `journal` to write."""
        pending: list[Packed] = []
        weight, cursor = 0, Cursor()
        for piece in pieces:
            packed = list(map(Packed.of, piece.commands))
            more = sum(len(each.data) + each.keys * KEY_BYTES for each in packed)
            if pending and weight + more > slice_bytes:
                if journal:
                    pending[:0] = self._write_journal(journal(), slice_bytes)
                    journal = None
                self._write(pending, cursor)
                after_slice()
                pending, weight = [], 0
            pending += packed
            weight, cursor = weight + more, piece.cursor
        if not journal:
            pending.append(Packed.of(("UNLINK", self._keys.journal)))
        self._write(pending, Cursor())

    def _write_journal(self, journal: bytes, slice_bytes: int) -> list[Packed]:
        """Step 1, apart from its last part, which is returned to share the next slice.

        The cursor stays at zero, so a successor ignores a journal that is not whole.
        """
        key = self._keys.journal
        commands = [Packed.of(("UNLINK", key))]
        for at in range(0, len(journal), slice_bytes):
            if at:
                self._write(commands, Cursor())
                commands = []
            commands.append(Packed.of(("RPUSH", key, journal[at : at + slice_bytes])))
        return commands

    def _write(self, packed: list[Packed], cursor: Cursor) -> None:
        """Write a slice. If there is more to compute, a thread does, so Redis works meanwhile."""
        self._confirm()
        self.serial += 1
        move = Packed.of(("HSET", self._keys.state, "serial", self.serial, *cursor.fields()))
        transaction = [_MULTI, *packed, move, _EXEC, self._watch]
        if cursor.step:
            self._writing = self._thread.submit(self._transact, transaction)
        else:
            self._transact(transaction)

    def _confirm(self) -> None:
        """Get ready to send: wait for the slice that is being written, and raise if it failed."""
        try:
            if self._writing:
                self._writing.result()
        finally:
            self._writing = None  # an error and its future would hold each other, and the batch
        if time.monotonic() > self._used + _IDLE_SECONDS and self._session.reopen_if_closed():
            self._on_reopening()
            self._exchange([self._watch])

    def _transact(self, transaction: list[Packed]) -> None:
        results = self._exchange(transaction)[-2]
        if results is None:
            raise LeaseLostError
        for result in results:
            if isinstance(result, Exception):
                # The rest of the slice has run and the cursor has moved, so it cannot be redone.
                self._lease.shard.halt(Halt.DAMAGED)
                raise DamageError(result)

    def _exchange(self, packed: list[Packed]) -> list[Any]:
        """The replies, provided that the shard is still ours and as we left it."""
        connection = self._session.connection
        send(connection, [*(each.data for each in packed), self._check])
        replies = receive(connection, sum(each.commands for each in packed) + 1)
        self._used = time.monotonic()
        owner, serial, halted = replies.pop()
        if owner != self._lease.token or int(serial or 0) != self.serial or int(halted or 0):
            raise LeaseLostError
        return replies
