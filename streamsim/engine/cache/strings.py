"""Reading and writing many Redis strings at once, through the ring.

A string is named by its *place*, a row of integers. The first is its slot in the ring, and the last
fill in its key's template: (ordinal,) for a list, and (page, row, first partner) for a page.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from streamsim.engine.kernels.jit import grown
from streamsim.engine.kernels.ring import SLOT, Ring, change, collect, find_missing
from streamsim.engine.kernels.wire import NO_VALUES, Values, encode_bulk, joined
from streamsim.events.columns import Array
from streamsim.store import writes
from streamsim.store.fence import Encoded
from streamsim.store.requests import Request

Ask: TypeAlias = Callable[[Request[Any]], Any]
"""How the cache reads what it lacks."""

_KEYS_A_READ = 2000
_BY_SCRIPT_BYTES = 200


class Strings:
    """The strings of one key template. Each change returns the commands that make it in Redis.

    The cache changes first. That is safe because what a batch writes never depends on reading
    back what it has written.
    """

    def __init__(self, template: bytes, ask: Ask, ring: Ring) -> None:
        self._template = template
        self._ask = ask
        self._ring = ring
        self._slots: Array = np.zeros(0, SLOT)

    def reserve(self, slots: int) -> None:
        self._slots = grown(self._slots, slots)

    def presume_empty(self, slots: Array | slice) -> None:
        """For strings that cannot exist, so that they are neither read nor deleted."""
        self._slots[slots] = (True, 0, 0, 0)

    def get(self, places: Array) -> Values:
        """The result has `SLACK` bytes to spare."""
        cache, fetched = (self._ring.data, self._ring.head, self._slots, places), NO_VALUES
        if len(missing := find_missing(self._ring.head, self._slots, places)):
            found: list[bytes] = []
            for at in range(0, len(missing), _KEYS_A_READ):
                found += self._read(places, missing[at : at + _KEYS_A_READ])
            fetched = joined(found)
        return Values(*collect(*cache, missing, *fetched))

    def keep_whole(self, first_slot: int, starts: list[bytes], sizes: list[int]) -> None:
        """From how some stored strings start: cache those that have no more than that."""
        whole = [at for at, size in enumerate(sizes) if size == len(starts[at])]
        places = first_slot + np.array(whole, np.int64).reshape(-1, 1)
        values = joined([starts[at] for at in whole])
        change(self._ring.data, self._ring.head, self._slots, places, *values, False)

    def set(self, places: Array, values: Values) -> list[Encoded]:
        return self._write(places, values, appending=False)

    def delete(self, places: Array) -> list[Encoded]:
        return self.set(places, Values(NO_VALUES.data, np.zeros(len(places) + 1, np.int64)))

    def append(self, places: Array, values: Values) -> list[Encoded]:
        return self._write(places, values, appending=True)

    def _read(self, places: Array, which: Array) -> list[bytes]:
        command = encode_bulk(writes.READ_STRINGS, self._template, places, which)
        return [value or b"" for value in self._ask(Request([command], list))[0]]

    def _write(self, places: Array, values: Values, appending: bool) -> list[Encoded]:
        cache = self._ring.data, self._ring.head, self._slots
        sets, deletes, appends, data, starts = change(*cache, places, *values, appending)
        values, append = Values(data, starts), writes.APPEND_TO_EACH
        # The script spares the worker two replies for each key, but Lua hashes every byte.
        if len(appends) > writes.FEW_KEYS and values.starts[-1] < _BY_SCRIPT_BYTES * len(places):
            append = writes.append_by_script(len(appends))
        return [
            encode_bulk(bulk, self._template, places, which, given)
            for bulk, which, given in [
                (writes.SET_STRINGS, sets, values),
                (writes.DELETE_STRINGS, deletes, NO_VALUES),
                (append, appends, values),
            ]
            if len(which)
        ]
