"""Which features should be wide. No choice changes an answer; `docs/scaling.md` has the rules.

Each function takes an `Outlook` for each kind that is compared, and gives a mask for each.
A shard's *budget* is the memory that its rows have now, plus what is free.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamsim.engine.sizing import Rows, Widths, totals_bytes
from streamsim.engine.tuning import Tuning
from streamsim.events.columns import Array
from streamsim.events.ids import KINDS, Kind
from streamsim.events.settings import Settings

ALWAYS_NARROW = 4
"""Up to this degree, a feature takes less memory in the rows than out of them."""

# Shares of the budget. Rows that pass the first are cut to the second, and may grow to the third.
# Since what another space takes lowers the budget, the rows of several give way to each other.
_TOO_LARGE, _CUT_TO, _ROOMY = 2 / 3, 1 / 2, 1 / 3
_TRIFLE_BYTES = 1_000_000
_LARGE_CELLS = 30_000_000
_MEETINGS_A_MOVE = 20_000_000  # narrowing holds up events, by about a second for this many


class Outlook(NamedTuple):
    """The rows of one kind, as they are and as they are about to be."""

    before: Rows
    after: Rows
    """With the batch in hand."""
    wide: Array
    """As they are stored."""
    foreseen: Array
    """Those that a load has said will be wide."""
    most_new_cells: float = 0
    """That the batch can make."""

    @classmethod
    def of(cls, kind: Kind, totals: Sequence[Array], shards: int) -> "Outlook":
        """With no batch in hand, and no feature wide."""
        own, degrees = totals[kind], totals[kind.other]["count"]
        rows = Rows(own["count"], degrees, Widths.of(own), shards)
        none = np.zeros(len(degrees), bool)
        return cls(rows, rows, none, none)

    def most_bytes(self, wide: Array) -> float:
        """At worst, after the batch and with these features wide."""
        kept_out = self.wide | wide
        gained = (self.after.meetings - self.before.meetings).clip(0) @ ~wide
        new_cells = min(gained, self.most_new_cells) + self.before.meetings @ (self.wide & ~wide)
        so_far = self.before.size_bytes(kept_out) - self.before.wide_lists_bytes(kept_out)
        so_far += self.after.wide_lists_bytes(wide)
        return self.after.most_bytes(wide, so_far, new_cells)


def by_size(outlook: Outlook, tuning: Tuning) -> Array:
    """The features that are wide however much memory there is."""
    rows, none = outlook.after, np.zeros_like(outlook.wide)
    # What is wide already passes each test more easily, so that nothing moves to and fro.
    claims = rows.degrees * (1 + outlook.wide)
    (strong,) = (claims > tuning.wide_above / 16).nonzero()
    widest = none.copy()
    widest[strong[np.argsort(-claims[strong], kind="stable")[: tuning.most_wide]]] = True
    if not widest.any():
        return none

    nearly_all = (0.95 if outlook.wide.any() else 0.8) * rows.entities**2
    if rows.issued <= 1.25 * tuning.wide_above and rows.cells(none) >= nearly_all:
        return none  # such data is small, and stays so however many features it gains
    above = widest & (claims > tuning.wide_above)
    cells = rows.cells(above)
    large, much_less = (0.5, 0.7) if (outlook.wide & ~above).any() else (1, 0.5)
    if cells > large * _LARGE_CELLS and rows.cells(widest) < much_less * cells:
        return widest  # long before they are that wide, these make most of many pairs
    return none if cells >= nearly_all else above


def widen(
    outlooks: list[Outlook], budget_bytes: float, tuning: Tuning, growth: float = 1
) -> list[Array]:
    """The features that are wide, with those that must become so.

    A cut rewrites most rows, so it allows for a backlog that will multiply the ratings by `growth`.
    """
    wide = [each.wide | each.foreseen | by_size(each, tuning) for each in outlooks]
    if _fits(outlooks, wide, budget_bytes, _TOO_LARGE):
        return wide
    return _cut(outlooks, wide, budget_bytes / growth**2)


def narrow(outlooks: list[Outlook], budget_bytes: float, tuning: Tuning) -> list[Array]:
    """The features that are wide, less the next few that can go back into the rows."""
    wide = [each.wide.copy() for each in outlooks]
    for each, mask in zip(outlooks, wide, strict=True):
        rows = each.after
        (spare,) = (mask & ~each.foreseen & ~by_size(each, tuning)).nonzero()
        spare = spare[rows.degrees[spare].argsort(kind="stable")]
        count = max(1, int(rows.meetings[spare].cumsum().searchsorted(_MEETINGS_A_MOVE)))
        while len(some := spare[:count]):
            mask[some] = False
            if _fits(outlooks, wide, budget_bytes, _ROOMY):
                break
            mask[some], count = True, count // 2
        mask[spare[rows.degrees[spare] <= 1]] = False  # these make no pairs
    return wide


def is_short(
    outlooks: list[Outlook], wide: list[Array], budget_bytes: float, tuning: Tuning
) -> bool:
    """Whether some of these features are wide for want of memory."""
    needed = [by_size(each, tuning) for each in outlooks]
    more = any((mask & ~least).any() for mask, least in zip(wide, needed, strict=True))
    return more and not _fits(outlooks, needed, budget_bytes, _ROOMY)


def foresee(
    totals: Sequence[Array], settings: Settings, room_bytes: int | None, tuning: Tuning
) -> list[Array]:
    """For ratings with these totals, in this much memory: the wide users, and the wide items."""
    outlooks = [Outlook.of(kind, totals, settings.shards) for kind in settings.kinds]
    shared = totals_bytes(totals)
    budget_bytes = math.inf if room_bytes is None else room_bytes / settings.shards - shared
    wide = [by_size(each, tuning) for each in outlooks]
    if not _fits(outlooks, wide, budget_bytes, _CUT_TO):
        wide = _cut(outlooks, wide, budget_bytes)
    found = {kind.other: mask for kind, mask in zip(settings.kinds, wide, strict=True)}
    return [found.get(kind, np.zeros(len(totals[kind]), bool)) for kind in KINDS]


def _cut(outlooks: list[Outlook], wide: list[Array], budget_bytes: float) -> list[Array]:
    """Add as few of the widest features as will make the rows fit, or all that help."""

    def with_those_above(degree: float) -> list[Array]:
        pairs = zip(outlooks, wide, strict=True)
        return [mask | (each.after.degrees > degree) for each, mask in pairs]

    def too_large(degree: float) -> bool:
        return not _fits(outlooks, with_those_above(degree), budget_bytes, _CUT_TO)

    degrees = np.unique(np.concatenate([[0], *(each.after.degrees for each in outlooks)]))
    limits = [ALWAYS_NARROW, *degrees[degrees > ALWAYS_NARROW].tolist()]
    return with_those_above(limits[max(0, bisect_left(limits, True, key=too_large) - 1)])


def _fits(outlooks: list[Outlook], wide: list[Array], budget_bytes: float, share: float) -> bool:
    """The size that is likely must be within the share, and the worst within half as much again."""
    pairs = list(zip(outlooks, wide, strict=True))
    likely = sum(each.after.size_bytes(mask) for each, mask in pairs)
    worst = sum(each.most_bytes(mask) for each, mask in pairs)
    return max(likely, worst / 1.5) <= max(_TRIFLE_BYTES, share * budget_bytes)
