"""Rewriting pages: base, tail and a batch's changes become a new base, split if it is too long.

`store/pages.py` describes the layout.
"""

import numpy as np

from streamsim.engine.accumulate import Scratch, add_changes, add_page, drain
from streamsim.engine.jit import (
    SLACK,
    Array,
    Record,
    inline,
    kernel,
    loop,
    store_word,
    trailing_zeros,
    wide,
)
from streamsim.engine.jobs import partner_width, rating_width, signed_width
from streamsim.engine.tails import put_entry
from streamsim.engine.touched import Touched
from streamsim.store.pages import BLOCK_CELLS, HEADER, MARK, NO_LIMIT

_HEADER_BYTES, _MARK_BYTES = HEADER.itemsize, MARK.itemsize
_MOST_CELL_BYTES = 4 + 6 * 8 + 1  # with its share of the directory


@kernel
def fold(
    touched: Touched,
    jobs: Array,
    pages: Array,
    stored: Array,
    scratch: Scratch,
    ids: int,
    page_cells: int,
    out: Array,
) -> tuple[Array, Array]:
    """Do these jobs, whose bases and tails are end to end in `stored`.

    Returns a buffer, which is `out` if that was large enough, and for each new page its job,
    its first partner, and its start and end in the buffer. The directory's `pages` are updated,
    but are out of date for a row that was split.
    """
    written = np.empty((len(jobs), 4), np.int64)
    count = end = read = first = 0
    while first < len(jobs):
        row, stop = jobs[first]["row"], first
        add_changes(scratch, touched, row, ids)
        while stop < len(jobs) and jobs[stop]["row"] == row:
            page = pages[jobs[stop]["page"]]
            if page["base_bytes"]:
                add_page(scratch, page, stored, read)
            read += page["base_bytes"] + page["tail_bytes"]
            stop += 1
        cells = scratch.drained[: drain(scratch)]

        for j in range(first, stop):
            page = pages[jobs[j]["page"]]
            lo, hi = wide(page["lo"]), wide(page["hi"])
            own = cells[_first_from(cells, lo) : _first_from(cells, hi)]
            # A split leaves each piece room to grow.
            pieces = 1 if len(own) <= page_cells else -(-len(own) // max(1, page_cells * 3 // 4))
            out = _reserve(out, end, len(own) * _MOST_CELL_BYTES + pieces * _HEADER_BYTES + SLACK)
            if count + pieces > len(written):
                written = np.concatenate((written, np.empty((count + pieces, 4), np.int64)))
            for piece in range(pieces):
                until = len(own) * (piece + 1) // pieces
                page["hi"] = own[until, 0] if until < len(own) else hi
                page["base_bytes"] = page["tail_bytes"] = 0
                if len(own) or lo > 0 or hi != NO_LIMIT:  # else the row is empty, and not stored
                    part = own[len(own) * piece // pieces : until]
                    page["base_bytes"] = _encode(out[end:], page, part, jobs[j], ids)
                written[count, 0], written[count, 1], written[count, 2] = j, lo, end
                end += page["base_bytes"]
                written[count, 3] = end
                count, lo = count + 1, wide(page["hi"])
        first = stop
    return out, written[:count]


@loop
def _encode(out: Array, page: Record, cells: Array, job: Record, ids: int) -> int:
    """Fill in a page's header, write its base, and return that base's length."""
    _choose_form(page, cells, job, ids)
    header = out[:_HEADER_BYTES].view(HEADER)[0]
    header["hi"], header["cells"], header["singles"] = page["hi"], page["cells"], page["singles"]
    header["factor"], header["rating_width"] = page["factor"], page["rating_width"]
    header["cell_size"] = page["cell_size"]
    for field in range(7):
        header["widths"][field] = page["widths"][field]

    # Section by section, since each write spills over into what follows it.
    at, singles = _HEADER_BYTES, 0
    for i in range(len(cells)):
        if i and i % BLOCK_CELLS == 0:
            store_word(out, at, cells[i, 0] | singles << 32)
            at += _MARK_BYTES
        singles += cells[i, 1] == 1
    w = page["widths"]
    widths = abs(w[0]), abs(w[1]), abs(w[2]), abs(w[3]), abs(w[4]), abs(w[5]), abs(w[6])
    size = wide(page["cell_size"])
    for i in range(len(cells)):
        to = at
        for field in range(7):
            store_word(out, to, cells[i, field])
            to += widths[field]
        at += size * (cells[i, 1] != 1)
    for i in range(len(cells) if singles else 0):
        if cells[i, 1] == 1:
            at = put_entry(out, at, page, cells[i, 0], 2 * cells[i, 2], cells[i, 3])
    return at


@loop
def _choose_form(page: Record, cells: Array, job: Record, ids: int) -> None:
    """Divide the cells by the job's factor, and set the narrowest fields that hold them."""
    factor = max(1, wide(job["factor"]))
    # To divide exactly: shift out the twos, and multiply by the odd part's inverse modulo 2⁶⁴.
    twos = trailing_zeros(factor)
    odd = inverse = factor >> twos
    for _ in range(5):
        inverse *= 2 - odd * inverse
    singles = n = x = y = xx = yy = xy = negative = single = 0
    for i in range(len(cells)):
        a, b = (cells[i, 2] >> twos) * inverse, (cells[i, 3] >> twos) * inverse
        aa = (cells[i, 4] >> 2 * twos) * (inverse * inverse)
        bb = (cells[i, 5] >> 2 * twos) * (inverse * inverse)
        ab = (cells[i, 6] >> 2 * twos) * (inverse * inverse)
        cells[i, 2], cells[i, 3], cells[i, 4], cells[i, 5], cells[i, 6] = a, b, aa, bb, ab
        # Only the highest bit of each field matters, so `or` serves as the maximum.
        n, x, y, negative = n | cells[i, 1], x | abs(a), y | abs(b), negative | a | b | ab
        xx, yy, xy = xx | aa, yy | bb, xy | abs(ab)
        singles += cells[i, 1] == 1
        single |= (abs(a) | abs(b)) * (cells[i, 1] == 1)

    widths = page["widths"]
    widths[0] = partner_width(page["hi"], ids)
    widths[1], widths[4], widths[5] = _width(n, False), _width(xx, False), _width(yy, False)
    signed = negative < 0
    widths[2], widths[3], widths[6] = _width(x, signed), _width(y, signed), _width(xy, signed)
    page["cell_size"] = 0
    for field in range(7):
        page["cell_size"] += abs(widths[field])
    # Never narrower than before, or ratings that come now and then would fold it each time.
    page["rating_width"] = max(page["rating_width"], rating_width(single | job["peak"] // factor))
    page["factor"], page["cells"], page["singles"] = job["factor"], len(cells) - singles, singles


@inline
def _width(magnitude: int, signed: bool) -> int:
    return -signed_width(magnitude) if signed else signed_width(magnitude >> 1)


@inline
def _first_from(cells: Array, partner: int) -> int:
    start, stop = 0, len(cells)
    while start < stop:
        middle = (start + stop) >> 1
        if cells[middle, 0] < partner:
            start = middle + 1
        else:
            stop = middle
    return start


@kernel
def _reserve(buffer: Array, used: int, more: int) -> Array:
    if used + more <= len(buffer):
        return buffer
    return np.concatenate((buffer[:used], np.empty(used + 2 * more, np.uint8)))
