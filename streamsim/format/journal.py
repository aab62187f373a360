"""A batch's *plan*: what it changes. Stored as the journal, it lets a successor finish writing."""

import json
from dataclasses import asdict, dataclass, field
from io import BytesIO

import numpy as np

from streamsim.events.columns import Array
from streamsim.events.ids import KINDS, Kind
from streamsim.events.table import REMOVED
from streamsim.format.rejections import Rejection
from streamsim.format.state import State

CHANGE = np.dtype([("user", "<u4"), ("item", "<u4"), ("old", "<i4"), ("new", "<i4"), ("ms", "<i8")])
"""The net effect of a batch on one user's rating of one item."""

UNSEEN = REMOVED + 1
"""In place of `old`: there was no record at all. Every rating is greater than this."""

ERASED_MS = 2**63 - 1
"""In place of `ms`: the record itself is to go."""


@dataclass
class Plan:
    """Each pair of lists is indexed by kind."""

    state: State
    """The shard's, once the batch is written."""
    changes: Array
    new_names: list[list[bytes]] = field(default_factory=lambda: [[], []])
    """They take the last ordinals that `state` has issued."""
    erased: list[tuple[int, bytes, int, int]] = field(default_factory=list)
    """Kind, name, time and ordinal, which is -1 if the name had none."""
    rejections: list[Rejection] = field(default_factory=list)
    widened: list[list[int]] = field(default_factory=lambda: [[], []])
    """The features that leave the rows."""
    narrowed: list[list[int]] = field(default_factory=lambda: [[], []])
    """Those that go back into them. A plan that has any does nothing else."""

    @property
    def takes_memory(self) -> bool:
        """Erasing and widening give memory back."""
        return any(self.narrowed) or bool(len(self.changes) and not self.erased)

    def changed_ordinals(self, kind: Kind) -> Array:
        return np.flatnonzero(np.bincount(self.changes[kind.noun]))

    def dump(self, totals: list[Array]) -> bytes:
        """The journal: the changes and their ids' final totals as NumPy arrays, then JSON."""
        journal = BytesIO()
        for array in self.changes, *(totals[kind][self.changed_ordinals(kind)] for kind in KINDS):
            np.save(journal, array)
        rest: list[object] = [asdict(self.state), self.new_names, self.erased, self.rejections]
        rest += self.widened, self.narrowed
        journal.write(json.dumps(rest, default=bytes.decode).encode())
        return journal.getvalue()

    @classmethod
    def parse(cls, dumped: bytes) -> tuple["Plan", list[Array]]:
        journal = BytesIO(dumped)
        changes, *totals = (np.load(journal) for _ in range(3))
        state, new_names, erased, rejections, *moved = json.load(journal)
        plan = cls(
            State(**state),
            changes,
            [[name.encode() for name in names] for names in new_names],
            [(kind, name.encode(), ms, id) for kind, name, ms, id in erased],
            [Rejection(*rejection) for rejection in rejections],
            *moved,  # which format 1 lacks
        )
        return plan, totals
