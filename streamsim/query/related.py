"""What people who liked an item also liked."""

from typing import NamedTuple

import numpy as np

from streamsim.events.columns import Array
from streamsim.events.ids import Kind
from streamsim.events.times import plain_ms
from streamsim.format import ratings
from streamsim.format.pages import Row
from streamsim.query.popular import filling
from streamsim.query.ranking import Filter, Selection, best, if_positive
from streamsim.query.reader import Reader
from streamsim.query.source import Source
from streamsim.query.view import View

# `docs/recommending.md` says how these were chosen.
_PARTNER_POWER = 0.6
_CHANCE = 0.9  # below 1, so that what everyone has still has related ones
_SHRINKAGE = 5
_MOST_RATERS = 500


class Related(NamedTuple):
    id: str
    score: float
    """From 0 to 1. It is 0 for one that only fills the list up."""
    label: str | None


def related(view: View, kind: Kind, name: bytes, selection: Selection) -> list[Related]:
    view.require(view.settings.kinds[0])
    source = Source(view, view.reader_of(name))
    if (ordinal := source.reader.ordinal(kind, name)) is None:
        return []
    ((partners, scores),) = relatedness(source, source.reader, kind, [ordinal])
    shown = Filter(view, source.reader, kind, selection)
    chosen, names = shown.best(partners, if_positive(scores), selection.end)
    figures = scores.take(chosen).tolist()
    if selection.tags and len(names) < selection.end:
        shown.bar(np.append(partners.take(chosen), ordinal))
        names += filling(source, shown, selection.end - len(names))
    figures += [0.0] * (len(names) - len(figures))
    names, figures = names[selection.offset :], figures[selection.offset :]
    return list(map(Related, map(bytes.decode, names), figures, view.labels(kind, names)))


def relatedness(
    source: Source, reader: Reader, kind: Kind, ordinals: list[int]
) -> list[tuple[Array, Array]]:
    """For each of some ordinals of one shard: its partners, and their scores."""
    if stored := kind in source.view.settings.kinds:
        rows = list(reader.rows(kind, ordinals))
    else:
        rows = [_from_lists(reader, kind, ordinal) for ordinal in ordinals]
    everyone = np.concatenate([ordinals, *(row.partners for row in rows)])
    counts = reader.totals(kind, everyone)["count"].clip(1).astype(float)
    found, at = [], len(ordinals)
    for own, (partners, sums) in zip(counts, rows, strict=False):
        theirs, at = counts[at : at + len(partners)], at + len(partners)
        raters = own if stored else min(own, _MOST_RATERS)
        excess = sums.n - theirs * (_CHANCE * raters / max(1, source.rated[kind.other]))
        # The square root of the mean liking, times n / (n + shrinkage).
        worth = np.sqrt((source.liking.shared(sums) * sums.n).clip(0)) / (sums.n + _SHRINKAGE)
        sizes = raters ** (1 - _PARTNER_POWER) * theirs**_PARTNER_POWER
        found.append((partners, (excess * worth / sizes).clip(0, 1)))
    return found


def _from_lists(reader: Reader, kind: Kind, ordinal: int) -> Row:
    """The row that would be stored if this kind were compared, over its latest raters."""
    own = ratings.current(reader.lists(kind, [ordinal])[0])
    raters, times = own["other"].astype(int), plain_ms(own["ms"]).astype(float)
    latest, _ = best(reader, kind.other, raters, times, _MOST_RATERS)
    row = reader.visitors_row(kind, raters.take(latest), own["steps"][latest])
    return row.take(row.partners != ordinal)
