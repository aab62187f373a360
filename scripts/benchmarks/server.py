"""A throwaway Redis on a unix socket."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import redis

from benchmarks.processes import background
from benchmarks.timing import microseconds_each

START_SECONDS = 10


@dataclass(frozen=True)
class Server:
    url: str
    client: redis.Redis
    folder: Path

    def get_microseconds(self, calls: int = 1_000) -> float:
        """The time of a plain GET."""
        self.client.set("plain", "0.8660254038")
        return microseconds_each(self.client.get, [("plain",)] * calls)

    def used_bytes(self) -> int:
        return int(self.client.info("memory")["used_memory"])

    def peak_bytes(self) -> int:
        return int(self.client.info("memory")["used_memory_peak"])

    def sent_bytes(self) -> int:
        return int(self.client.info("stats")["total_net_output_bytes"])


def binary() -> str:
    if path := shutil.which("redis-server") or shutil.which("valkey-server"):
        return path
    raise SystemExit("Neither redis-server nor valkey-server is on PATH.")


@contextmanager
def start(*, durable: bool, limit_bytes: int = 0) -> Iterator[Server]:
    """Run an empty server until the block ends. A durable one syncs every write to disk."""
    with TemporaryDirectory(prefix="bench-") as name:
        folder = Path(name)
        socket, log = folder / "socket", folder / "log"
        command = [binary(), "--port", "0", "--unixsocket", str(socket), "--dir", name]
        command += ["--save", "", "--appendonly", "yes" if durable else "no"]
        command += ["--appendfsync", "always", "--maxmemory", str(limit_bytes)]
        url = f"unix://{socket}"
        with (
            background(command, log) as process,
            redis.Redis.from_url(url, socket_timeout=None) as client,
        ):
            _await_start(client, process, log)
            yield Server(url, client, folder)


def _await_start(client: redis.Redis, process: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            client.ping()
        except redis.ConnectionError:
            time.sleep(0.02)
        else:
            return
    raise SystemExit(f"Redis did not start:\n{log.read_text()}")
