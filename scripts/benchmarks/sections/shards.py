"""What each of several shards needs, as a share of what a single one does."""

from collections.abc import Iterator
from statistics import fmean, median

import streamsim
from benchmarks import metered, one_shard, ours, server
from benchmarks.datasets import Dataset
from benchmarks.processes import dialogue, python
from benchmarks.ratings import BATCH
from benchmarks.report import Result, at_most, note

TARGETS = {1: None, 2: None, 4: at_most(0.45), 8: None}
STREAMED_EVENTS = 30_000
FIGURES = (
    ("Redis memory after the load", "MB"),
    ("Redis memory after streaming", "MB"),
    ("Worker CPU for the load", "s"),
    (f"Worker CPU a batch of {BATCH:,}", "ms"),
    ("CPU for the load, applied alone", "s"),
    (f"CPU a batch of {BATCH:,}, applied alone", "ms"),
)
ROUNDS = 3


def run(data: Dataset, durable: bool) -> Iterator[Result]:
    if data.name != "dense":
        note("Skipping shards: it runs on dense alone.")
        return
    note("One worker and one Redis hold all shards; their totals are divided by the number.")
    measured = {count: _each_shard(data, durable, count) for count in TARGETS}
    rounds = [
        {count: _alone(data, durable, count, at) for count in TARGETS} for at in range(ROUNDS)
    ]
    for count, figures in measured.items():
        figures += map(median, zip(*(each[count] for each in rounds), strict=True))
    for index, (what, unit) in enumerate(FIGURES):
        for count, target in TARGETS.items():
            each, single = measured[count][index], measured[1][index]
            yield Result(f"{what}, each of {count}", unit, each, "one shard", single, target)


def _alone(data: Dataset, durable: bool, count: int, round: int) -> tuple[float, float]:
    """The last two `FIGURES`, for one shard whose worker does not compete with the others'."""
    past, coming = data.ratings.split(STREAMED_EVENTS)
    with server.start(durable=durable) as redis:
        space = streamsim.connect(redis.url, ours.SPACE, compare=data.compare, shards=count)
        space.rate_many(past.events())
        with dialogue(
            python("-m", one_shard.__name__, redis.url, ours.SPACE, round % count)
        ) as ask:
            load_seconds, batch_seconds = float(ask("apply")), []
            for batch in coming.batches():
                space.rate_many(batch)
                batch_seconds.append(float(ask("apply")))
    return load_seconds, 1e3 * fmean(batch_seconds)


def _each_shard(data: Dataset, durable: bool, count: int) -> list[float]:
    """The first four `FIGURES`."""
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
