"""The layout of the stored ratings, and of the figures that are kept about them."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from streamsim.events.columns import Array
from streamsim.events.table import REMOVED

RECORD = np.dtype([("other", "<u4"), ("steps", "<i4"), ("ms", "<i8")])
"""One in a user's list of ratings, or an item's. The last for each `other` ordinal counts.

Removals stay, and `ms` may have `UNTIMED` added.
"""

TOTALS = np.dtype([("count", "<u4"), ("slack", "<i4"), ("sum", "<i8"), ("squares", "<i8")])
"""One for each ordinal, end to end. A list is compacted when its `slack` falls below zero."""

MOST_IDS = 2**29 // TOTALS.itemsize
"""Of each kind, since a Redis string holds 512 MiB."""

GAP = 64
"""Reading or writing this many totals in vain costs about as much as a command."""


def latest(stored: bytes) -> NDArray[np.void]:
    """The records of a list that still count, removals included, in order of ordinal."""
    records = np.frombuffer(stored, RECORD)
    return records.take(last_of_each(records["other"]))


def current(stored: bytes) -> NDArray[np.void]:
    """The ratings in a list, in order of ordinal."""
    records = latest(stored)
    return records.compress(records["steps"] != REMOVED)


def joined(
    lists: Sequence[bytes], record: np.dtype[np.void] = RECORD
) -> tuple[NDArray[np.intp], NDArray[np.void]]:
    """All the records of several lists: which list each is from, and the records end to end."""
    owners = np.arange(len(lists)).repeat([len(each) // record.itemsize for each in lists])
    return owners, np.frombuffer(b"".join(lists), record)


def latest_of_many(
    lists: Sequence[bytes], *, removals: bool = True
) -> tuple[NDArray[np.intp], NDArray[np.void]]:
    """`latest` of several lists, end to end, after which list each record is from."""
    owners, records = joined(lists)
    kept = last_of_each(owners << 32 | records["other"])
    if not removals:
        kept = kept[records["steps"].take(kept) != REMOVED]
    return owners.take(kept), records.take(kept)


current_of_many = partial(latest_of_many, removals=False)


def last_of_each(keys: Array) -> NDArray[np.intp]:
    """Where each distinct key comes last, in order of key."""
    order = keys.argsort(kind="stable")  # quick, since lists are mostly in order already
    ordered, last = keys.take(order), np.ones(len(keys), bool)
    np.not_equal(ordered[:-1], ordered[1:], out=last[:-1])
    return order[last]


def is_last(keys: Array) -> Array:
    """Which keys do not come again. For small keys, this is quicker than sorting."""
    order, last = np.arange(len(keys), dtype=np.int32), np.empty(keys.max(initial=0) + 1, np.int32)
    last[keys] = order
    return np.equal(last.take(keys), order)


def find(stored: bytes, other: int) -> int | None:
    """The rating that a list holds for one ordinal."""
    records = np.frombuffer(stored, RECORD)
    found = current(records[records["other"] == other].tobytes())["steps"]
    return int(found[0]) if len(found) else None


def count_and_sum(totals: bytes) -> tuple[int, int]:
    """From one's totals, which are empty if they are not written yet."""
    count, _, total, _ = np.frombuffer(totals, TOTALS).item() if totals else (0, 0, 0, 0)
    return count, total


def add_to_totals(totals: Array, ordinals: Array, steps: Array) -> None:
    """Count a new rating for each of these ordinals."""
    ordinals, steps = ordinals.astype(np.intp), steps.astype(np.int64)
    np.add.at(totals["count"], ordinals, np.uint32(1))
    np.add.at(totals["sum"], ordinals, steps)
    np.add.at(totals["squares"], ordinals, steps * steps)


def spans(ordinals: Array) -> Array:
    """Ranges of the totals that cover these sorted ordinals, in few commands and few bytes.

    >>> spans(np.array([3, 5, 900])).tolist()
    [[3, 6], [900, 901]]
    """
    gaps = np.nonzero(ordinals[1:] - ordinals[:-1] > GAP)[0]
    found = np.empty((len(gaps) + 1, 2), np.int64)
    found[0, 0], found[-1, 1] = ordinals[0], ordinals[-1] + 1
    found[1:, 0], found[:-1, 1] = ordinals[gaps + 1], ordinals[gaps] + 1
    return found


def histogram_score(steps: int) -> int:
    """The histogram is a sorted set of values. Each one's score is this, plus its count.

    So it is in order of value, and one whose count reaches zero can be dropped without reading it.
    """
    return steps * 2**31


def parse_histogram(scores: dict[bytes, bytes]) -> dict[int, int]:
    return {int(steps): int(float(s)) - histogram_score(int(steps)) for steps, s in scores.items()}
