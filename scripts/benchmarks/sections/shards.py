"""What each of several shards needs, as a share of what a single one does."""

from collections.abc import Iterator

from benchmarks import metered, ours, server
from benchmarks.datasets import Dataset
from benchmarks.ratings import BATCH
from benchmarks.report import Result, at_most, note

TARGETS = {1: None, 2: None, 4: at_most(0.45), 8: None}
STREAMED_EVENTS = 30_000
FIGURES = (
    ("Redis memory after the load", "MB"),
    ("Redis memory after streaming", "MB"),
    ("Worker CPU for the load", "s"),
    (f"Worker CPU a batch of {BATCH:,}", "ms"),
)


def run(data: Dataset, durable: bool) -> Iterator[Result]:
    if data.name != "dense":
        note("Skipping shards: it runs on dense alone.")
        return
    note("One worker and one Redis hold all shards; their totals are divided by the number.")
    measured = {count: _each_shard(data, durable, count) for count in TARGETS}
    for index, (what, unit) in enumerate(FIGURES):
        for count, target in TARGETS.items():
            each, single = measured[count][index], measured[1][index]
            yield Result(f"{what}, each of {count}", unit, each, "one shard", single, target)


def _each_shard(data: Dataset, durable: bool, count: int) -> list[float]:
    """A value for each of `FIGURES`."""
    past, coming = data.ratings.split(STREAMED_EVENTS)
    batches = list(coming.batches())
    with server.start(durable=durable) as redis:
        empty_bytes = redis.used_bytes()
        with metered.after_loading(redis, past, data.compare, count) as (space, usage):
            load_seconds, loaded_mb = usage().cpu_seconds, (redis.used_bytes() - empty_bytes) / 1e6
            for batch in batches:
                ours.send(space, batch)
            batch_ms = 1e3 * (usage().cpu_seconds - load_seconds) / len(batches)
        megabytes = (redis.used_bytes() - empty_bytes) / 1e6
    return [total / count for total in (loaded_mb, megabytes, load_seconds, batch_ms)]
