"""Writing a batch's changes as tail entries."""

import numpy as np

from streamsim.engine.jit import SLACK, Array, Record, inline, kernel, load_word, loop, store_word
from streamsim.engine.jobs import APPEND, entry_size, find
from streamsim.engine.plan import UNSEEN
from streamsim.engine.touched import Touched


@kernel
def encode_tails(
    touched: Touched, jobs: Array, job_starts: Array, pages: Array
) -> tuple[Array, Array, Array]:
    """Returns the new entries end to end, where each page's end, and which jobs have any.

    `job_starts` covers the rows to do, and `jobs` are theirs.
    """
    starts = np.empty(len(jobs), np.int64)
    size = 0
    for j in range(len(jobs)):
        starts[j] = size
        if jobs[j]["action"] == APPEND:
            size += jobs[j]["entries"] * entry_size(pages[jobs[j]["page"]]) + SLACK
    out, ends = np.empty(size, np.uint8), starts.copy()
    _fill(touched, jobs, job_starts, pages, out, ends)
    some, size = np.nonzero(ends > starts)[0], 0
    for i in range(len(some)):
        j = int(some[i])
        pages[jobs[j]["page"]]["tail_bytes"] += ends[j] - starts[j]
        for at in range(starts[j], ends[j], SLACK):  # close the gap that the bound left
            store_word(out, size + at - starts[j], load_word(out, at))
        size += ends[j] - starts[j]
        ends[i] = size
    return out[:size], ends[: len(some)], some


@loop
def _fill(
    touched: Touched, jobs: Array, job_starts: Array, pages: Array, out: Array, ends: Array
) -> None:
    ratings, rows, share_starts, shares, _ = touched
    for i in range(len(job_starts) - 1):
        first, stop = job_starts[i] - job_starts[0], job_starts[i + 1] - job_starts[0]
        appends = False
        for j in range(first, stop):
            appends |= jobs[j]["action"] == APPEND
        if not appends:
            continue
        row = jobs[first]["row"]
        for own in shares[share_starts[row] : share_starts[row + 1]]:
            for at in range(own["start"], own["stop"]):
                other = ratings[at]
                j = find(jobs, first, stop, other["entity"])
                if other["entity"] == rows[row] or jobs[j]["action"] != APPEND:
                    continue
                page = pages[jobs[j]["page"]]
                if own["old"] > UNSEEN and other["old"] > UNSEEN:
                    ends[j] = _put(out, ends[j], page, other["entity"], own["old"], other["old"], 1)
                if own["new"] > UNSEEN and other["new"] > UNSEEN:
                    ends[j] = _put(out, ends[j], page, other["entity"], own["new"], other["new"], 0)


@inline
def _put(out: Array, at: int, page: Record, partner: int, x: int, y: int, removed: int) -> int:
    # A float quotient of such small whole numbers is exact, and cheaper than an integer one.
    factor = max(1.0, float(page["factor"]))
    return put_entry(out, at, page, partner, 2 * int(x / factor) + removed, int(y / factor))


@inline
def put_entry(out: Array, at: int, page: Record, partner: int, tagged_x: int, y: int) -> int:
    store_word(out, at, partner)
    at += page["widths"][0]
    store_word(out, at, tagged_x)
    store_word(out, at + page["rating_width"], y)
    return at + 2 * page["rating_width"]  # type: ignore[no-any-return]
