"""25M ratings, by items in 8 GB and by users in 12 GB, streamed and loaded."""

from collections.abc import Iterator

from benchmarks import generate
from benchmarks.filling import WAYS, filled
from benchmarks.report import Result, at_most
from benchmarks.timing import microseconds_each

LIMITS_MB = {"items": 8_000, "users": 12_000}


def run(scale: float, durable: bool) -> Iterator[Result]:
    ratings = generate.large(scale)
    users = [(user,) for user in ratings.sample_users(20)]
    for compare, limit_mb in LIMITS_MB.items():
        for way in WAYS:
            with filled(way, ratings, compare, durable, limit_mb * 10**6) as done:
                what, worker_mb = f"By {compare}, {way}", done.usage().peak_bytes / 1e6
                yield Result(what, "s", done.seconds, "", None, at_most(300, absolute=True))
                target = at_most(4000, absolute=True)
                yield Result(f"{what}: the worker's peak", "MB", worker_mb, "", None, target)
                yield from done.memory(what, at_most(limit_mb, absolute=True))
                yield done.pair(what, at_most(3))
                yield done.top_ten(what)
                recommend_ms = microseconds_each(done.space.recommend, users) / 1e3
                yield Result(f"{what}: recommend", "ms", recommend_ms, "", None)
