"""The stages of a commit that write rows."""

from collections import defaultdict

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

_NO_ROWS = np.empty(0, np.uint32)


class RowStage:
    def __init__(self, mirror: Mirror, tuning: Tuning) -> None:
        self._mirror, self._tuning = mirror, tuning
        self._scratch = Scratch.make(0)
        self._buffer: Array = np.empty(0, np.uint8)

    def write(self, kind: Kind, plan: Plan, done: int, emit: Emit) -> None:
        """Its units are the entities whose row or wide list the plan touches."""
        mirror, tuning = self._mirror, self._tuning
        entities, table = mirror.populations[kind], mirror.page_tables[kind]
        division = divide(mirror, kind, plan)
        touched = _gather(division, entities, mirror.populations[kind.other])
        mirror.load_rows(kind, touched.rows[done:], plan.first_fresh(kind))
        # A purge leaves no room in tails, so that it folds every page that it touches.
        room = (0.0, 0) if division.purging else (float(tuning.tail_share), tuning.least_tail)
        jobs, job_starts, weights = assign(
            touched, table.spans, table.pages, entities.totals, entities.issued, *room
        )
        if listing := division.listing:
            listed_at = touched.rows.searchsorted(listing.entities)
            weights[listed_at] += listing.weights
        for start, stop in chunks(weights, done, tuning.slice_bytes):
            chunk = jobs[job_starts[start] : job_starts[stop]]
            places, *entries = encode_tails(touched, chunk, table.pages)
            appends = table.tails.append(places, Values(*entries))
            folds = self._fold(table, entities.issued, touched, *select(chunk, FOLD, touched.rows))
            drops = _drop(table, select(chunk, DROP, touched.rows)[1])
            lists = listing.write(*listed_at.searchsorted([start, stop])) if listing else ()
            emit([*appends, *folds, *drops, *lists], stop)

    def _fold(
        self, table: PageTable, issued: int, touched: Touched, jobs: Array, places: Array
    ) -> Commands:
        if not len(jobs):
            return []
        stored = table.bases.get(places), table.tails.get(places)
        before = table.pages.take(jobs["page"])
        for (_, starts), sizes in zip(stored, ("base_bytes", "tail_bytes"), strict=True):
            if (starts[1:] - starts[:-1] != before[sizes]).any():
                raise DamageError("a page has changed size")
        if len(self._scratch.sums) < issued:
            self._scratch = Scratch.make(issued + issued // 2)
        ahead.wait()
        page_cells = self._tuning.page_cells
        new_places, self._buffer, starts = fold(
            touched, jobs, table.pages, *stored, self._scratch, issued, page_cells, self._buffer
        )
        return [
            *table.tails.delete(places),
            *table.bases.set(new_places, Values(self._buffer, starts)),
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
