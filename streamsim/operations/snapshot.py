"""Copying a shard's ratings while a worker goes on changing them.

The copy belongs to no one position: each rating is as it was at some time during the copying.
Since the latest event wins, replaying the log from before the copy makes it exact. Amounts would
then count twice, so those that were logged after a chosen position are left out of the copy.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import compress, takewhile, zip_longest
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamsim.errors import DamageError, ServerError
from streamsim.events.columns import Array
from streamsim.events.ids import KINDS, Kind
from streamsim.events.precision import Precision
from streamsim.events.table import EVENT, REMOVED, TABLE_EVENTS, Events
from streamsim.events.times import UNTIMED, plain_ms, valid_ms
from streamsim.format import amounts, ratings
from streamsim.format.amounts import AMOUNT
from streamsim.format.definition import Definition
from streamsim.format.positions import START, order
from streamsim.format.ratings import RECORD
from streamsim.format.receipts import DAYS_KEPT, Receipt
from streamsim.store.hashes import scan_hash
from streamsim.store.requests import Request, together
from streamsim.store.shard import Shard

_CLOCK_STEP_MS = 3_600_000  # in case the server's clock has been set back
_FIRST_LISTS, _MOST_LISTS = 16, 5000  # read at a time
_MORE_NAMES, _MOST_READS = 2000, 10

_Read: TypeAlias = Callable[[Kind, Array], tuple[Array, Array]]


class Snapshot:
    def __init__(self, shard: Shard, definition: Definition) -> None:
        self._shard, self._settings, self._precision = (
            shard,
            definition.settings,
            definition.precision,
        )
        self.state = shard.read_state()
        self._sweeps = self.state.sweeps
        self._swept: list[list[int]] = [[], []]
        self._orders: dict[Kind, Array] = {}
        self._later = 0  # amounts that were left out
        self.names = [self._read_names(kind) for kind in KINDS]
        """For each kind, the names by ordinal. That of an erased id is empty."""

    def tables(self, kind: Kind = Kind.USER) -> Iterator[Events]:
        """The ratings and removals in one kind's lists, in order of name."""
        return self._tables(kind, self._read_lists)

    def events(self, until: str) -> Iterator[Events]:
        """What makes the same ratings in a new space, with the log from a position on."""
        if not self._settings.adds:
            return self.tables()
        return self._tables(self._settings.timed_kind, partial(self._read_amounts, order(until)))

    def _tables(self, kind: Kind, read: _Read) -> Iterator[Events]:
        ordinals, others = self._in_order(kind), self._in_order(kind.other)
        # One with no rank was issued, or erased, after the copying began. The last place
        # stands for all later ordinals.
        ranks = np.full(len(self.names[kind.other]) + 1, -1)
        ranks[others] = np.arange(len(others))
        start, step = 0, _FIRST_LISTS
        while start < len(ordinals):
            owners, rows = read(kind, ordinals[start : start + step])
            rank = ranks.take(rows[kind.other.noun], mode="clip")
            rank[~valid_steps(rows["steps"], self._precision)] = -1  # only damage leaves those
            rank[plain_ms(rows["ms"]) < self.state.cutoff_ms] = -1
            for each in KINDS:
                rank[np.isin(rows[each.noun], self._swept[each])] = -1
            by_name = (owners << 32 | np.maximum(rank, 0)).argsort(kind="stable")
            kept = rows.take(by_name[rank[by_name] >= 0])
            yield from Events((self.names[0], self.names[1]), kept).tables()
            start += step
            filling_a_table = step * TABLE_EVENTS // (len(rows) + 1)
            step = max(1, min(filling_a_table, 2 * step, _MOST_LISTS))

    def whole(self, tables: Iterable[Events]) -> Iterator[Events]:
        """Its `tables` or its `events`, ending in an error if ratings are missing from them."""
        copied = 0
        for table in tables:
            copied += count_ratings(table)
            yield table
        self.require_whole(copied + self._later)

    def require_whole(self, copied: int) -> None:
        """Raise if the ratings copied are fewer than events since the start can account for."""
        found = self._shard.link.ask(self._shard.reads.checkpoint)
        before, now = self.state, found.state
        # An event removes one rating at most. An erasure, a cutoff or half a batch, any number.
        known = (now.erasures, now.cutoff_ms) == (before.erasures, before.cutoff_ms)
        known &= not found.in_batch
        if known and copied < before.ratings - (now.events - before.events):
            raise DamageError(f"only {copied:,} of its {before.ratings:,} ratings can be read")

    def _in_order(self, kind: Kind) -> NDArray[Any]:
        if kind not in self._orders:
            names = self.names[kind]
            named = compress(range(len(names)), names)
            self._orders[kind] = np.array(sorted(named, key=names.__getitem__), int)
        return self._orders[kind]

    def _read_lists(self, kind: Kind, ordinals: Array) -> tuple[Array, Array]:
        """The latest events in their lists, after the place in `ordinals` of each one's owner."""
        lists = self._read(self._shard.reads.lists(kind, ordinals.tolist()), RECORD)
        return self._as_events(kind, ordinals, *ratings.latest_of_many(lists))

    def _read_amounts(
        self, until: tuple[int, int], kind: Kind, ordinals: Array
    ) -> tuple[Array, Array]:
        """The same for the amounts that count, in the order in which they do."""
        lists = self._read(self._shard.reads.amounts(kind, ordinals.tolist()), AMOUNT)
        owners, listed = ratings.joined(lists, AMOUNT)
        later = amounts.logged_after(listed, until)
        self._later += int(later.sum())
        owners, listed = owners[~later], listed[~later]
        pairs = owners << 32 | listed["other"]
        kept = amounts.counting(pairs, listed["steps"], listed["ms"], self.state.cutoff_ms)
        return self._as_events(kind, ordinals, owners[kept], listed[kept])

    def _read(self, request: Request[list[bytes]], record: np.dtype[np.void]) -> list[bytes]:
        """After a sweep, an ordinal may have gone to someone else. Then the names are checked."""
        while True:
            stored, found = self._shard.link.ask(together(request, self._shard.reads.checkpoint))
            if found.state.sweeps == self._sweeps:
                # Damage may have left part of a record at the end.
                return [each[: len(each) - len(each) % record.itemsize] for each in stored]
            self._sweeps = found.state.sweeps
            for kind in KINDS:
                pairs = enumerate(zip_longest(self.names[kind], self._read_names(kind)))
                self._swept[kind] += (at for at, (was, now) in pairs if was and was != now)

    def _as_events(
        self, kind: Kind, ordinals: Array, owners: Array, records: Array
    ) -> tuple[Array, Array]:
        rows = np.empty(len(records), EVENT)
        rows[kind.noun] = ordinals[owners]
        rows[kind.other.noun] = records["other"]
        rows["steps"] = records["steps"]
        rows["ms"] = _believable(records["ms"], self._shard.link.now_ms())
        return owners, rows

    def _read_names(self, kind: Kind) -> list[bytes]:
        """In order of ordinal, which is quick, unless that finds fewer than there are."""
        ask, reads = self._shard.link.ask, self._shard.reads
        names = ask(reads.names(kind, range(self.state.issued()[kind])))
        with suppress(ServerError):  # an ACL need not allow the counting
            for _ in range(_MOST_READS):  # more may have been issued
                ordinals = range(len(names), len(names) + _MORE_NAMES)
                more, count = ask(together(reads.names(kind, ordinals), reads.named(kind)))
                names += takewhile(bool, more)
                if count == len(names) - names.count(None) > 0:
                    return [name or b"" for name in names]
        return self._salvage_names(kind)

    def _salvage_names(self, kind: Kind) -> list[bytes]:
        """From both directions of the dictionary, so that they survive damage to either."""
        link, keys = self._shard.link, self._shard.keys
        stored = {ordinal: name for name, ordinal in scan_hash(link, keys.ordinals[kind]).items()}
        stored |= scan_hash(link, keys.names[kind])
        names = [b""] * (max(map(int, stored), default=-1) + 1)
        for ordinal, name in stored.items():
            names[int(ordinal)] = name
        return names


def read_erased(shard: Shard) -> dict[bytes, bytes]:
    """A copy of a shard's erasure marks."""
    stored = scan_hash(shard.link, shard.keys.erased)
    bounded = [min(int(ms), UNTIMED - 1) for ms in stored.values()]
    times = _believable(np.array(bounded, np.int64), shard.link.now_ms()).tolist()
    return {mark: b"%d" % ms for mark, ms in zip(stored, times, strict=True)}


def read_receipts(shard: Shard, until: str) -> list[Receipt]:
    """Those of entries up to a position, for a log that goes on from there."""
    first = shard.read_state().receipts_day
    keys = [shard.keys.receipts % day for day in range(first, first + DAYS_KEPT) if first]
    stored = (each for key in keys for each in scan_hash(shard.link, key).items())
    found = (Receipt.parse(digest.decode(), text) for digest, text in stored)
    return [each._replace(position=START) for each in found if order(each.position) <= order(until)]


def _believable(ms: NDArray[Any], now: int) -> NDArray[Any]:
    """A time that no event could have had becomes the present, and its rating is kept."""
    return np.where(valid_ms(plain_ms(ms), now + _CLOCK_STEP_MS), ms, now)


def count_ratings(table: Events) -> int:
    """The rows that are not removals."""
    return int((table.rows["steps"] != REMOVED).sum())


def valid_steps(steps: NDArray[Any], precision: Precision) -> NDArray[np.bool_]:
    """Which are removals, or ratings that the space can hold."""
    valid: NDArray[np.bool_] = precision.holds(steps) | (steps == REMOVED)
    return valid
