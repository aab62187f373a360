"""Step 3 of a commit: the rows of one kind."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from streamsim.engine.cache.mirror import Mirror
from streamsim.engine.cache.page_table import Directory
from streamsim.engine.kernels.accumulate import Scratch
from streamsim.engine.kernels.fold import fold
from streamsim.engine.kernels.jit import Array
from streamsim.engine.kernels.jobs import DROP, FOLD, assign, select
from streamsim.engine.kernels.tails import encode_tails
from streamsim.engine.kernels.touched import Touched, gather
from streamsim.engine.kernels.wire import Values
from streamsim.engine.protocol.commit import Commands, chunks
from streamsim.engine.protocol.plan import Plan
from streamsim.errors import DamageError
from streamsim.events.ids import Kind


class RowWriter:
    def __init__(self, mirror: Mirror, kind: Kind) -> None:
        self._tuning = mirror.tuning
        self._entities, self._features = mirror.sides[kind], mirror.sides[kind.other]
        self._directory = Directory(mirror, kind)
        self._scratch = Scratch.make(0)
        self._buffer: Array = np.empty(0, np.uint8)

    def write(self, plan: Plan, done: int) -> Iterator[tuple[int, Commands]]:
        """Yield the commands for some rows at a time, with how many rows are then done."""
        directory, entities, tuning = self._directory, self._entities, self._tuning
        touched = gather(plan, entities, self._features)
        directory.load(touched.rows[done:], entities.issued - len(plan.new_names[entities.kind]))
        # An erasure leaves no room in tails, so that it folds every page that it touches.
        room = (0.0, 0) if plan.erased else (float(tuning.tail_share), tuning.least_tail)
        jobs, job_starts, weights = assign(
            touched, directory.spans, directory.pages, entities.totals, entities.issued, *room
        )
        for start, stop in chunks(weights, done, tuning.slice_bytes):
            chunk = jobs[job_starts[start] : job_starts[stop]]
            appends = self._append(touched, chunk)
            folds = self._fold(touched, *select(chunk, FOLD, touched.rows))
            drops = self._drop(select(chunk, DROP, touched.rows)[1])
            yield stop, [*appends, *folds, *drops]

    def _append(self, touched: Touched, jobs: Array) -> Commands:
        places, *additions = encode_tails(touched, jobs, self._directory.pages)
        return self._directory.tails.append(places, Values(*additions))

    def _fold(self, touched: Touched, jobs: Array, places: Array) -> Commands:
        if not len(jobs):
            return []
        directory, ids = self._directory, self._entities.issued
        stored = directory.bases.get(places), directory.tails.get(places)
        before = directory.pages.take(jobs["page"])
        for (_, starts), sizes in zip(stored, ("base_bytes", "tail_bytes"), strict=True):
            if (starts[1:] - starts[:-1] != before[sizes]).any():
                raise DamageError("a page has changed size")
        if len(self._scratch.sums) < ids:
            self._scratch = Scratch.make(ids + ids // 2)
        new_places, self._buffer, starts = fold(
            touched,
            jobs,
            directory.pages,
            *stored,
            self._scratch,
            ids,
            self._tuning.page_cells,
            self._buffer,
        )
        return [
            *directory.tails.delete(places),
            *directory.bases.set(new_places, Values(self._buffer, starts)),
            *(self._reroute(new_places) if len(new_places) > len(places) else ()),
        ]

    def _reroute(self, places: Array) -> Commands:
        """The pieces of a page that was split are all listed under that page."""
        added = defaultdict(list)
        for _, row, lo in places[1:][places[1:, 0] == places[:-1, 0]].tolist():
            added[row].append(lo)
        return [self._directory.reroute(row, starts) for row, starts in added.items()]

    def _drop(self, places: Array) -> Commands:
        if not len(places):
            return []
        directory = self._directory
        routes = [directory.reroute(row, None) for _, row, lo in places.tolist() if lo == 0]
        return [*directory.bases.delete(places), *directory.tails.delete(places), *routes]
