"""The private server with its defaults: what it writes to disk, and how long it takes to return."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import redis

from benchmarks import ours
from benchmarks.datasets import Dataset, RatingsFile
from benchmarks.processes import output
from benchmarks.ratings import BATCH
from benchmarks.report import Result, note
from benchmarks.server import Server
from benchmarks.timing import seconds, take_turns

STREAMED_EVENTS = 30_000
SINGLES = 300
RESTARTS = 3
BUDGET_SECONDS = 5


def run(data: Dataset, _durable: bool) -> Iterator[Result]:
    past, coming = data.ratings.split(STREAMED_EVENTS + SINGLES)
    batched, singles = coming.split(SINGLES)
    line_bytes = data.file.path.stat().st_size / len(data.ratings)
    note("The private server syncs every write. AOF rewrites are held off, to count every byte.")

    with _private_server() as server:
        file = RatingsFile.write(server.folder / "past.csv", past.events())
        output(ours.command(server, "create", "--compare", data.compare))
        server.client.config_set("auto-aof-rewrite-percentage", 0)

        before = _aof_bytes(server)
        load_seconds = seconds(ours.load, server, file.path, data.compare)
        each = (_aof_bytes(server) - before) / len(past)
        yield Result("AOF an event, in a load", "B", each, "a line of the file", line_bytes)

        with ours.with_worker(server, data.compare) as space:
            for part, size in (batched, BATCH), (singles, 1):
                before = _aof_bytes(server)
                for batch in part.batches(size):
                    ours.send(space, batch)
                each = (_aof_bytes(server) - before) / len(part)
                what = f"AOF an event, {size:,} a batch"
                yield Result(what, "B", each, "a line of the file", line_bytes)

        what = f"Restart from {_aof_bytes(server) / 1e6:,.0f} MB, until an answer"
        (restart_seconds,) = take_turns(
            lambda: _restart_seconds(server, data), rounds=RESTARTS, budget_seconds=BUDGET_SECONDS
        )
        yield Result(what, "s", restart_seconds, "the first load", load_seconds)


@contextmanager
def _private_server() -> Iterator[Server]:
    """The first command that is given its URL starts it."""
    with TemporaryDirectory(prefix="bench-") as name:
        folder = Path(name, "data")
        with redis.Redis(unix_socket_path=str(folder / "redis.sock")) as client:
            server = Server(str(folder), client, Path(name))
            try:
                yield server
            finally:
                output(ours.command(server, "stop"))


def _aof_bytes(server: Server) -> int:
    return int(server.client.info("persistence")["aof_current_size"])


def _restart_seconds(server: Server, data: Dataset) -> float:
    ((user, item, rating),) = data.ratings[-1:].events()

    def read_back() -> None:
        with ours.connect(server, data.compare) as space:
            if space.rating(user, item) != rating:
                raise SystemExit("The last rating did not survive a restart.")

    output(ours.command(server, "stop"))
    return seconds(read_back)
