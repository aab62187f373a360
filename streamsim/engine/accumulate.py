"""Adding up one row at a time in a dense scratch array (Gustavson's sparse product)."""

from typing import Any, NamedTuple

import numpy as np

from streamsim.engine.jit import Array, Record, inline, load, loop, trailing_zeros, wide
from streamsim.engine.jobs import entry_size
from streamsim.engine.plan import UNSEEN
from streamsim.engine.touched import Touched
from streamsim.errors import DamageError


class Scratch(NamedTuple):
    """All zero between rows, apart from `drained`.

    Sums wrap around. A removal may be met before the rating that it removes, but the result fits.
    """

    sums: Array
    """Six for each partner."""
    bits: Array
    """A bit for each partner whose sums may be set."""
    upper_bits: Array
    """A bit for each word of `bits`, so that a short row among millions of ids drains quickly."""
    drained: Array
    """The finished row: a cell for each partner, in order."""

    @classmethod
    def make(cls, ids: int) -> "Scratch":
        words = -(-ids // 4096)
        shapes = (4096 * words, 6), 64 * words, words, (4096 * words, 7)
        return cls(*(np.zeros(shape, np.int64) for shape in shapes))


@loop
def add_changes(scratch: Scratch, touched: Touched, row: int, ids: int) -> None:
    """Add what the batch does to a row."""
    ratings, rows, share_starts, all_shares, bounds = touched
    shares = all_shares[share_starts[row] : share_starts[row + 1]]
    sums, bits, upper_bits, _ = scratch
    for own in shares:
        start, stop = own["start"], own["stop"]
        if own["old"] > UNSEEN:
            for at in range(np.uint64(start), np.uint64(stop)):
                if ratings[at]["old"] > UNSEEN:
                    _add(sums, ratings[at]["entity"], -1, own["old"], ratings[at]["old"])
        if own["new"] > UNSEEN:
            for at in range(np.uint64(start), np.uint64(stop)):
                if ratings[at]["new"] > UNSEEN:
                    _add(sums, ratings[at]["entity"], 1, own["new"], ratings[at]["new"])
    if bounds[row]["entries"] > ids:
        for partner in range(0, ids, 64):
            _mark(bits, upper_bits, partner)
            bits[partner >> 6] = -1
    else:
        for own in shares:
            for at in range(own["start"], own["stop"]):
                _mark(bits, upper_bits, ratings[at]["entity"])
    for field in range(6):
        sums[rows[row], field] = 0  # an entity is not its own partner


@loop
def add_page(scratch: Scratch, page: Record, stored: Array, at: int) -> None:
    """Add a stored page, whose base starts at `at` and is followed by its tail."""
    sums, bits, upper_bits, _ = scratch
    factor = wide(page["factor"])
    square = factor * factor
    w = page["widths"]
    w0, w1, w2, w3, w4, w5, w6 = w[0], w[1], w[2], w[3], w[4], w[5], w[6]
    a2 = w0 + abs(w1)
    a3 = a2 + abs(w2)
    a4 = a3 + abs(w3)
    a5 = a4 + abs(w4)
    a6 = a5 + abs(w5)
    singles_at = at + page["base_bytes"] - page["singles"] * entry_size(page)
    size = page["cell_size"]
    for cell in range(singles_at - page["cells"] * size, singles_at, size):
        partner = _checked(load(stored, cell, w0), len(sums))
        _mark(bits, upper_bits, int(partner))
        sums[partner, 0] += load(stored, cell + w0, w1)
        sums[partner, 1] += load(stored, cell + a2, w2) * factor
        sums[partner, 2] += load(stored, cell + a3, w3) * factor
        sums[partner, 3] += load(stored, cell + a4, w4) * square
        sums[partner, 4] += load(stored, cell + a5, w5) * square
        sums[partner, 5] += load(stored, cell + a6, w6) * square
    width = wide(page["rating_width"])
    for entry in range(singles_at, at + page["base_bytes"] + page["tail_bytes"], entry_size(page)):
        partner = _checked(load(stored, entry, w0), len(sums))
        tagged, y = load(stored, entry + w0, -width), load(stored, entry + w0 + width, -width)
        _mark(bits, upper_bits, int(partner))
        _add(sums, partner, 1 - 2 * (tagged & 1), (tagged >> 1) * factor, y * factor)


@loop
def drain(scratch: Scratch) -> int:
    """Move the row from `sums` to `drained`, and return its length."""
    sums, bits, upper_bits, drained = scratch
    end = 0
    for upper in range(len(upper_bits)):
        words, upper_bits[upper] = upper_bits[upper], 0
        while words:
            word = 64 * upper + trailing_zeros(words)
            words &= words - 1
            marked, bits[word] = bits[word], 0
            while marked:
                partner = np.uint64(64 * word + trailing_zeros(marked))
                marked &= marked - 1
                cell = np.uint64(end)
                drained[cell, 0] = partner
                end += sums[partner, 0] != 0
                for field in range(6):
                    drained[cell, 1 + field], sums[partner, field] = sums[partner, field], 0
    return end


@inline
def _checked(partner: int, ids: int) -> Any:
    if partner >= ids:
        raise DamageError("a page names an id that was never issued")
    return np.uint64(partner)


@inline
def _add(sums: Array, partner: int, sign: int, x: int, y: int) -> None:
    sums[partner, 0] += sign
    sums[partner, 1] += sign * x
    sums[partner, 2] += sign * y
    sums[partner, 3] += sign * x * x
    sums[partner, 4] += sign * y * y
    sums[partner, 5] += sign * x * y


@inline
def _mark(bits: Array, upper_bits: Array, partner: int) -> None:
    word = wide(partner) >> 6
    if bits[word] == 0:
        upper_bits[word >> 6] |= 1 << (word & 63)
    bits[word] |= 1 << (wide(partner) & 63)
