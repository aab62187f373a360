"""What recommendations are worked out from: one shard's lists of ratings, as likings."""

from typing import NamedTuple

import numpy as np

from streamsim.events.columns import Array, indexes_in
from streamsim.events.ids import Kind
from streamsim.events.times import plain_ms
from streamsim.format import ratings
from streamsim.format.ratings import RECORD
from streamsim.measures.liking import COUNTS, Liking
from streamsim.query.reader import Reader
from streamsim.query.view import View
from streamsim.store.requests import together

_LISTS_A_READ = 5000
_FADE, _HOUR_MS = 0.35, 3_600_000


class Lists(NamedTuple):
    """The ratings of some users, or items, end to end."""

    sizes: Array
    others: Array
    steps: Array
    ms: Array


class Source:
    """For one query."""

    def __init__(self, view: View, reader: Reader) -> None:
        self.view, self.reader, reads = view, reader, reader.reads
        ends, (self.ratings, total), *self.rated = reader.ask(
            together(reads.rating_range, reads.count_and_total, *map(reads.rated, Kind))
        )
        self.liking = COUNTS
        self.related: dict[bytes, tuple[Array, Array]] = {}
        """The votes of the seeds so far."""
        if ends and not view.settings.adds:
            low, high = view.settings.precision.bounds if view.settings.scale else ends
            self.liking = Liking.of(low, high, total / max(1, self.ratings))

    def counts(self, kind: Kind, ordinals: Array) -> Array:
        """How many ratings each has."""
        return self.reader.totals(kind, ordinals)["count"].astype(int)

    def lists(self, kind: Kind, ordinals: Array, counts: Array | None = None) -> Lists:
        """With their `counts`, only those lists are sorted out that have outdated records."""
        stored: list[bytes] = []
        for at in range(0, len(ordinals), _LISTS_A_READ):
            stored += self.reader.lists(kind, ordinals[at : at + _LISTS_A_READ].tolist())
        sizes = np.fromiter(map(len, stored), int, len(stored)) // RECORD.itemsize
        if len(untidy := np.flatnonzero(sizes != (0 if counts is None else counts))):
            owners, records = ratings.current_of_many([stored[at] for at in untidy.tolist()])
            sizes[untidy] = np.bincount(owners, minlength=len(untidy))
            for at, end in zip(untidy.tolist(), sizes[untidy].cumsum().tolist(), strict=True):
                stored[at] = records[end - sizes[at] : end].tobytes()
        records = np.frombuffer(b"".join(stored), RECORD)
        return Lists(sizes, records["other"].astype(int), records["steps"], plain_ms(records["ms"]))


class Preloaded(Source):
    """For many queries at once. It reads every list, and does not see later changes."""

    def __init__(self, view: View, reader: Reader) -> None:
        super().__init__(view, reader)
        issued = reader.ask(reader.reads.checkpoint).state.issued()
        self._lists: list[Lists] = []
        self._starts: list[Array] = []
        for kind in Kind:
            ordinals = np.arange(issued[kind])
            sizes, others, steps, ms = super().lists(kind, ordinals, super().counts(kind, ordinals))
            self._lists.append(Lists(np.append(sizes, 0), others, steps.copy(), ms))
            self._starts.append(np.append(0, sizes.cumsum()))

    def counts(self, kind: Kind, ordinals: Array) -> Array:
        """The last place stands for all that are newer."""
        return self._lists[kind].sizes.take(ordinals, mode="clip")

    def lists(self, kind: Kind, ordinals: Array, counts: Array | None = None) -> Lists:
        sizes, starts = self.counts(kind, ordinals), self._starts[kind].take(ordinals, mode="clip")
        at = np.arange(sizes.sum()) + (starts - sizes.cumsum() + sizes).repeat(sizes)
        return Lists(sizes, *(column.take(at) for column in self._lists[kind][1:]))


def distinct(ordinals: Array) -> tuple[Array, Array]:
    """The distinct ones, and each one's index among them. Unlike `np.unique`, it does not sort."""
    found = ordinals.compress(ratings.is_last(ordinals))
    return found, indexes_in(ordinals, found)


def fading(ms: Array, since_ms: int | None = None) -> Array:
    """1 for times from some time on, by default the latest, and less the earlier they are.

    How fast goes by their spread, so it needs no setting, and equal times all give 1.
    """
    if not len(ms):
        return np.empty(0)
    later = (ms - (ms.max() if since_ms is None else since_ms)).astype(float)
    weights: Array = np.exp(np.minimum(later, 0) * (1 / max(_FADE * later.std(), _HOUR_MS)))
    return weights
