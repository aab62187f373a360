"""`streamsim serve` on loopback, and a keep-alive client that adds little time of its own."""

import json
import os
import socket
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

from benchmarks import ours
from benchmarks.processes import background, output
from benchmarks.ratings import Event
from benchmarks.server import Server

HOST = "127.0.0.1"
START_SECONDS = 30
CONNECTIONS = 32


class Client:
    def __init__(self, port: int) -> None:
        self.port = port
        self._connection = HTTPConnection(HOST, port, timeout=ours.WAIT_SECONDS)
        key = os.environ.get("STREAMSIM_API_KEY")
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}

    def close(self) -> None:
        self._connection.close()

    def get(self, path: str) -> None:
        self._connection.request("GET", path, headers=self._headers)
        self._expect(200, path)

    def post_ratings(self, body: bytes) -> None:
        """Return once they are visible."""
        self.post(route("ratings", wait="true", timeout="60"), body)

    def post(self, path: str, body: bytes) -> None:
        headers = self._headers | {"Content-Type": "application/json"}
        self._connection.request("POST", path, body, headers)
        self._expect(200, path)

    def _expect(self, status: int, path: str) -> None:
        response = self._connection.getresponse()
        body = response.read()
        if response.status != status:
            raise SystemExit(f"{path} answered {response.status}: {body.decode()}")


def requests_a_second(port: int, folder: Path, requests: list[tuple[str, str, str]]) -> float:
    """Of these methods, paths and bodies in turn. A client in Python could not keep up."""
    headers = '{["Content-Type"] = "application/json"}'
    listed = ",\n".join(f"wrk.format('{m}', '{p}', {headers}, '{b}')" for m, p, b in requests)
    (script := folder / "requests.lua").write_text(
        f"local all, at = {{}}, 0 function init() all = {{{listed}}} end\n"
        "function request() at = at % #all + 1 return all[at] end"
    )
    options = f"-t1 -c{CONNECTIONS} -d1s -s{script} http://{HOST}:{port}"
    if "Non-2xx" in (report := output(["wrk", *options.split()])):
        raise SystemExit(f"Some requests failed:\n{report}")
    return float(report.split("Requests/sec:")[1].split()[0])


def route(name: str, **query: str) -> str:
    return f"/v1/{name}?{urlencode(query)}"


def ratings_body(events: list[Event]) -> bytes:
    rows = [{"user": user, "item": item, "rating": rating} for user, item, rating in events]
    return json.dumps(rows).encode()


@contextmanager
def serve(server: Server) -> Iterator[Client]:
    with socket.create_server((HOST, 0)) as probe:
        port = probe.getsockname()[1]
    command = ours.command(server, "serve", "--no-worker", "--host", HOST, "--port", port)
    log, deadline = server.folder / "serve.log", time.monotonic() + START_SECONDS
    with background(command, log) as process, closing(Client(port)) as client:
        while not _is_ready(client):
            if process.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"The API did not start:\n{log.read_text()}")
            time.sleep(0.05)
        yield client


def _is_ready(client: Client) -> bool:
    try:
        client.get("/health/ready")
    except ConnectionError:
        client.close()
        return False
    return True
