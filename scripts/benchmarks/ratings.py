"""A stream of ratings held as arrays, and what SciPy can tell about its item pairs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Event = tuple[str, str, float]
Indexes = NDArray[np.int64]
Floats = NDArray[np.float64]

BATCH = 1_000


@dataclass(frozen=True)
class Ratings:
    """Events in order of arrival. No user rates an item twice.

    `users` and `items` index `user_ids` and `item_ids`, which every slice shares.
    """

    users: Indexes
    items: Indexes
    values: Floats
    user_ids: list[str]
    item_ids: list[str]

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, part: slice | NDArray[np.bool_]) -> "Ratings":
        columns = self.users[part], self.items[part], self.values[part]
        return Ratings(*columns, self.user_ids, self.item_ids)

    def events(self) -> list[Event]:
        rows = zip(self.users.tolist(), self.items.tolist(), self.values.tolist(), strict=True)
        return [(self.user_ids[user], self.item_ids[item], value) for user, item, value in rows]

    def batches(self, size: int = BATCH) -> Iterator[list[Event]]:
        return (self[first : first + size].events() for first in range(0, len(self), size))

    def transposed(self) -> "Ratings":
        return Ratings(self.items, self.users, self.values, self.item_ids, self.user_ids)

    def split(self, last: int) -> tuple["Ratings", "Ratings"]:
        """The earlier events, and the `last` ones, which are half of all at most."""
        start = max(len(self) - last, len(self) // 2)
        return self[:start], self[start:]

    def matrix(self, power: int) -> sparse.csr_array:
        """Items by users, holding each rating to this power: 0 marks who rated what."""
        shape = len(self.item_ids), len(self.user_ids)
        return sparse.csr_array((self.values**power, (self.items, self.users)), shape=shape)

    @property
    def pair_updates(self) -> int:
        """Σ d(d − 1)/2 over users with d ratings: the fan-out of all events together."""
        degrees = np.bincount(self.users)
        return int((degrees * (degrees - 1) // 2).sum())

    @cached_property
    def pairs(self) -> Indexes:
        """Each distinct pair of items that share a rater, as a row (a, b)."""
        rated = self.matrix(0)
        return np.column_stack(sparse.triu(rated @ rated.T, k=1).coords).astype(np.int64)

    def sample_pairs(self, count: int) -> Indexes:
        """The same uniform sample of `pairs` every time."""
        size = min(count, len(self.pairs))
        return np.random.default_rng(0).choice(self.pairs, size, replace=False)

    def sample_users(self, count: int) -> list[str]:
        """Uniform draws from those with a rating, the same every time."""
        drawn = np.random.default_rng(0).choice(np.unique(self.users), count)
        return [self.user_ids[user] for user in drawn]

    def sample_items(self, count: int) -> list[str]:
        return self.transposed().sample_users(count)

    def named(self, pairs: Indexes) -> list[tuple[str, str]]:
        return [(self.item_ids[a], self.item_ids[b]) for a, b in pairs.tolist()]

    def sums(self, pairs: Indexes) -> Floats:
        """A row (n, Σx, Σy, Σx², Σy², Σxy) for each pair."""
        a, b = pairs.T
        one, value, square = (self.matrix(power) for power in range(3))
        factors = [(one, one), (value, one), (one, value), (square, one), (one, square)]
        products = (x @ y.T for x, y in [*factors, (value, value)])
        wanted = sparse.csr_array((np.ones(len(pairs)), (a, b)), shape=(one.shape[0],) * 2)
        # Indexing a whole product would scan a long row for every pair.
        return np.column_stack([(product * wanted).sorted_indices()[a, b] for product in products])
