"""Writing a batch's changes as tail entries."""

import numpy as np

from streamsim.engine.kernels.intrinsics import inline, loop
from streamsim.engine.kernels.jit import SLACK, Record, copy_bytes, kernel, store_word
from streamsim.engine.kernels.jobs import APPEND, entry_size, find, row_stop, select
from streamsim.engine.kernels.touched import Touched
from streamsim.events.columns import Array
from streamsim.format import pages as layout
from streamsim.format.journal import UNSEEN

tag, untag = inline(layout.tag), inline(layout.untag)


@kernel
def encode_tails(touched: Touched, jobs: Array, pages: Array) -> tuple[Array, Array, Array]:
    """Of all the jobs of some rows, do those that append.

    Returns their places, their entries end to end, and where each one's start.
    """
    bounds = np.zeros(len(jobs) + 1, np.int64)
    for j in range(len(jobs)):
        bounds[j + 1] = bounds[j]
        if jobs[j]["action"] == APPEND:
            bounds[j + 1] += jobs[j]["entries"] * entry_size(pages[jobs[j]["page"]]) + SLACK
    out, ends = np.empty(bounds[-1], np.uint8), bounds.copy()
    _fill(touched, jobs, pages, out, ends)

    _, places = select(jobs, APPEND, touched.rows)
    starts, done = np.zeros(len(places) + 1, np.int64), 0
    for j in range(len(jobs)):
        if jobs[j]["action"] == APPEND:
            size = ends[j] - bounds[j]
            pages[jobs[j]["page"]]["tail_bytes"] += size
            copy_bytes(out, starts[done], out, bounds[j], size)  # close the gap that the bound left
            starts[done + 1], done = starts[done] + size, done + 1
    return places, out, starts


@loop
def _fill(touched: Touched, jobs: Array, pages: Array, out: Array, ends: Array) -> None:
    before, after, rows, share_starts, shares, _ = touched
    first = 0
    while first < len(jobs):
        row, stop, appends = jobs[first]["row"], row_stop(jobs, first), False
        for job in jobs[first:stop]:
            appends |= job["action"] == APPEND
        for own in shares[share_starts[row] : share_starts[row + 1] if appends else 0]:
            for at in range(own["start"], own["stop"]):
                partner, old, new = after[at]["entity"], before[at]["steps"], after[at]["steps"]
                j = find(jobs, first, stop, partner)
                if partner == rows[row] or jobs[j]["action"] != APPEND:
                    continue
                page = pages[jobs[j]["page"]]
                if own["old"] > UNSEEN and old > UNSEEN:
                    ends[j] += _put(out, ends[j], page, partner, own["old"], old, 1)
                if own["new"] > UNSEEN and new > UNSEEN:
                    ends[j] += _put(out, ends[j], page, partner, own["new"], new, 0)
        first = stop


@inline
def _put(out: Array, at: int, page: Record, partner: int, x: int, y: int, removed: int) -> int:
    # A float quotient of such small whole numbers is exact, and cheaper than an integer one.
    factor = max(1.0, float(page["factor"]))
    tagged, y = tag(int(x / factor), removed), int(y / factor)
    return put_entry(out, at, page["widths"][0], page["rating_width"], partner, tagged, y)


@inline
def put_entry(out: Array, at: int, x_at: int, width: int, partner: int, tagged: int, y: int) -> int:
    """Returns its size."""
    store_word(out, at, partner)
    store_word(out, at + x_at, tagged)
    store_word(out, at + x_at + width, y)
    return x_at + 2 * width
