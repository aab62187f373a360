"""The sections of a run.

A section is a function that starts the servers it needs and yields a `Result` for each row of its
table. To add one, write a module here and list its function below.
"""

from collections.abc import Callable, Iterator

from benchmarks.datasets import Dataset
from benchmarks.report import Result
from benchmarks.sections import ingest, load, lookups, overlap, startup

# These run once for each data set. The last argument says whether Redis syncs every write.
PER_DATASET: dict[str, Callable[[Dataset, bool], Iterator[Result]]] = {
    "ingest": ingest.run,
    "load": load.run,
    "lookups": lookups.run,
}

# These bring their own data. A name may be in both tables.
ONCE: dict[str, Callable[[bool], Iterator[Result]]] = {
    "lookups": overlap.run,
    "startup": startup.run,
}

NAMES = list(PER_DATASET | ONCE)
