"""The private server: a Redis that keeps its data in one folder and is started on first use.

The server inherits a lock on a file in that folder, and so holds it for exactly as long as it
lives. Whoever can take the lock knows that there is no server, and is the only one starting it.

It exits when a write to disk fails. While the disk is full it is started read-only, and the first
write that finds room again makes it writable.
"""

import fcntl
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import redis

from streamsim.errors import InputError, OverloadedError, ServerError, UnavailableError
from streamsim.store import disk, launch
from streamsim.store.launch import LOG, PID, SOCKET
from streamsim.store.link import Connection, call_once
from streamsim.store.urls import dial

_LOCK = "redis.lock"
_MAX_SOCKET_PATH = 100
_START_SECONDS, _STOP_SECONDS = 30, 60

_WRITABLE = {"appendfsync": "always", "min-replicas-to-write": "0"}
# Having no replica, it refuses every write. It still writes when a key expires, and only under
# `always` does it exit if that fails.
_READ_ONLY = {"appendfsync": "everysec", "min-replicas-to-write": "1"}


def folder_behind(socket: str) -> Path | None:
    """The folder of the private server that has this socket, if one does."""
    path = Path(os.path.realpath(socket))
    return path.parent if path.name == SOCKET and os.path.lexists(path.parent / _LOCK) else None


class LocalServer:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._used = False

    def connect(self) -> Connection:
        """Connect, starting the server if this is the first use or it has crashed."""
        deadline = time.monotonic() + _START_SECONDS
        log_offset = None
        while True:
            with suppress(redis.ConnectionError):
                connection = self._dial()
                _await_loaded(connection)
                self._used = True
                return connection
            with self._lock() as lock:
                if lock is not None:
                    # Only a stop removes the socket, and a running worker must not undo one.
                    if self._used and not (self.folder / SOCKET).exists():
                        raise redis.ConnectionError("the private server was stopped")
                    if log_offset is not None:
                        raise launch.failure(self.folder, log_offset)
                    mode = _READ_ONLY if disk.obstacle(self.folder) else _WRITABLE
                    log_offset = launch.start(self.folder, lock, mode)
                elif time.monotonic() > deadline:
                    raise UnavailableError(
                        f"the private server in {self.folder} is running, but does not answer on "
                        f"its {SOCKET}; run `streamsim stop`, and try again"
                    )
            time.sleep(0.005)

    def stop(self) -> bool:
        """Stop the server and wait until it has gone. Returns whether there was one.

        A rewrite of its append-only file is first let finish: it may be removing erased ids.
        """
        running = False
        deadline = time.monotonic() + _STOP_SECONDS
        while (self.folder / _LOCK).exists():
            with self._lock() as lock:
                if lock is not None:
                    (self.folder / SOCKET).unlink(missing_ok=True)
                    break
            running = True
            if time.monotonic() > deadline:
                raise ServerError(f"the server in {self.folder} does not stop; see its {LOG}")
            if self._rewriting():
                deadline = time.monotonic() + _STOP_SECONDS
            else:
                self._shut_down()  # on every round, since a worker may have started another
            time.sleep(0.02)
        return running

    def problems(self) -> list[str]:
        check = disk.shortage
        with suppress(redis.RedisError):
            if call_once(self._dial(), "CONFIG", "GET", "min-replicas-to-write")[1] != b"0":
                check = disk.obstacle  # too slow to make of a server that is writing
        return [found] if (found := check(self.folder)) else []

    def allow_writes(self) -> None:
        call_once(self._dial(), "CONFIG", "SET", *chain.from_iterable(_WRITABLE.items()))

    def _rewriting(self) -> bool:
        try:
            info = call_once(self._dial(), "INFO", "persistence")
        except redis.RedisError:
            return False
        return b"aof_rewrite_in_progress:1" in info or b"aof_rewrite_scheduled:1" in info

    def _shut_down(self) -> None:
        """By the socket if there is one, because a full disk leaves the pid file empty."""
        with suppress(redis.RedisError, FileNotFoundError, ValueError, ProcessLookupError):
            if (self.folder / SOCKET).exists():
                call_once(self._dial(), "SHUTDOWN", "NOSAVE")
            else:
                os.kill(int((self.folder / PID).read_text()), signal.SIGTERM)

    def _dial(self) -> Connection:
        path = self.folder / SOCKET
        if len(os.fsencode(path)) <= _MAX_SOCKET_PATH:
            return dial(LocalConnection, local=self, path=str(path))
        # A socket's address is short, but the path that a link stands for need not be.
        with TemporaryDirectory(dir="/tmp") as short:
            Path(short, SOCKET).symlink_to(path)
            return dial(LocalConnection, local=self, path=f"{short}/{SOCKET}")

    @contextmanager
    def _lock(self) -> Iterator[int | None]:
        """The locked file's descriptor, or `None` if a server holds it."""
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor = os.open(self.folder / _LOCK, os.O_CREAT | os.O_RDWR, 0o600)
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot keep data in {self.folder} ({getattr(error, 'strerror', error)}); "
                "give a folder that you own, or a redis:// URL"
            ) from None
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                yield None
            else:
                yield descriptor
        finally:
            os.close(descriptor)


class LocalConnection(redis.UnixDomainSocketConnection):
    """Names a full disk as the cause of the errors that it leads to."""

    def __init__(self, local: LocalServer, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self._local = local

    def read_response(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().read_response(*arguments, **options)
        except redis.ResponseError as error:
            if not str(error).startswith(("NOREPLICAS", "MISCONF")):
                raise
            self.disconnect()  # type: ignore[no-untyped-call]
            if obstacle := disk.obstacle(self._local.folder):
                raise OverloadedError(
                    f"{obstacle}. Until then writes are refused, and lookups still work"
                ) from None
            self._local.allow_writes()
            # A link sends a command again after this error.
            raise redis.ReadOnlyError("it was read-only while its disk was full") from None
        except redis.ConnectionError as error:
            hung_up = type(error) is redis.ConnectionError
            if hung_up and (obstacle := disk.obstacle(self._local.folder)):
                raise redis.ConnectionError(obstacle) from None
            raise


def _await_loaded(connection: Connection) -> None:
    while True:
        connection.send_command("INFO", "persistence")
        if b"\nloading:1" not in connection.read_response():
            return
        time.sleep(0.02)
