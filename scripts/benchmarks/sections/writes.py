"""Every other write through Python, with a separate worker, beside a plain GET."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain

import pyarrow  # type: ignore[import-untyped]

from benchmarks import ours, server
from benchmarks.datasets import Dataset
from benchmarks.report import Result
from benchmarks.timing import microseconds_each, seconds

CALLS = 100
ERASURES = 10
ROWS = 100_000


def run(data: Dataset, durable: bool) -> Iterator[Result]:
    past, coming = data.ratings.split(2 * ROWS)
    rated = [event[:2] for event in past[:: max(1, len(past) // CALLS)].events()]
    users, items = ([(id,) for id in ids] for ids in zip(*rated, strict=True))
    with server.start(durable=durable) as redis, ours.with_worker(redis, data.compare) as space:

        def visible(write: Callable[..., str]) -> Callable[..., None]:
            return lambda *ids: space.wait(write(*ids), apply=False)

        def result(what: str, our_us: float) -> Result:
            return Result(what, "µs", our_us, "GET", redis.get_microseconds())

        ours.send(space, past.events())
        tuples, rest = (part.events() for part in coming.split(ROWS))
        columns = dict(zip(("user", "item", "rating"), zip(*rest, strict=True), strict=True))
        table = pyarrow.table(columns)
        space.rate_many(table[:10])  # imports DuckDB
        for form, rows in ("tuples", tuples), ("an Arrow table", table):
            logging_us = 1e6 * seconds(space.rate_many, rows)
            space.wait(apply=False)
            yield result(f"rate_many of {len(rows):,} as {form}, until logged", logging_us)

        labels = {id: f"The film {id}" for id in chain(*items)}
        writes: list[tuple[str, Callable[..., object], Sequence[tuple[object, ...]]]] = [
            ("rate again, until visible", visible(partial(space.rate, rating=1)), rated),
            ("unrate, until visible", visible(space.unrate), rated),
            ("erase_user, until visible", visible(space.erase_user), users[:ERASURES]),
            ("erase_item, until visible", visible(space.erase_item), items[:ERASURES]),
            ("hide", space.items.hide, items),
            (f"label, {len(labels)} ids", space.items.label, [(labels,)] * CALLS),
        ]
        for what, write, calls in writes:
            yield result(what, microseconds_each(write, calls))
