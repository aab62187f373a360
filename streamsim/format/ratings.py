"""The layout of the stored ratings, and of the figures that are kept about them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamsim.events.table import REMOVED
from streamsim.store.link import Command

RECORD = np.dtype([("id", "<u4"), ("steps", "<i4"), ("ms", "<i8")])
"""An entry in a user's or an item's list, where the last one for an id counts. Removals stay.

`ms` may have `UNTIMED` added.
"""

TOTALS = np.dtype([("count", "<u4"), ("slack", "<i4"), ("sum", "<i8"), ("squares", "<i8")])
"""One for each dense id, end to end. A list is compacted when its `slack` falls below zero."""

GAP_IDS = 64
"""Reading or writing this many totals in vain costs about as much as a command."""

_COUNT_RANGE = 2**31


def latest(stored: bytes) -> NDArray[np.void]:
    """The records of a list that still count, removals included, in order of id."""
    records = np.frombuffer(stored, RECORD)
    return records.take(_last_of_each(records["id"]))


def current(stored: bytes) -> NDArray[np.void]:
    """The ratings in a list, in order of id."""
    records = latest(stored)
    return records.compress(records["steps"] != REMOVED)


def joined(lists: Sequence[bytes]) -> tuple[NDArray[np.intp], NDArray[np.void]]:
    """All the records of several lists: which list each is from, and the records end to end."""
    owners = np.arange(len(lists)).repeat([len(each) // RECORD.itemsize for each in lists])
    return owners, np.frombuffer(b"".join(lists), RECORD)


def latest_of_many(
    lists: Sequence[bytes], *, removals: bool = True
) -> tuple[NDArray[np.intp], NDArray[np.void]]:
    """`joined`, with only the records that `latest` keeps."""
    owners, records = joined(lists)
    kept = _last_of_each(owners << 32 | records["id"])
    if not removals:
        kept = kept[records["steps"].take(kept) != REMOVED]
    return owners.take(kept), records.take(kept)


current_of_many = partial(latest_of_many, removals=False)


def _last_of_each(keys: NDArray[Any]) -> NDArray[np.intp]:
    order = keys.argsort(kind="stable")  # quick, since lists are mostly in order already
    ordered, last = keys.take(order), np.ones(len(keys), bool)
    np.not_equal(ordered[:-1], ordered[1:], out=last[:-1])
    return order[last]


def find(stored: bytes, id: int | None) -> int | None:
    """The rating that a list holds for an id."""
    records = np.frombuffer(stored, RECORD)
    history = records["steps"][records["id"] == id].tolist()
    return history[-1] if history and history[-1] != REMOVED else None


def count_and_sum(totals: bytes) -> tuple[int, int]:
    """From one id's totals, which are empty if they are not written yet."""
    count, _, total, _ = np.frombuffer(totals, TOTALS).item() if totals else (0, 0, 0, 0)
    return count, total


def spans(ids: NDArray[Any]) -> list[tuple[int, int]]:
    """Ranges of the totals that cover these sorted ids, in few commands and few bytes.

    >>> spans(np.array([3, 5, 900]))
    [(3, 6), (900, 901)]
    """
    gaps = (ids[1:] - ids[:-1] > GAP_IDS).nonzero()[0]
    firsts, lasts = np.append(ids[:1], ids.take(gaps + 1)), np.append(ids.take(gaps), ids[-1:])
    return list(zip(firsts.tolist(), (lasts + 1).tolist(), strict=True))


def ask_range(key: bytes) -> list[Command]:
    """The commands that read both ends of the histogram, for `parse_range`."""
    return [("ZRANGE", key, 0, 0), ("ZRANGE", key, -1, -1)]


def parse_range(replies: list[list[bytes]]) -> tuple[int, int] | None:
    """The lowest and highest rating that there is, in steps."""
    return (int(replies[0][0]), int(replies[1][0])) if all(replies) else None


def parse_histogram(reply: list[bytes]) -> dict[int, int]:
    """How many ratings have each value, from the whole sorted set with its scores."""
    scored = zip(map(int, reply[::2]), map(float, reply[1::2]), strict=True)
    return {steps: int(score) - steps * _COUNT_RANGE for steps, score in scored}


def count_in_histogram(key: bytes, steps: int, change: int) -> list[Command]:
    """Change how many ratings have one value.

    The histogram is a sorted set, scored by value × 2³¹ + count. So it is in order of value,
    and a value whose count reaches zero can be dropped without reading it first.
    """
    none = steps * _COUNT_RANGE
    add = ("ZINCRBY", key, change, steps)
    if change > 0:
        return [("ZADD", key, "NX", none, steps), add]
    return [add, ("ZREMRANGEBYSCORE", key, none, none)]
