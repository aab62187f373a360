"""The private server: a Redis that keeps its data in one folder and is started on first use.

The server inherits a lock on a file in that folder, and so holds it for exactly as long as it
lives. Whoever can take the lock knows that there is no server, and is the only one starting it.
"""

import fcntl
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import redis

from streamsim.errors import InputError, ServerError, UnavailableError
from streamsim.store.link import Connection

_SOCKET, _LOCK, _LOG, _PID = "redis.sock", "redis.lock", "redis.log", "redis.pid"
_MAX_SOCKET_PATH = 100
_START_SECONDS, _STOP_SECONDS = 30, 60

INSTALL_HINT = (
    "install one with `apt install redis-server`, `brew install redis` or "
    "`conda install -c conda-forge redis-server`"
)


def find_binary() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


def folder_behind(socket: str) -> Path | None:
    """The folder of the private server that has this socket, if one does."""
    path = Path(os.path.realpath(socket))
    return path.parent if path.name == _SOCKET and os.path.lexists(path.parent / _LOCK) else None


class LocalServer:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._used = False

    def connect(self, dial: Callable[[str], Connection]) -> Connection:
        """Connect, starting the server if this is the first use or it has crashed."""
        deadline = time.monotonic() + _START_SECONDS
        started = False
        while True:
            try:
                connection = self._dial(dial)
                _await_loaded(connection)
                self._used = True
                return connection
            except redis.ConnectionError as error:
                # Only a clean shutdown removes the socket, and a running worker must not undo one.
                if self._used and not (self.folder / _SOCKET).exists():
                    raise redis.ConnectionError("the private server was stopped") from error
            with self._lock() as lock:
                if (lock is not None and started) or time.monotonic() > deadline:
                    raise UnavailableError(self._failure())
                if lock is not None:
                    self._start(lock)
                    started = True
            time.sleep(0.005)

    def stop(self) -> bool:
        """Stop the server and wait until it has gone. Returns whether there was one."""
        running = signalled = False
        deadline = time.monotonic() + _STOP_SECONDS
        while (self.folder / _LOCK).exists():
            with self._lock() as lock:
                if lock is not None:
                    (self.folder / _SOCKET).unlink(missing_ok=True)
                    break
            running = True
            if time.monotonic() > deadline:
                raise ServerError(f"the server in {self.folder} does not stop; see its {_LOG}")
            # While the lock is held, the process in the pid file is the server.
            with suppress(FileNotFoundError, ValueError, ProcessLookupError):
                if not signalled:
                    os.kill(int((self.folder / _PID).read_text()), signal.SIGTERM)
                    signalled = True
            time.sleep(0.02)
        return running

    def _dial(self, dial: Callable[[str], Connection]) -> Connection:
        path = self.folder / _SOCKET
        if len(os.fsencode(path)) <= _MAX_SOCKET_PATH:
            return dial(str(path))
        # A socket's address is short, but the path that a link stands for need not be.
        with TemporaryDirectory(dir="/tmp") as short:
            Path(short, _SOCKET).symlink_to(path)
            return dial(f"{short}/{_SOCKET}")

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

    def _start(self, lock: int) -> None:
        binary = find_binary()
        if binary is None:
            raise UnavailableError(
                f"neither redis-server nor valkey-server is on PATH; {INSTALL_HINT}, "
                "or give the URL of a running Redis"
            )
        options = {
            "port": 0,
            "unixsocket": _SOCKET,
            "unixsocketperm": 700,
            "daemonize": "yes",
            "pidfile": _PID,
            "logfile": _LOG,
            "save": "",
            "appendonly": "yes",
            "appendfsync": "always",
            "auto-aof-rewrite-min-size": "512mb",
            "rdbcompression": "no",
            "maxmemory": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2,
            "maxmemory-policy": "noeviction",
        }
        words = [word for name, value in options.items() for word in (f"--{name}", str(value))]
        (self.folder / _PID).unlink(missing_ok=True)  # left by a crash
        (self.folder / _LOG).touch(0o600)
        with (self.folder / _LOG).open("ab") as log:
            subprocess.run(
                [Path(binary).absolute(), *words],
                cwd=self.folder,
                env=os.environ | {"LC_ALL": "C"},  # Redis 8 exits if its locale is not installed
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock],
                umask=0o077,
                check=False,  # a failure shows as a free lock, whether before or after the fork
            )

    def _failure(self) -> str:
        log = self.folder / _LOG
        last = log.read_text(errors="replace").splitlines()[-1:] if log.exists() else []
        return f"the private server did not start ({''.join(last) or 'no reason given'}); see {log}"


def _await_loaded(connection: Connection) -> None:
    while True:
        connection.send_command("INFO", "persistence")
        if b"\nloading:1" not in connection.read_response():
            return
        time.sleep(0.02)
