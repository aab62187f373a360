"""This checkout beside the last release, taken from git. Each has its own Redis and worker."""

import json
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from benchmarks import ours, server
from benchmarks.datasets import Dataset, RatingsFile
from benchmarks.processes import background, dialogue, output, python
from benchmarks.ratings import BATCH
from benchmarks.report import Result, at_least, at_most
from benchmarks.timing import seconds, take_turns

RELEASE = "b30c44f"
ROOT = Path(__file__).parents[3]
SPEEDUPS = {
    "dense": {"load": 1.5, "batch": 1.5, "backlog": 1.5, "similarity": 1.1, "neighbors": 1.3},
    "sparse": {"load": 2.5, "batch": 2, "rate": 1.4},
}
"""The targets. Anything else should be level."""
LOAD_ROUNDS, WRITE_ROUNDS, READ_ROUNDS = 3, 15, 21
SINGLES_A_ROUND, BATCHES_A_ROUND, BACKLOG_BATCHES = 40, 2, 20
HISTORY_SHARE = 0.6
JOURNALLED_BATCHES = 20


class Version:
    """The code in one folder, and a server for it."""

    def __init__(self, home: Path, redis: server.Server, compare: str) -> None:
        self._home, self._redis, self._compare = home, redis, compare
        self._ask: Callable[[str], str]

    def run(self, *arguments: object) -> float:
        return seconds(output, self._python("-m", "streamsim", *arguments, *self._where()))

    def load(self, path: Path) -> float:
        self._redis.client.flushall()
        return self.run("load", path, "--compare", self._compare)

    def run_uncompiled(self, folder: Path, *words: object) -> float:
        self._redis.client.flushall()
        self.run("create", "--compare", self._compare)
        command = self._python("-m", "streamsim", *words, *self._where())
        time.sleep(5)  # until any process that compiles ahead has ended
        return seconds(output, ["env", f"NUMBA_CACHE_DIR={mkdtemp(dir=folder)}", *command])

    def appended_bytes(self, call: str, each_time: Sequence[object]) -> int:
        client = self._redis.client
        client.config_set("auto-aof-rewrite-percentage", 0, "appendonly", "yes")
        while (before := client.info("persistence"))["aof_rewrite_in_progress"]:
            time.sleep(0.1)
        self.time(call, iter([each_time]))
        return int(client.info("persistence")["aof_current_size"] - before["aof_current_size"])

    def start(self, stack: ExitStack) -> None:
        worker = self._python("-m", "streamsim", "worker", *self._where())
        stack.enter_context(background(worker, self._redis.folder / "worker.log"))
        arguments = self._redis.url, ours.SPACE, self._compare, self._home
        self._ask = stack.enter_context(
            dialogue(self._python("-m", "benchmarks.contender", *arguments))
        )

    def time(self, call: str, rounds: Iterator[Sequence[object]]) -> float:
        return float(self._ask(json.dumps([call, next(rounds)])))

    def _where(self) -> list[str]:
        return ["--url", self._redis.url, "--space", ours.SPACE]

    def _python(self, *arguments: object) -> list[str]:
        return ["env", f"PYTHONPATH={self._home}:{ROOT / 'scripts'}", *python("-P", *arguments)]


def run(data: Dataset, durable: bool) -> Iterator[Result]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="bench-")))
        versions = [
            Version(home, stack.enter_context(server.start(durable=durable)), data.compare)
            for home in (ROOT, _checked_out(folder))
        ]
        compare = partial(_compare, SPEEDUPS.get(data.name, {}))
        start = int(len(data.ratings) * HISTORY_SHARE)
        past = RatingsFile.write(folder / "past.csv", data.ratings[:start].events()).path
        if data.name == "dense":
            pair = RatingsFile.write(folder / "pair.csv", [("a", "x", 1), ("a", "y", 2)]).path
            for what, *words in ("event", "rate", 1, 1, 1), ("pair", "load", pair):
                first = [partial(version.run_uncompiled, folder, *words) for version in versions]
                yield _compare({"first": 2}, f"First {what} on a new machine", "first", first, 3)
        for version in versions:
            version.load(past)  # compiles its kernels
        loads = [partial(version.load, data.file.path) for version in versions]
        yield compare(f"Loading {len(data.ratings):,}", "load", loads, LOAD_ROUNDS)
        for version in versions:
            version.load(past)
        ids = data.compared.named(data.compared.sample_pairs(1))[0]
        commands = [partial(version.run, "similarity", *ids) for version in versions]
        yield compare("streamsim similarity", "command", commands, 2 * LOAD_ROUNDS)

        for version in versions:
            version.start(stack)
        for what, call, rounds in _workloads(data, start):
            timers = [partial(version.time, call, iter(rounds)) for version in versions]
            take_turns(*timers, rounds=1)  # to warm caches
            yield compare(what, call, timers, len(rounds) - 1)

        last = data.ratings[-(JOURNALLED_BATCHES + 1) * BATCH :]
        writes: list[tuple[str, str, Sequence[object]]] = [
            ("alone", "rate", last[:BATCH].events()),
            (f"{BATCH:,} a batch", "batch", list(last[BATCH:].batches())),
        ]
        for what, call, each in writes:
            own, theirs = (version.appended_bytes(call, each) for version in versions)
            events = BATCH * (1 if call == "rate" else JOURNALLED_BATCHES)
            figures = own / events, RELEASE, theirs / events, at_most(0.5)
            yield Result(f"Appended to disk for an event, {what}", "B", *figures)


def _checked_out(folder: Path) -> Path:
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE, "streamsim"])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    output(python("-m", "compileall", "-q", folder))
    return folder


def _workloads(data: Dataset, start: int) -> Iterator[tuple[str, str, list[Sequence[object]]]]:
    """What is timed, the call, and for each round the arguments of each time that it is made."""
    coming = data.ratings[start:]
    for what, call, size, calls, rounds in [
        ("1 event, until visible", "rate", 1, SINGLES_A_ROUND, WRITE_ROUNDS),
        (f"{BATCH:,} a batch", "batch", BATCH, BATCHES_A_ROUND, WRITE_ROUNDS),
        (f"{BACKLOG_BATCHES * BATCH:,} a batch", "backlog", BACKLOG_BATCHES * BATCH, 1, 7),
    ]:
        needed = size * calls * (rounds + 1)
        if needed <= len(coming):
            some, coming = coming[:needed], coming[needed:]
            each = some.events() if size == 1 else list(some.batches(size))
            yield what, call, [each[at : at + calls] for at in range(0, len(each), calls)]

    compared, rounds = data.compared, READ_ROUNDS + 1
    pairs = compared.named(compared.sample_pairs(1000))
    ids, users = compared.sample_items(200), data.ratings.sample_users(20)
    yield "One pair", "similarity", [pairs] * rounds
    yield (
        f"{len(ids)} pairs of one id",
        "similarities",
        [[[(ids[0], b) for b in ids]] * 20] * rounds,
    )
    yield "Top 10 neighbours", "neighbors", [[(id,) for id in ids]] * rounds
    items = data.ratings.sample_items(len(users))
    rated = list(zip(users, items, strict=False))
    yield "predict", "predict", [rated] * rounds
    yield "recommend, repeated", "recommend", [[(user,) for user in users]] * rounds
    each_round = [[(*pair, 1 + turn % 5) for pair in rated] for turn in range(rounds)]
    yield "A rating, and then recommend", "recommend anew", list(each_round)


def _compare(
    targets: dict[str, float],
    what: str,
    call: str,
    timers: Sequence[Callable[[], float]],
    rounds: int,
) -> Result:
    """As rates, so that the ratio is how many times faster this checkout is."""
    our_seconds, their_seconds = take_turns(*timers, rounds=rounds)
    target = at_least(targets.get(call, 0.9))
    return Result(what, "/s", 1 / our_seconds, RELEASE, 1 / their_seconds, target)
