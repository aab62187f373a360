"""Rewriting pages: base, tail and a batch's changes become a new base, split if it is too long.

`format/pages.py` describes the layout.
"""

import numpy as np

from streamsim.engine.kernels.accumulate import (
    Scratch,
    add_base,
    add_changes,
    add_entries,
    cell_fields,
    drain,
    flag_all,
)
from streamsim.engine.kernels.intrinsics import (
    get,
    inline,
    lanes,
    loop,
    magnitudes,
    put,
    same,
    trailing_zeros,
)
from streamsim.engine.kernels.jit import SLACK, Record, kernel, store_word, wide
from streamsim.engine.kernels.jobs import partner_width, rating_width, row_stop
from streamsim.engine.kernels.tails import put_entry, tag
from streamsim.engine.kernels.touched import Touched
from streamsim.engine.kernels.wire import Values
from streamsim.events.columns import Array
from streamsim.format.pages import (
    BLOCK_CELLS,
    HEADER,
    IN_BITS,
    MOST_PACKED_BITS,
    NO_LIMIT,
    SIGNPOST,
)

_HEADER_BYTES, _SIGNPOST_BYTES = HEADER.itemsize, SIGNPOST.itemsize
_MOST_CELL_BYTES = 4 + 6 * 8 + 1  # with its share of the directory
_SPARE_BYTES = _MOST_CELL_BYTES + SLACK  # a cell is written first, and then kept or not


@kernel
def fold(
    touched: Touched,
    jobs: Array,
    pages: Array,
    bases: Values,
    tails: Values,
    scratch: Scratch,
    issued: int,
    page_cells: int,
    out: Array,
) -> tuple[Array, Array, Array]:
    """Do these jobs, given their stored bases and tails.

    Returns the new bases' places, a buffer that has them end to end, which is `out` if that was
    large enough, and where each starts. The page table's `pages` are updated. The pieces of a split
    all overwrite the one entry and cache slot, which `PageTable.reroute` then abandons.
    """
    places, starts = np.empty((len(jobs), 3), np.int64), np.zeros(len(jobs) + 1, np.int64)
    count = first = 0
    while first < len(jobs):
        row, stop = jobs[first]["row"], row_stop(jobs, first)
        length = _add_up(scratch, touched, jobs, first, stop, pages, bases, tails, issued)
        cells = scratch.drained[:length]

        for job in jobs[first:stop]:
            page = pages[job["page"]]
            lo, hi = wide(page["lo"]), wide(page["hi"])
            own = cells[_first_from(cells, lo) : _first_from(cells, hi)]
            # A split leaves each piece room to grow.
            pieces = 1 if len(own) <= page_cells else -(-len(own) // max(1, page_cells * 3 // 4))
            most_bytes = len(own) * _MOST_CELL_BYTES + pieces * _HEADER_BYTES + _SPARE_BYTES
            if starts[count] + most_bytes > len(out):
                out = np.concatenate((out, np.empty(len(out) + most_bytes, np.uint8)))
            if count + pieces > len(places):
                places = np.concatenate((places, np.empty((count + pieces, 3), np.int64)))
                starts = np.concatenate((starts, np.empty(count + pieces, np.int64)))
            for piece in range(pieces):
                until = len(own) * (piece + 1) // pieces
                page["hi"] = own[until, 0] if until < len(own) else hi
                page["base_bytes"] = page["tail_bytes"] = 0
                if len(own) or lo > 0 or hi != NO_LIMIT:  # else the row is empty, and not stored
                    part = own[len(own) * piece // pieces : until]
                    page["base_bytes"] = _encode(out[starts[count] :], page, part, job, issued)
                place = places[count]
                place[0], place[1], place[2] = job["page"], touched.rows[row], lo
                starts[count + 1] = starts[count] + page["base_bytes"]
                count, lo = count + 1, wide(page["hi"])
        first = stop
    return places[:count], out, starts[: count + 1]


@inline
def _first_from(cells: Array, partner: int) -> int:
    """`np.searchsorted` would have each process import SciPy, which takes longer than a batch."""
    start, stop = 0, len(cells)
    while start < stop:
        middle = (start + stop) >> 1
        start, stop = (middle + 1, stop) if cells[middle, 0] < partner else (start, middle)
    return start


@loop
def _add_up(
    scratch: Scratch,
    touched: Touched,
    jobs: Array,
    first: int,
    stop: int,
    pages: Array,
    bases: Values,
    tails: Values,
    issued: int,
) -> int:
    """Leave one row's jobs' cells in `scratch.drained`, and return how many there are."""
    row = jobs[first]["row"]
    work = touched.bounds[row]["entries"]
    for job in jobs[first:stop]:
        work += pages[job["page"]]["cells"] + pages[job["page"]]["singles"]
    flagging = work < issued // 3
    if not flagging:
        flag_all(scratch, issued)
    for j in range(first, stop):
        page = pages[jobs[j]["page"]]
        if page["base_bytes"]:
            base = bases.data[bases.starts[j] : bases.starts[j + 1]]
            tail = tails.data[tails.starts[j] : tails.starts[j + 1]]
            add_base(scratch, page, base, issued, flagging)
            add_entries(scratch, page, tail, issued, flagging)
    add_changes(scratch, touched, row, flagging)
    return drain(scratch)


@loop
def _encode(out: Array, page: Record, cells: Array, job: Record, issued: int) -> int:
    """Fill in a page's header, write its base, and return that base's length."""
    _choose_form(page, cells, job, issued)
    header = out[:_HEADER_BYTES].view(HEADER)[0]
    header["hi"], header["cells"], header["singles"] = page["hi"], page["cells"], page["singles"]
    header["factor"], header["rating_width"] = page["factor"], page["rating_width"]
    header["cell_size"] = page["cell_size"]
    for field in range(7):
        header["widths"][field] = page["widths"][field]

    # Section by section, since each write spills over into what follows it.
    at, singles = _HEADER_BYTES, 0
    for block in range(BLOCK_CELLS, len(cells), BLOCK_CELLS):
        for i in range(block - BLOCK_CELLS, block):
            singles += get(cells, i)[1] == 1
        store_word(out, at, cells[block, 0] | singles << 32)
        at += _SIGNPOST_BYTES
    # Cells and singles alternate unpredictably, so both loops write all, and keep their own.
    starts, masks, _ = cell_fields(page)
    first, shifts, size = starts >> same(3), starts & same(7), wide(page["cell_size"])
    for i in range(len(cells) if page["cells"] else 0):
        cell = get(cells, i)
        fields = (cell & masks) << shifts
        word = fields[0]
        store_word(out, at, word)
        for field in range(1, 7):
            # A field's first byte may have the last bits of those before it.
            shared = word >> (8 * (first[field] - first[field - 1]) & 63)
            word = fields[field] | (shared & (1 << shifts[field]) - 1)
            store_word(out, at + first[field], word)
        at += size * (cell[1] != 1)
    x_at, width = wide(page["widths"][0]), wide(page["rating_width"])
    for i in range(len(cells) if page["singles"] else 0):
        cell = cells[np.uint64(i)]
        at += put_entry(out, at, x_at, width, cell[0], tag(cell[2], 0), cell[3]) * (cell[1] == 1)
    return at


@inline
def _choose_form(page: Record, cells: Array, job: Record, issued: int) -> None:
    """Divide the cells by the job's factor, and set the narrowest fields that hold them."""
    factor = max(1, wide(job["factor"]))
    # To divide exactly: shift out the twos, and multiply by the odd part's inverse modulo 2⁶⁴.
    twos = trailing_zeros(factor)
    odd = inverse = factor >> twos
    for _ in range(5):
        inverse *= 2 - odd * inverse
    shifts = lanes(0, 0, twos, twos, 2 * twos, 2 * twos, 2 * twos)
    squared = inverse * inverse
    inverses = lanes(1, 1, inverse, inverse, squared, squared, squared)

    # Only the highest bit of each field matters, so `or` serves as the maximum.
    singles, largest, of_singles, signs = 0, same(0), same(0), same(0)
    for i in range(len(cells)):
        cell = (get(cells, i) >> shifts) * inverses
        put(cells, i, cell)
        single = wide(cell[1] == 1)
        singles += single
        signs, largest = signs | cell, largest | magnitudes(cell)
        of_singles = of_singles | (magnitudes(cell) & same(-single))

    widths, signed = page["widths"], (signs[2] | signs[3] | signs[6]) < 0
    widths[0] = partner_width(page["hi"], issued)
    in_bytes = (largest[4] | largest[5]) >> MOST_PACKED_BITS - 1  # no other sum is greater
    cell_bits = 8 * widths[0]
    for field in range(1, 7):
        has_sign = signed and field in (2, 3, 6)
        bits = _bit_length(largest[field]) + has_sign
        bits += -bits % 8 if in_bytes else 0
        widths[field] = (IN_BITS + bits) * (-1 if has_sign else 1)
        cell_bits += bits
    page["cell_size"] = (cell_bits + 7) // 8
    # Never narrower than before, or ratings that come now and then would fold it each time.
    peak = of_singles[2] | of_singles[3] | job["peak"] // factor
    page["rating_width"] = max(page["rating_width"], rating_width(peak))
    page["factor"], page["cells"], page["singles"] = job["factor"], len(cells) - singles, singles


@inline
def _bit_length(magnitude: int) -> int:
    """At least 1."""
    bits = 1
    while magnitude >> bits:
        bits += 1
    return bits
