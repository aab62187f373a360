"""Step 3 of a commit: the rows of one kind."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from streamsim.engine.accumulate import Scratch
from streamsim.engine.commit import chunks
from streamsim.engine.directory import Directory
from streamsim.engine.fold import fold
from streamsim.engine.jit import SLACK, Array
from streamsim.engine.jobs import DROP, FOLD, assign
from streamsim.engine.mirror import Mirror
from streamsim.engine.plan import Plan
from streamsim.engine.tails import encode_tails
from streamsim.engine.touched import Touched, gather
from streamsim.errors import DamageError
from streamsim.events.ids import Kind
from streamsim.store.link import Command


class RowWriter:
    def __init__(self, mirror: Mirror, kind: Kind) -> None:
        self._mirror = mirror
        self._kind = kind
        self._strings = mirror.strings
        self._base_key, self._tail_key = mirror.shard.keys.base[kind], mirror.shard.keys.tail[kind]
        self._directory = Directory(mirror, kind)
        self._scratch = Scratch.make(0)
        self._buffer: Array = np.empty(0, np.uint8)

    def write(self, plan: Plan, done: int) -> Iterator[tuple[int, list[Command]]]:
        """Yield the commands for some rows at a time, with how many rows are then done."""
        mirror, kind, tuning = self._mirror, self._kind, self._mirror.tuning
        ids = plan.state.ids_issued()[kind]
        touched = gather(plan, mirror.sides[kind], mirror.sides[kind.other])
        directory = self._directory
        directory.load(touched.rows[done:], ids, ids - len(plan.new_names[kind]))
        # An erasure leaves no room in tails, so that it folds every page that it touches.
        room = (0.0, 0) if plan.erased else (float(tuning.tail_share), tuning.least_tail)
        jobs, job_starts, weights = assign(
            touched, directory.spans, directory.pages, mirror.sides[kind].totals, ids, *room
        )
        for start, stop in chunks(weights, done, tuning.slice_bytes):
            chunk = jobs[job_starts[start] : job_starts[stop]]
            commands = self._append(touched, chunk, job_starts[start : stop + 1])
            if len(folds := chunk.compress(chunk["action"] == FOLD)):
                commands += self._fold(touched, folds, ids)
            if len(drops := chunk.compress(chunk["action"] == DROP)):
                commands += self._drop(touched, drops)
            yield stop, commands

    def _append(self, touched: Touched, jobs: Array, job_starts: Array) -> list[Command]:
        additions, ends, some = encode_tails(touched, jobs, job_starts, self._directory.pages)
        keys = list(map(self._tail_key.__mod__, _places(touched, jobs.take(some))))
        return self._strings.append(keys, additions.tobytes(), ends)

    def _fold(self, touched: Touched, jobs: Array, ids: int) -> list[Command]:
        strings, pages = self._strings, self._directory.pages
        places = list(_places(touched, jobs))
        before = pages.take(jobs["page"])
        keys, commands = [], []
        for place, base, tail in zip(
            places, before["base_bytes"].tolist(), before["tail_bytes"].tolist(), strict=True
        ):
            if base:
                keys.append(self._base_key % place)
            if tail:
                keys.append(self._tail_key % place)
        stored = np.frombuffer(b"".join([*strings.get(keys), bytes(SLACK)]), np.uint8)
        if len(stored) != (before["base_bytes"] + before["tail_bytes"]).sum() + SLACK:
            raise DamageError("a page has changed size")
        if len(self._scratch.sums) < ids:
            self._scratch = Scratch.make(ids + ids // 2)
        self._buffer, written = fold(
            touched,
            jobs,
            pages,
            stored,
            self._scratch,
            ids,
            self._mirror.tuning.page_cells,
            self._buffer,
        )

        data, tails = self._buffer.data, before["tail_bytes"].tolist()
        splits = defaultdict(list)
        for job, lo, start, end in written.tolist():
            row, old_lo = places[job]
            commands.append(strings.set(self._base_key % (row, lo), data[start:end]))
            clear_tail = strings.set(self._tail_key % (row, lo), b"")
            if lo != old_lo:
                splits[row].append(lo)
            elif tails[job]:
                commands.append(clear_tail)
        return commands + [self._directory.reroute(row, added) for row, added in splits.items()]

    def _drop(self, touched: Touched, jobs: Array) -> list[Command]:
        commands = []
        for place in _places(touched, jobs):
            commands += [
                self._strings.set(key % place, b"") for key in (self._base_key, self._tail_key)
            ]
            if place[1] == 0:
                commands.append(self._directory.reroute(place[0], None))
        return commands


def _places(touched: Touched, jobs: Array) -> Iterator[tuple[int, int]]:
    """Each job's row and first partner, which name its page."""
    return zip(touched.rows.take(jobs["row"]).tolist(), jobs["lo"].tolist(), strict=True)
