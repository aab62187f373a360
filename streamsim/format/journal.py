"""A batch's *plan*: what it changes. Stored as the journal, it lets a successor finish writing."""

import json
from dataclasses import asdict, dataclass, field, replace
from io import BytesIO
from typing import Any

import numpy as np

from streamsim.events.columns import Array
from streamsim.events.ids import KINDS, Kind
from streamsim.events.table import REMOVED
from streamsim.format.amounts import AMOUNT
from streamsim.format.receipts import Receipt
from streamsim.format.rejections import Rejection
from streamsim.format.state import State

CHANGE = np.dtype([("user", "<u4"), ("item", "<u4"), ("old", "<i4"), ("new", "<i4"), ("ms", "<i8")])
"""The net effect of a batch on one user's rating of one item."""

UNSEEN = REMOVED + 1
"""In place of `old`: there was no record at all. Every rating is greater than this."""

ERASED_MS = 2**63 - 1
"""In place of `ms`: the record itself is to go."""


NEW_AMOUNT = np.dtype([("feature", "<u4"), ("amount", AMOUNT)])

OLDEST = np.dtype([("feature", "<u4"), ("ms", "<i8"), ("afresh", "?")])
"""A time for the timeline. With `afresh` it replaces the feature's, and else only lowers it."""

NOTHING_LEFT = 2**63 - 1
"""In place of such a time."""

_NO_AMOUNTS, _NO_TIMES = np.empty(0, NEW_AMOUNT), np.empty(0, OLDEST)
_LISTS = "widened", "narrowed", "reused", "swept", "swept_marks", "receipts", "compacted"


def _for_each_kind() -> list[list[Any]]:
    return [[], []]


@dataclass
class Plan:
    """Each pair of lists is indexed by kind."""

    state: State
    """The shard's, once the batch is written."""
    changes: Array
    new_names: list[list[bytes]] = field(default_factory=_for_each_kind)
    """They take the ordinals in `reused`, and then the last that `state` has issued."""
    erased: list[tuple[int, bytes, int, int]] = field(default_factory=list)
    """Kind, name, time and ordinal, which is -1 if the name had none."""
    rejections: list[Rejection] = field(default_factory=list)
    widened: list[list[int]] = field(default_factory=_for_each_kind)
    """The features that leave the rows."""
    narrowed: list[list[int]] = field(default_factory=_for_each_kind)
    """Those that go back into them. A plan that has any does nothing else."""
    reused: list[list[int]] = field(default_factory=_for_each_kind)
    swept: list[list[int]] = field(default_factory=_for_each_kind)
    """The ordinals that are freed. A plan that has any does nothing else."""
    swept_marks: list[str] = field(default_factory=list)
    receipts: list[Receipt] = field(default_factory=list)
    amounts: Array = field(default_factory=lambda: _NO_AMOUNTS)
    compacted: list[int] = field(default_factory=list)
    """The features whose amounts are rewritten."""
    oldest: Array = field(default_factory=lambda: _NO_TIMES)

    @property
    def takes_memory(self) -> bool:
        """Erasing, widening and sweeping give memory back."""
        adds = len(self.changes) or len(self.amounts) or self.receipts
        return any(self.narrowed) or bool(adds and not self.erased)

    def changed_ordinals(self, kind: Kind) -> Array:
        changed = np.sort(self.changes[kind.noun]).astype(int)
        return changed[np.diff(changed, prepend=-1) > 0]

    def first_fresh(self, kind: Kind) -> int:
        """From this ordinal on, none had been issued before."""
        return self.state.issued()[kind] - len(self.new_names[kind]) + len(self.reused[kind])

    def dump(self, totals: list[Array]) -> bytes:
        """The changes and their ids' final totals as NumPy arrays, a line of JSON, and two more."""
        journal = BytesIO()
        for array in self.changes, *(totals[kind][self.changed_ordinals(kind)] for kind in KINDS):
            np.save(journal, array)
        more = {name: getattr(self, name) for name in _LISTS}
        names = [list(map(bytes.decode, each)) for each in self.new_names]
        line = [asdict(self.state), names, self.erased, self.rejections, more]
        journal.write(json.dumps(line, default=bytes.decode).encode() + b"\n")
        for array in self.amounts, self.oldest:
            np.save(journal, array)
        return journal.getvalue()

    @classmethod
    def parse(cls, dumped: bytes) -> tuple["Plan", list[Array]]:
        journal = BytesIO(dumped)
        changes, *totals = (np.load(journal) for _ in range(3))
        state, new_names, erased, rejections, *more = json.loads(journal.readline())
        plan = cls(
            State(**state),
            changes,
            [[name.encode() for name in names] for names in new_names],
            [(kind, name.encode(), ms, id) for kind, name, ms, id in erased],
            [Rejection(*rejection) for rejection in rejections],
        )
        if more:  # which format 1 lacks
            plan = replace(plan, **more[0], amounts=np.load(journal), oldest=np.load(journal))
            plan.receipts = [Receipt(*receipt) for receipt in plan.receipts]
        return plan, totals
