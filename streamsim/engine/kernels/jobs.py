"""Deciding what happens to each page that a batch touches."""

import numpy as np

from streamsim.engine.kernels.intrinsics import inline
from streamsim.engine.kernels.jit import Record, gcd, kernel
from streamsim.engine.kernels.touched import Touched
from streamsim.engine.tuning import KEY_BYTES
from streamsim.events.columns import Array
from streamsim.format import pages as layout
from streamsim.format.journal import UNSEEN
from streamsim.format.pages import HEADER

APPEND, FOLD, DROP = range(3)

PAGE = np.dtype([*HEADER.descr, ("lo", "<u4"), ("base_bytes", "<u4"), ("tail_bytes", "<u4")])
"""A page's header and whereabouts. A row that has nothing stored has one page of no bytes."""

SPAN = np.dtype([("first", "i8"), ("count", "i8")])
"""Where a row's pages are listed. `first` is 0 if that is not known, and `count` is 0 if the row
belongs to another shard."""

JOB = np.dtype(
    [
        ("row", "i8"),  # an index into the touched rows
        ("page", "i8"),  # an index into the page table
        ("lo", "i8"),
        ("action", "i8"),
        ("entries", "i8"),  # the most tail entries that the batch can have for the page
        ("factor", "i8"),  # divides every rating in them and in the page
        ("peak", "i8"),  # no rating in them has a greater magnitude
    ]
)

_CELL_BYTES = 10  # typical

rating_width = inline(layout.rating_width)


@inline
def partner_width(hi: int, issued: int) -> int:
    return 2 if min(hi, issued) <= 2**16 else 4


@inline
def entry_size(page: Record) -> int:
    return page["widths"][0] + 2 * page["rating_width"]  # type: ignore[no-any-return]


@inline
def find(table: Array, start: int, stop: int, partner: int) -> int:
    """The last of these pages or jobs that starts at or before a partner."""
    while stop - start > 1:
        middle = (start + stop) >> 1
        if table[middle]["lo"] <= partner:
            start = middle
        else:
            stop = middle
    return start


@inline
def row_stop(jobs: Array, first: int) -> int:
    """The index after the last job that has the same row as the job at `first`."""
    stop = first + 1
    while stop < len(jobs) and jobs[stop]["row"] == jobs[first]["row"]:
        stop += 1
    return stop


@kernel
def assign(
    touched: Touched,
    spans: Array,
    pages: Array,
    totals: Array,
    issued: int,
    tail_share: float,
    least_tail: int,
) -> tuple[Array, Array, Array]:
    """Returns the jobs, the first job of each touched row, and about how many bytes each writes."""
    before, _, rows, share_starts, shares, bounds = touched
    most = 0
    for row in rows:
        most += spans[row]["count"]
    jobs = np.empty(most, JOB)
    job_starts = np.zeros(len(rows) + 1, np.int64)
    weights = np.zeros(len(rows), np.int64)
    end = 0
    for i in range(len(rows)):
        first, count = spans[rows[i]]["first"], spans[rows[i]]["count"]
        entries, factor, peak = bounds[i]["entries"], bounds[i]["factor"], bounds[i]["peak"]
        # With this many, sharing them out among the pages would take longer than folding all.
        shared_out = count > 1 and entries < count * pages[first]["cells"] + 1024
        for p in range(count):
            jobs[end + p]["entries"] = 0 if shared_out else entries
        for k in range(share_starts[i], share_starts[i + 1] if shared_out else 0):
            for at in range(shares[k]["start"], shares[k]["stop"]):
                if before[at]["entity"] != rows[i]:
                    p = find(pages, first, first + count, before[at]["entity"]) - first
                    jobs[end + p]["entries"] += 1 + (
                        min(shares[k]["old"], before[at]["steps"]) > UNSEEN
                    )

        for p in range(count):
            page, job = pages[first + p], jobs[end]
            job["entries"] = jobs[job_starts[i] + p]["entries"]
            job["row"], job["page"], job["lo"] = i, first + p, page["lo"]
            job["factor"], job["peak"] = gcd(page["factor"], factor), peak
            if totals[rows[i]]["count"] == 0:
                job["action"] = DROP
            elif job["entries"] == 0:
                continue
            elif _fits(page, job, issued, _jittered(tail_share, first + p), least_tail):
                job["action"] = APPEND
                weights[i] += job["entries"] * entry_size(page)
            else:
                job["action"] = FOLD
                added = min(job["entries"], min(page["hi"], issued) - page["lo"])
                weights[i] += max(page["base_bytes"], added * _CELL_BYTES) + page["tail_bytes"]
            weights[i] += KEY_BYTES
            end += 1
        job_starts[i + 1] = end
    return jobs[:end], job_starts, weights


@kernel
def select(jobs: Array, action: int, rows: Array) -> tuple[Array, Array]:
    """The jobs with one action, and their places: page, row and first partner."""
    chosen, places, count = np.empty_like(jobs), np.empty((len(jobs), 3), np.int64), 0
    for job in jobs:
        if job["action"] == action:
            place, chosen[count] = places[count], job
            place[0], place[1], place[2] = job["page"], rows[job["row"]], job["lo"]
            count += 1
    return chosen[:count], places[:count]


@inline
def _jittered(share: float, page: int) -> float:
    """Within a fifth of `share`, so that pages that grow alike do not all fold in one batch."""
    return share * (0.8 + page * 37 % 64 / 160)


@inline
def _fits(page: Record, job: Record, issued: int, tail_share: float, least_tail: int) -> bool:
    """Whether the page's tail has room for the job, and a form that can hold its entries."""
    if page["base_bytes"] == 0:
        return False
    room = tail_share * (page["cells"] + page["singles"])
    return (  # type: ignore[no-any-return]
        page["tail_bytes"] // entry_size(page) + job["entries"] <= max(least_tail, room)
        # Appending more at once would save little over folding, and would slow lookups.
        and job["entries"] <= max(least_tail, room / 3)
        and job["factor"] == page["factor"]
        and rating_width(job["peak"] // max(1, job["factor"])) <= page["rating_width"]
        and partner_width(page["hi"], issued) <= page["widths"][0]
    )
