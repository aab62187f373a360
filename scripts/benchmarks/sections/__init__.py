"""The sections of a run.

A section is a function that starts the servers it needs and yields a `Result` for each row of its
table. To add one, write a module here and list its function below.
"""

from collections.abc import Callable, Iterator

from benchmarks.datasets import Dataset
from benchmarks.report import Result
from benchmarks.sections import (
    accuracy,
    commands,
    durability,
    growth,
    http,
    ingest,
    large,
    load,
    lookups,
    overlap,
    places,
    queries,
    recommenders,
    release,
    shards,
    startup,
    wide,
    window,
    writes,
)

# These run once for each data set. The last argument says whether Redis syncs every write.
PER_DATASET: dict[str, Callable[[Dataset, bool], Iterator[Result]]] = {
    "ingest": ingest.run,
    "load": load.run,
    "lookups": lookups.run,
    "queries": queries.run,
    "writes": writes.run,
    "http": http.run,
    "commands": commands.run,
    "shards": shards.run,
    "durability": durability.run,
    "release": release.run,
}

# These bring their own data. A name may be in both tables.
ONCE: dict[str, Callable[[bool], Iterator[Result]]] = {
    "lookups": overlap.run,
    "queries": recommenders.run,
    "startup": startup.run,
}

# These are long, and run only when named. The first argument is the scale.
ON_REQUEST: dict[str, Callable[[float, bool], Iterator[Result]]] = {
    "accuracy": accuracy.run,
    "growth": growth.run,
    "places": places.run,
    "wide": wide.run,
    "large": large.run,
    "window": window.run,
}

DEFAULT = list(PER_DATASET | ONCE)
NAMES = [*DEFAULT, *ON_REQUEST]
CHARTED = ["ingest", "load"]
