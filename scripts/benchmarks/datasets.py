"""The data sets, each as a file to load and as a stream of events."""

import csv
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from benchmarks import generate
from benchmarks.ratings import Event, Ratings
from benchmarks.report import note

FIRST_TIMESTAMP = 1_000_000_000
MOST_PAIRS = 100_000_000


@dataclass(frozen=True)
class RatingsFile:
    """A text file of user, item, rating and timestamp."""

    path: Path
    separator: str = ","
    header_lines: int = 1

    @classmethod
    def write(cls, path: Path, events: Iterable[Event]) -> "RatingsFile":
        with path.open("w", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["user", "item", "rating", "timestamp"])
            for timestamp, (user, item, rating) in enumerate(events, FIRST_TIMESTAMP):
                writer.writerow([user, item, f"{rating:g}", timestamp])
        return cls(path)

    def read(self) -> Ratings:
        """The ratings in order of time."""
        lines = self.path.read_text().splitlines()[self.header_lines :]
        rows = sorted((line.split(self.separator) for line in lines), key=lambda row: int(row[3]))
        user_ids, users = np.unique([row[0] for row in rows], return_inverse=True)
        item_ids, items = np.unique([row[1] for row in rows], return_inverse=True)
        values = np.array([float(row[2]) for row in rows])
        return Ratings(users, items, values, user_ids.tolist(), item_ids.tolist())


@dataclass(frozen=True)
class Dataset:
    name: str
    file: RatingsFile
    ratings: Ratings
    compare: str = "items"

    @cached_property
    def compared(self) -> Ratings:
        return self.as_items(self.ratings)

    def as_items(self, ratings: Ratings) -> Ratings:
        """These ratings with the compared kind in the place of items, as the peers take them."""
        return ratings if self.compare == "items" else ratings.transposed()

    @property
    def is_too_large(self) -> bool:
        possible_pairs = len(self.compared.item_ids) ** 2 // 2
        return min(possible_pairs, self.compared.pair_updates) > MOST_PAIRS

    @property
    def has_targets(self) -> bool:
        """The targets are set for data shaped like MovieLens 1M, comparing items."""
        return self.name == "dense" and self.compare == "items"

    def __str__(self) -> str:
        ratings = self.ratings
        return (
            f"{self.name}: {len(ratings):,} ratings, {len(ratings.user_ids):,} users, "
            f"{len(ratings.item_ids):,} items, {self.compared.pair_updates:,} pair updates, "
            f"{len(self.compared.pairs):,} distinct pairs of {self.compare}"
        )


GENERATED = {"dense": generate.dense, "sparse": generate.long_tailed}
REAL = {
    "ml-latest-small": RatingsFile(Path("ratings.csv")),
    "movietweetings-100k": RatingsFile(Path("ratings.dat"), separator="::", header_lines=0),
}
NAMES = [*GENERATED, *REAL]


def prepare(names: Iterable[str], scale: float, folder: Path, compare: str) -> Iterator[Dataset]:
    """Generate into `folder`, or read from STREAMSIM_TEST_DATA, one data set at a time."""
    real_folder = os.environ.get("STREAMSIM_TEST_DATA")
    for name in names:
        if name in GENERATED:
            ratings = GENERATED[name](scale)
            file = RatingsFile.write(folder / f"{name}.csv", ratings.events())
            yield Dataset(name, file, ratings, compare)
        elif not real_folder:
            note(f"Skipping {name}: STREAMSIM_TEST_DATA is not set.")
        elif (path := Path(real_folder, name, REAL[name].path)).is_file():
            file = replace(REAL[name], path=path)
            yield Dataset(name, file, file.read(), compare)
        else:
            note(f"Skipping {name}: there is no {path}.")
