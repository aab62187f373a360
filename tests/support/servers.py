"""Real servers, each private to a test run."""

import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from streamsim.store.launch import find_binary


def until(condition, seconds=60, what=None):
    """Wait for something that must happen, and return it."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what or condition}"
        time.sleep(0.01)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class RedisServer:
    """Listens on a socket in its own folder, and on loopback only if given a port."""

    def __init__(self, *arguments, port=0, config=""):
        self.binary = find_binary()
        assert self.binary, (
            "the tests need redis-server or valkey-server; scripts/test installs one"
        )
        self.folder = Path(tempfile.mkdtemp(prefix="streamsim-", dir="/tmp"))
        self.socket = str(self.folder / "s")
        self.port = port
        self.url = f"unix://{self.socket}"
        self.client = redis.Redis(
            unix_socket_path=self.socket, retry=Retry(NoBackoff(), 0), protocol=2
        )
        (self.folder / "conf").write_text(config)
        self._arguments = [
            self.folder / "conf",
            *("--port", port, "--bind", "127.0.0.1", "--unixsocket", self.socket, "--save", ""),
            *arguments,
        ]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def start(self):
        command = [self.binary, *map(str, self._arguments)]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        until(self._answers, what="Redis to start")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        assert self.process.poll() is None, "Redis exited"
        try:
            return self.client.ping()
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False


def flush_and_measure(server):
    """What the default space's keys held. Redis also grows by its statistics and Lua's garbage."""
    server.client.delete("streamsim:{default}:events")
    loaded = server.client.info()["used_memory"]
    server.client.execute_command("FLUSHALL", "SYNC")
    return loaded - server.client.info()["used_memory"]
