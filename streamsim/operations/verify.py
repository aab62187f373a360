"""Checking what is stored against a fresh computation, while events flow."""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from streamsim.errors import OvertakenError, quote
from streamsim.events.columns import Array
from streamsim.events.ids import KINDS, Kind
from streamsim.format import pages, ratings, wide
from streamsim.format.definition import Definition
from streamsim.format.keys import shard_of
from streamsim.format.ratings import RECORD
from streamsim.operations.copying import one_history, pinning
from streamsim.operations.follower import Follower, Stored
from streamsim.store.catalog import Catalog
from streamsim.store.shard import Shard

_CELLS_A_PIECE = 500_000
_IDS_A_PIECE = 2000
_MOST_LISTED = 100


@dataclass
class Verification:
    ok: bool = True
    ids: int = 0
    """The users and items checked, counted once for each shard."""
    cells: int = 0
    differences: int = 0
    examples: list[str] = field(default_factory=list)

    def differs(self, what: str) -> None:
        self.ok = False
        self.differences += 1
        if len(self.examples) < _MOST_LISTED:
            self.examples.append(what)


def verify(
    catalog: Catalog,
    sample: int | None,
    finish_batch: Callable[[], None],
    on_progress: Callable[[int], None],
    restarts: int = 3,
) -> Verification:
    definition, result = catalog.existing(), Verification()
    catalog.require_whole(definition)
    try:
        with pinning(catalog), one_history(catalog, definition):
            for shard in catalog.shards(definition):
                follower = Follower(catalog, definition, shard, finish_batch)
                check = _ShardCheck(definition, shard, follower, result)
                for kind in KINDS:
                    for ordinals in check.pieces(kind, sample):
                        check.check(kind, ordinals)
                        on_progress(result.ids)
                check.check_counts()
    except OvertakenError:
        if not restarts:
            raise
        return verify(catalog, sample, finish_batch, on_progress, restarts - 1)
    return result


class _ShardCheck:
    def __init__(
        self, definition: Definition, shard: Shard, follower: Follower, result: Verification
    ) -> None:
        self._definition, self._shard, self._result = definition, shard, result
        self._follower, self._reference = follower, follower.reference
        self._names, self._numbers = follower.names, follower.numbers

    def pieces(self, kind: Kind, sample: int | None) -> Iterator[list[int]]:
        """The ordinals to check, a few MB of their rows at a time."""
        ordinals = [ordinal for ordinal, name in enumerate(self._names[kind]) if name]
        if sample is not None and sample < len(ordinals):
            ordinals = sorted(random.sample(ordinals, sample))
        rated = self._reference.powers(kind)[0]
        degrees = rated.sum(axis=0) * (kind in self._definition.settings.kinds)
        degrees[self._wide_numbers(kind.other)] = 0
        cells = np.minimum(rated @ degrees, rated.shape[0]) + rated.sum(axis=1)
        weights = cells[self._numbers[kind][ordinals]] + _CELLS_A_PIECE // _IDS_A_PIECE
        cuts = np.flatnonzero(np.diff(weights.cumsum() // _CELLS_A_PIECE)) + 1
        return (piece.tolist() for piece in np.split(np.array(ordinals, int), cuts) if len(piece))

    def check(self, kind: Kind, ordinals: list[int]) -> None:
        found = list(self._follower.read(kind, ordinals))
        own = self._reference.numbers(kind, [each.name for each in found])
        powers = [matrix[own] for matrix in self._reference.powers(kind)]
        totals = np.column_stack([matrix.sum(axis=1) for matrix in powers])
        steps, rows = powers[1], {}
        features = np.arange(len(self._numbers[kind.other]))
        is_wide = np.isin(features, self._follower.wide[kind.other])
        for at, stored in enumerate(found):
            who = f"{kind.noun} {_quoted(stored.name)}"
            if not stored.numbered:
                self._result.differs(f"{who}: its ordinal is wrong")
            count, _, total, squares = stored.totals
            if [count, total, squares] != totals[at].tolist():
                self._result.differs(f"{who}: its totals are wrong")
            span = slice(*steps.indptr[at : at + 2])
            expected = _as_dict(steps.indices[span], steps.data[span])
            if self._ratings(kind.other, stored.ratings) != expected:
                self._result.differs(f"{who}: its list of ratings is wrong")
            elif stored.wide_list != _wide_list(stored.ratings, is_wide):
                self._result.differs(f"{who}: its list of wide ratings is wrong")
            row = self._row(kind, who, stored)
            if row and self._keeps_row(kind, stored.name):
                rows[stored.name] = row
        if rows:
            self._compare_rows(kind, rows)
        self._result.ids += len(found)

    def check_counts(self) -> None:
        reads = self._shard.reads
        histogram, popular = self._follower.between_batches(reads.histogram, reads.all_popularity)
        users, items = (np.diff(self._reference.powers(kind)[0].indptr) for kind in KINDS)
        steps, state = self._reference.powers(Kind.USER)[1].data, self._follower.state
        counts = len(steps), steps.sum(), int((users > 0).sum()), int((items > 0).sum())
        if counts != (state.ratings, state.rating_sum, state.users, state.items):
            self._result.differs("the counts of ratings, users and items are wrong")
        if state.cutoff_ms != self._reference.cutoff_ms:
            self._result.differs("the cutoff is wrong")
        if list(map(len, self._follower.wide)) != [state.wide_users, state.wide_items]:
            self._result.differs("the counts of wide users and items are wrong")
        if histogram != Counter(steps.tolist()):
            self._result.differs("the histogram of ratings is wrong")
        rated = zip(self._reference.names(Kind.ITEM), items.tolist(), strict=True)
        if popular != {name: count for name, count in rated if count}:
            self._result.differs("the popularity of items is wrong")

    def _wide_numbers(self, kind: Kind) -> Array:
        ordinals, numbers = self._follower.wide[kind], self._numbers[kind]
        return numbers[ordinals[ordinals < len(numbers)]]

    def _ratings(self, kind: Kind, stored: bytes) -> dict[int, int] | None:
        """A list of ratings of this kind's ids, in the reference's numbers."""
        if len(stored) % RECORD.itemsize:
            return None
        records = ratings.current(stored)
        if len(records) and records["other"].max() >= len(self._numbers[kind]):
            return None
        return _as_dict(self._numbers[kind][records["other"]], records["steps"])

    def _row(self, kind: Kind, who: str, stored: Stored) -> pages.Row | None:
        if stored.pages == [(b"", b"")]:
            return pages.row_sums([])
        for (base, tail), (lo, hi) in zip(stored.pages, pages.ranges(stored.route), strict=True):
            if not pages.intact(base, tail, lo, hi, len(self._numbers[kind])):
                self._result.differs(f"{who}: a page of its row is damaged")
                return None
        return pages.row_sums(stored.pages)

    def _keeps_row(self, kind: Kind, name: bytes) -> bool:
        settings = self._definition.settings
        return kind in settings.kinds and shard_of(name, settings.shards) == self._shard.index

    def _compare_rows(self, kind: Kind, rows: dict[bytes, pages.Row]) -> None:
        names = list(rows)
        wrong = self._wrong_cells(kind, self._reference.numbers(kind, names), list(rows.values()))
        self._result.cells += sum(len(row.partners) for row in rows.values())
        all_names = self._reference.names(kind) if wrong else []
        for at, partner in sorted(wrong):
            a, b = _quoted(names[at]), _quoted(all_names[partner])
            self._result.differs(f"{kind.plural} {a} and {b}: their sums are wrong")

    def _wrong_cells(self, kind: Kind, own: Array, rows: list[pages.Row]) -> set[tuple[int, int]]:
        """Each as a place in `rows` and the reference's number for the partner."""
        starts = np.cumsum([0, *(len(row.partners) for row in rows)])
        columns = self._numbers[kind][np.concatenate([row.partners for row in rows])]
        wrong: set[tuple[int, int]] = set()
        sums = self._reference.sums(kind, own, self._wide_numbers(kind.other))
        for which, expected in enumerate(sums):
            values = np.concatenate([row.sums[which] for row in rows])
            stored = sparse.csr_array((values, columns, starts), expected.shape)
            at, partner = (expected - stored).nonzero()
            others = partner != own[at]  # an id's sums against itself are not stored
            wrong.update(zip(at[others].tolist(), partner[others].tolist(), strict=True))
        return wrong


def _wide_list(stored: bytes, is_wide: Array) -> bytes:
    """What goes with a list of ratings."""
    records = ratings.current(stored)
    records = records.compress(is_wide[records["other"]])
    return wide.ratings(records["other"], records["steps"], in_row=False).tobytes()


def _as_dict(keys: Array, values: Array) -> dict[int, int]:
    return dict(zip(keys.tolist(), values.tolist(), strict=True))


def _quoted(name: bytes) -> str:
    return quote(name.decode(errors="replace"))
