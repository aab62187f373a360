"""Adding up one row at a time in a dense scratch array (Gustavson's sparse product)."""

from typing import NamedTuple

import numpy as np

from streamsim.engine.kernels.intrinsics import (
    Lanes,
    get,
    inline,
    lanes,
    prefetch,
    put,
    same,
    table,
    trailing_zeros,
)
from streamsim.engine.kernels.jit import Record, load_word, wide
from streamsim.engine.kernels.jobs import entry_size
from streamsim.engine.kernels.tails import untag
from streamsim.engine.kernels.touched import Touched
from streamsim.errors import DamageError
from streamsim.events.columns import Array
from streamsim.format.journal import UNSEEN
from streamsim.format.pages import BITS

_SHARES_AHEAD, _RATINGS_AHEAD, _RATINGS_A_LINE = 2, 128, 8


class Scratch(NamedTuple):
    """All zero between rows, apart from `drained`.

    Sums wrap around. A removal may be met before the rating that it removes, but the result fits.
    """

    sums: Array
    """For each partner, a cell whose first field is left at zero."""
    bits: Array
    """A bit for each partner whose sums may be set."""
    upper_bits: Array
    """A bit for each word of `bits`, so that a short row among millions drains quickly."""
    drained: Array
    """The finished row: a cell for each partner, in order."""

    @classmethod
    def make(cls, issued: int) -> "Scratch":
        words = -(-issued // 4096)
        bits, upper_bits = np.zeros(64 * words, np.int64), np.zeros(words, np.int64)
        return cls(table(4096 * words), bits, upper_bits, table(4096 * words))


@inline
def flag_all(scratch: Scratch, issued: int) -> None:
    """Flag every ordinal. If a good share of them are partners, that is quicker than one by one."""
    for partner in range(0, issued, 64):
        _flag(scratch, partner)
        scratch.bits[partner >> 6] = -1


@inline
def add_changes(scratch: Scratch, touched: Touched, row: int, flagging: bool) -> None:
    """Add what the batch does to a row."""
    before, after, sums = touched.before, touched.after, scratch.sums
    shares = touched.shares[touched.share_starts[row] : touched.share_starts[row + 1]]
    for k in range(len(shares)):
        # In a large batch, each share's ratings are somewhere else in main memory.
        soon = shares[min(k + _SHARES_AHEAD, len(shares) - 1)]
        start, stop = wide(soon["start"]), wide(soon["stop"])
        for at in range(start, min(stop, start + _RATINGS_AHEAD), _RATINGS_A_LINE):
            prefetch(after, at)

        share = shares[k]
        old, new, start, stop = share["old"], share["new"], share["start"], share["stop"]
        if old > UNSEEN:
            for other in before[start:stop]:
                if other["steps"] > UNSEEN:
                    _add(sums, other["entity"], same(0) - _cell(old, other["steps"]))
        if new > UNSEEN:
            for other in after[start:stop]:
                if other["steps"] > UNSEEN:
                    _add(sums, other["entity"], _cell(new, other["steps"]))
        if flagging:
            for other in after[start:stop]:
                _flag(scratch, wide(other["entity"]))
    put(sums, touched.rows[row], same(0))  # an entity is not its own partner


@inline
def add_base(scratch: Scratch, page: Record, base: Array, issued: int, flagging: bool) -> None:
    starts, masks, signs = cell_fields(page)
    first, shifts = starts >> same(3), starts & same(7)
    factor = wide(page["factor"])
    scale = lanes(0, 1, factor, factor, factor * factor, factor * factor, factor * factor)

    size, singles_at = wide(page["cell_size"]), len(base) - page["singles"] * entry_size(page)
    for at in range(singles_at - page["cells"] * size, singles_at, size):
        words = lanes(
            0,
            load_word(base, at + first[1]),
            load_word(base, at + first[2]),
            load_word(base, at + first[3]),
            load_word(base, at + first[4]),
            load_word(base, at + first[5]),
            load_word(base, at + first[6]),
        )
        partner = _partner(scratch, load_word(base, at) & masks[0], issued, flagging)
        _add(scratch.sums, partner, ((((words >> shifts) & masks) ^ signs) - signs) * scale)
    add_entries(scratch, page, base[singles_at:], issued, flagging)


@inline
def add_entries(
    scratch: Scratch, page: Record, entries: Array, issued: int, flagging: bool
) -> None:
    """Add a page's singles, or its tail."""
    factor, width = wide(page["factor"]), wide(page["rating_width"])
    x_at = wide(page["widths"][0])
    mask, spare = (1 << (8 * x_at)) - 1, 64 - 8 * width
    for at in range(0, len(entries), entry_size(page)):
        partner = _partner(scratch, load_word(entries, at) & mask, issued, flagging)
        sign, x = untag(load_word(entries, at + x_at) << spare >> spare)
        y = load_word(entries, at + x_at + width) << spare >> spare
        cell, removed = _cell(x * factor, y * factor), same(sign >> 1)
        _add(scratch.sums, partner, (cell ^ removed) - removed)


@inline
def drain(scratch: Scratch) -> int:
    """Move the row from `sums` to `drained`, and return its length."""
    sums, bits, upper_bits, drained = scratch
    end = 0
    for upper in range(len(upper_bits)):
        words, upper_bits[upper] = upper_bits[upper], 0
        while words:
            word = 64 * upper + trailing_zeros(words)
            words &= words - 1
            flagged, bits[word] = bits[word], 0
            while flagged:
                partner = 64 * word + trailing_zeros(flagged)
                flagged &= flagged - 1
                cell = get(sums, partner)
                put(drained, end, cell | lanes(partner, 0, 0, 0, 0, 0, 0))
                put(sums, partner, same(0))
                end += cell[1] != 0
    return end


@inline
def cell_fields(page: Record) -> tuple[Lanes, Lanes, Lanes]:
    """For each field of a stored cell: the bit that it starts at, its mask, and any sign bit."""
    w = page["widths"]
    widths = lanes(w[0], w[1], w[2], w[3], w[4], w[5], w[6])
    n = BITS[w[0]]
    x = n + BITS[abs(w[1])]
    y = x + BITS[abs(w[2])]
    xx = y + BITS[abs(w[3])]
    yy = xx + BITS[abs(w[4])]
    xy = yy + BITS[abs(w[5])]
    starts, ends = lanes(0, n, x, y, xx, yy, xy), lanes(n, x, y, xx, yy, xy, xy + BITS[abs(w[6])])
    top = same(1) << (ends - starts - same(1))  # each field's highest bit
    return starts, top | (top - same(1)), top & (widths >> same(63))


@inline
def _cell(x: int, y: int) -> Lanes:
    """What one shared rating adds: 1, x, y, x², y² and xy."""
    return lanes(0, 1, x, 1, x, y, x) * lanes(0, 1, 1, y, x, y, y)


@inline
def _add(sums: Array, partner: int, cell: Lanes) -> None:
    put(sums, partner, get(sums, partner) + cell)


@inline
def _partner(scratch: Scratch, stored: int, issued: int, flagging: bool) -> int:
    if stored >= issued:
        raise DamageError("a page names an ordinal that was never issued")
    if flagging:
        _flag(scratch, stored)
    return stored


@inline
def _flag(scratch: Scratch, partner: int) -> None:
    word = partner >> 6
    scratch.upper_bits[word >> 6] |= 1 << (word & 63)
    scratch.bits[word] |= 1 << (partner & 63)
