"""Writing a batch in slices, each of them atomic and fenced.

A slice is a transaction that runs only if nobody has touched the shard's state since this worker
last saw its own token and serial number there. Each moves the *cursor*: the step that the batch
has reached, and how many of that step's units are done.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from streamsim.engine.jit import Array
from streamsim.errors import DamageError
from streamsim.store.lease import Lease, LeaseLostError
from streamsim.store.link import Command, pack, pack_large, receive, send

COMMAND_BYTES = 400
"""About what writing one more key costs Redis, in bytes of payload."""

_MULTI, _EXEC = pack(("MULTI",)), pack(("EXEC",))


class Cursor(NamedTuple):
    step: int = 0
    done: int = 0


class Piece(NamedTuple):
    """Commands that must share a slice, and the cursor after them."""

    cursor: Cursor
    commands: list[Command]


def chunks(weights: Array, start: int, limit: int) -> Iterator[tuple[int, int]]:
    """Divide the units from `start` on into ranges that weigh about `limit` at most."""
    reached = weights.cumsum()
    while start < len(weights):
        before = reached[start] - weights[start]
        stop = max(start + 1, int(np.searchsorted(reached, before + limit, "right")))
        yield start, stop
        start = stop


class Writer:
    """The one connection on which a lease's holder reads and writes its shard."""

    def __init__(self, lease: Lease) -> None:
        self._lease = lease
        self._keys = lease.shard.keys
        self._watch = pack(("WATCH", self._keys.state))
        self._check = pack(("HMGET", self._keys.state, "owner", "serial"))
        self._unconfirmed = 0
        self.serial = 0
        """How many slices have ever been written to the shard."""

    @contextmanager
    def session(self, serial: int) -> Iterator[None]:
        with (
            self._lease.shard.link.session() as self._connection,
            ThreadPoolExecutor(1) as self._sender,
        ):
            self.serial, self._unconfirmed = serial, 2
            self._sending: Future[None] | None = None
            send(self._connection, [self._watch, self._check])
            yield
            self.read([("UNWATCH",)])

    def read(self, commands: list[Command]) -> list[Any]:
        """Read, fenced like a write: the kernels trust that nobody else has changed the shard."""
        self._confirm()
        send(self._connection, [*map(pack, commands), self._check])
        *replies, fence = receive(self._connection, len(commands) + 1)
        self._require(*fence)
        return replies

    def commit(
        self,
        pieces: Iterable[Piece],
        journal: Callable[[], bytes] | None,
        slice_bytes: int,
        meanwhile: Callable[[bool], None],
    ) -> None:
        """Write a batch. One that is being resumed has no `journal` to write.

        `meanwhile` is called while Redis runs each slice, and told whether that is the last.
        """
        pending: list[bytes] = []
        weight, cursor = 0, Cursor()
        for piece in pieces:
            packed = list(map(pack_large, piece.commands))
            more = sum(map(len, packed)) + COMMAND_BYTES * sum(map(len, piece.commands)) // 2
            if pending and weight + more > slice_bytes:
                if journal:
                    self._write_journal(journal(), slice_bytes)
                    journal = None
                self._write(pending, cursor)
                meanwhile(False)
                pending, weight = [], 0
            pending += packed
            weight, cursor = weight + more, piece.cursor
        if not journal:
            pending.append(pack(("UNLINK", self._keys.journal)))
        self._write(pending, Cursor())
        meanwhile(True)
        self._confirm()

    def _write_journal(self, journal: bytes, slice_bytes: int) -> None:
        """Step 1. The cursor stays at zero, so a successor ignores a journal that is not whole."""
        key = self._keys.journal
        for at in range(0, len(journal), slice_bytes):
            discard = [] if at else [pack(("UNLINK", key))]
            self._write([*discard, pack(("RPUSH", key, journal[at : at + slice_bytes]))], Cursor())

    def _write(self, packed: list[bytes], cursor: Cursor) -> None:
        """Send a slice. Its reply is read before the next, so Redis works while we compute."""
        self._confirm()
        self.serial += 1
        step, done = cursor
        move = pack(("HSET", self._keys.state, "serial", self.serial, "step", step, "done", done))
        commands = [_MULTI, *packed, move, _EXEC, self._watch, self._check]
        self._unconfirmed = len(commands)
        if cursor.step:  # there is more to compute, and a large send blocks until Redis has read it
            self._sending = self._sender.submit(send, self._connection, commands)
        else:
            send(self._connection, commands)

    def _require(self, owner: bytes | None, serial: bytes | None) -> None:
        if owner != self._lease.token or int(serial or 0) != self.serial:
            raise LeaseLostError

    def _confirm(self) -> None:
        if not self._unconfirmed:
            return
        if sending := self._sending:
            self._sending = None
            sending.result()
        *transaction, _, fence = receive(self._connection, self._unconfirmed)
        self._unconfirmed = 0
        self._require(*fence)
        results = transaction[-1] if transaction else []
        if results is None:
            raise LeaseLostError
        for result in results:
            if isinstance(result, Exception):
                raise DamageError(result)
