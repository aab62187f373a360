"""The layout of an entity's *wide list*, which has its ratings of the wide features.

A wide feature is left out of the stored rows, and readers add its part from these lists. Each is
sorted by feature, and is rewritten whole. While a feature is moving into or out of the rows, a
rating's `in_row` bit says that the entity's own row has that feature, so it must not be added.
"""

import numpy as np

from streamsim.events.columns import Array
from streamsim.events.table import REMOVED
from streamsim.format.ratings import last_of_each
from streamsim.measures.sums import Sums

WIDE_RATING = np.dtype([("key", "<u4"), ("steps", "<i4")])
"""The key is 2 × the feature's ordinal + `in_row`."""

_WORD = np.dtype("<i4")
_IN_ROW = np.int32(1)


def ratings(features: Array, steps: Array, *, in_row: bool) -> Array:
    made = np.empty(len(features), WIDE_RATING)
    made["key"], made["steps"] = 2 * features + in_row, steps
    return made


def latest(owners: Array, listed: Array) -> tuple[Array, Array]:
    """Of some wide ratings and the list that each is for, those that the lists end up with."""
    kept = last_of_each(owners << 32 | listed["key"] >> 1)
    kept = kept[listed["steps"][kept] != REMOVED]
    return owners.take(kept), listed.take(kept)


def outside_row(stored: bytes) -> tuple[Array, Array]:
    """The features that an entity's row lacks, and its ratings of them."""
    listed = np.frombuffer(stored, WIDE_RATING)
    listed = listed.compress(listed["key"] & 1 == 0)
    return listed["key"] >> 1, listed["steps"]


def pair_sums(own: bytes, partners: bytes) -> Sums:
    """What the row of one entity lacks about a partner, from their lists. Neither is empty."""
    # Every lookup in a wide space comes here. Plain arrays are quicker than structured ones.
    a, b = np.frombuffer(own, _WORD), np.frombuffer(partners, _WORD)
    own_keys, partners_keys = a[::2], b[::2] | _IN_ROW
    at = partners_keys.searchsorted(own_keys)
    # The keys of one feature differ by exactly the bit, unless it is set in our own as well.
    (shared,) = (partners_keys.take(at, mode="clip") - own_keys == _IN_ROW).nonzero()
    table = np.ones((3, len(shared)), np.int64)
    table[1], table[2] = a[1::2][shared], b[1::2][at[shared]]
    (n, x, y), (_, xx, xy), (_, _, yy) = table.dot(table.T).tolist()
    return Sums(n, x, y, xx, yy, xy)
