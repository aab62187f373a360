"""The stages of a commit that write rows."""

from collections import defaultdict, deque
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from streamsim.engine.cache.mirror import Mirror, Population
from streamsim.engine.cache.page_table import PageTable
from streamsim.engine.kernels import ahead
from streamsim.engine.kernels.accumulate import Scratch
from streamsim.engine.kernels.fold import fold
from streamsim.engine.kernels.jit import group
from streamsim.engine.kernels.jobs import DROP, FOLD, assign, select
from streamsim.engine.kernels.tails import encode_tails
from streamsim.engine.kernels.touched import Touched, build, effective
from streamsim.engine.kernels.wire import Values
from streamsim.engine.protocol.commit import Emit, chunks
from streamsim.engine.protocol.wide import Division, divide
from streamsim.engine.tuning import Tuning
from streamsim.errors import DamageError
from streamsim.events.columns import Array
from streamsim.events.ids import Kind
from streamsim.format.journal import Plan
from streamsim.store.fence import Commands

_THREADS = 2
_NO_ROWS = np.empty(0, np.uint32)


class _Folded(NamedTuple):
    places: Array
    new_places: Array
    """There are more of these if a page was split."""
    bases: Values


class RowStage:
    def __init__(self, mirror: Mirror, tuning: Tuning) -> None:
        self._mirror, self._tuning = mirror, tuning
        self._scratches = [Scratch.make(0)] * _THREADS
        self._buffers: list[Array] = [np.empty(0, np.uint8)] * (_THREADS + 1)

    def write(self, kind: Kind, plan: Plan, done: int, emit: Emit) -> None:
        """Its units are the entities whose row or wide list the plan touches."""
        mirror, tuning = self._mirror, self._tuning
        entities, table = mirror.populations[kind], mirror.page_tables[kind]
        division = divide(mirror, kind, plan)
        touched = _gather(division, entities, mirror.populations[kind.other])
        ahead.wait("writing")
        mirror.load_rows(kind, touched.rows[done:], plan.first_fresh(kind))
        # A purge leaves no room in tails, so that it folds every page that it touches.
        room = (0.0, 0) if division.purging else (float(tuning.tail_share), tuning.least_tail)
        jobs, job_starts, weights = assign(
            touched, table.spans, table.pages, entities.totals, entities.issued, *room
        )
        if listing := division.listing:
            listed_at = touched.rows.searchsorted(listing.entities)
            weights[listed_at] += listing.weights
        spans = list(chunks(weights, done, tuning.slice_bytes))
        each = [jobs[job_starts[start] : job_starts[stop]] for start, stop in spans]
        with closing(self._folded(table, entities.issued, touched, each)) as folded:
            for (start, stop), chunk, folds in zip(spans, each, folded, strict=True):
                places, *entries = encode_tails(touched, chunk, table.pages)
                appends = table.tails.append(places, Values(*entries))
                drops = _drop(table, select(chunk, DROP, touched.rows)[1])
                lists = listing.write(*listed_at.searchsorted([start, stop])) if listing else ()
                emit([*appends, *folds, *drops, *lists], stop)

    def _folded(
        self, table: PageTable, issued: int, touched: Touched, chunks: list[Array]
    ) -> Generator[Commands, None, None]:
        """For each chunk of jobs. Threads fold the next ones while the caller writes this one."""
        prepare = partial(self._prepare_fold, table, issued, touched)
        if len(chunks) < 2:
            yield from (_store(table, prepare(chunk, 0)()) for chunk in chunks)
            return
        with ThreadPoolExecutor(_THREADS) as threads:
            started = (
                threads.submit(prepare(chunk, number)) for number, chunk in enumerate(chunks)
            )
            folding = deque(islice(started, _THREADS))
            while folding:
                folded = folding.popleft().result()
                folding += islice(started, 1)  # only now is the scratch that it needs free
                yield _store(table, folded)

    def _prepare_fold(
        self, table: PageTable, issued: int, touched: Touched, chunk: Array, number: int
    ) -> Callable[[], _Folded | None]:
        """Read the pages. What this returns needs neither Redis nor the cache."""
        jobs, places = select(chunk, FOLD, touched.rows)
        if not len(jobs):
            return lambda: None
        stored = table.bases.get(places), table.tails.get(places)
        before = table.pages.take(jobs["page"])
        for (_, starts), sizes in zip(stored, ("base_bytes", "tail_bytes"), strict=True):
            if (starts[1:] - starts[:-1] != before[sizes]).any():
                raise DamageError("a page has changed size")
        thread, buffer = number % _THREADS, number % len(self._buffers)
        if len(self._scratches[thread].sums) < issued:
            self._scratches[thread] = Scratch.make(issued + issued // 2)
        scratch = self._scratches[thread]
        ahead.wait("fold")

        def run() -> _Folded:
            page_cells, out = self._tuning.page_cells, self._buffers[buffer]
            new_places, data, starts = fold(
                touched, jobs, table.pages, *stored, scratch, issued, page_cells, out
            )
            self._buffers[buffer] = data
            return _Folded(places, new_places, Values(data, starts))

        return run


def _store(table: PageTable, folded: _Folded | None) -> Commands:
    if folded is None:
        return []
    places, new_places, bases = folded
    return [
        *table.tails.delete(places),
        *table.bases.set(new_places, bases),
        *(_reroute(table, new_places) if len(new_places) > len(places) else ()),
    ]


def _gather(division: Division, entities: Population, features: Population) -> Touched:
    changes, listing, purging = division
    changes = changes.compress(effective(changes, purging))
    ordinals, starts, order = group(changes[features.kind.noun].copy(), features.notes)
    changed = changes[entities.kind.noun].copy()
    parts = changes, changed, starts, order, *features.records(ordinals, entities)
    listed = listing.entities.astype(np.uint32) if listing else _NO_ROWS
    return Touched(*build(*parts, entities.notes, purging, listed))


def _reroute(table: PageTable, places: Array) -> Commands:
    """The pieces of a page that was split are all listed under that page."""
    added = defaultdict(list)
    for _, row, lo in places[1:][places[1:, 0] == places[:-1, 0]].tolist():
        added[row].append(lo)
    return [table.reroute(row, starts) for row, starts in added.items()]


def _drop(table: PageTable, places: Array) -> Commands:
    if not len(places):
        return []
    routes = [table.reroute(row, None) for _, row, lo in places.tolist() if lo == 0]
    return [*table.bases.delete(places), *table.tails.delete(places), *routes]
