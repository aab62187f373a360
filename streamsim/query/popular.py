"""The most rated: ever, over a recent period, or lately."""

import time
from typing import NamedTuple

import numpy as np

from streamsim.events.columns import Array
from streamsim.events.ids import Kind
from streamsim.events.times import now_ms
from streamsim.query.ranking import Filter, Selection, if_positive
from streamsim.query.source import Source, fading
from streamsim.query.view import View

_LATELY_CANDIDATES = 2000
_IDS_A_READ = 200
# A result from this many ratings or more is reused, for so many times as long as it took.
_MANY_TO_COUNT, _MANY_TO_FILL, _REUSE_FACTOR = 500_000, 20_000, 20


class Popular(NamedTuple):
    id: str
    ratings: int
    label: str | None


def popular(view: View, kind: Kind, since_ms: int | None, selection: Selection) -> list[Popular]:
    source = Source(view, view.readers[0])
    shown = Filter(view, source.reader, kind, selection)
    if since_ms is None:
        ordinals, counts = _ever(source, shown, selection.end)
    else:
        ordinals, counts = view.kept.get((kind, since_ms), lambda: _since(source, kind, since_ms))
    chosen, names = shown.best(ordinals, if_positive(counts), selection.end)
    chosen, names = chosen[selection.offset :], names[selection.offset :]
    found = map(bytes.decode, names), counts.take(chosen).tolist(), view.labels(kind, names)
    return list(map(Popular, *found))


def filling(source: Source, shown: Filter, count: int) -> list[bytes]:
    """So many more for a list: those that are popular lately, and then the most rated."""
    names: list[bytes] = []
    if shown.kind is Kind.ITEM:
        ordinals, weights = source.view.kept.get(source.reader, lambda: _lately(source))
        chosen, names = shown.best(ordinals, weights, count)
        shown.bar(ordinals.take(chosen))
    if len(names) < count:
        ordinals, counts = _ever(source, shown, count - len(names))
        names += shown.best(ordinals, if_positive(counts), count - len(names))[1]
    return names


def _ever(source: Source, shown: Filter, count: int) -> tuple[Array, Array]:
    """Enough ordinals for so many to be shown, and their numbers of ratings."""
    ordinals = shown.candidates()
    if ordinals is None and shown.kind is Kind.ITEM:
        ordinals = _most_rated_items(source, count + shown.count_barred())
    if ordinals is not None:
        return ordinals, source.counts(shown.kind, ordinals)
    return _all(source, shown.kind)


def _all(source: Source, kind: Kind) -> tuple[Array, Array]:
    counts = source.reader.ask(source.reader.reads.all_totals(kind))["count"].astype(int)
    (rated,) = counts.nonzero()
    return rated, counts.take(rated)


def _most_rated_items(source: Source, count: int) -> Array:
    reader = source.reader
    return reader.known_ordinals(Kind.ITEM, reader.ask(reader.reads.most_popular(max(1, count))))


def _since(source: Source, kind: Kind, since_ms: int) -> tuple[tuple[Array, Array], float]:
    started, (ordinals, counts) = time.monotonic(), _all(source, kind)
    owners, ms = _times(source, kind, ordinals, counts)
    newest_ms = min(int(ms.max()), now_ms()) if len(ms) else 0
    recent = np.bincount(owners[ms > newest_ms - since_ms], minlength=len(ordinals))
    return (ordinals, recent), _reuse_seconds(started) if len(ms) >= _MANY_TO_COUNT else 0.0


def _lately(source: Source) -> tuple[tuple[Array, Array], float]:
    """Among the most rated items, where a rating counts for less the older it is."""
    started, ordinals = time.monotonic(), _most_rated_items(source, _LATELY_CANDIDATES)
    owners, ms = _times(source, Kind.ITEM, ordinals, source.counts(Kind.ITEM, ordinals))
    weights = np.bincount(owners, fading(np.minimum(ms, now_ms())), len(ordinals)).round(1)
    seconds = _reuse_seconds(started) if len(ms) >= _MANY_TO_FILL else 0.0
    return (ordinals, if_positive(weights)), seconds


def _times(source: Source, kind: Kind, ordinals: Array, counts: Array) -> tuple[Array, Array]:
    """Of all their ratings: the place in `ordinals` of its owner, and its time."""
    sizes, times = [np.empty(0, int)], [np.empty(0, int)]
    for at in range(0, len(ordinals), _IDS_A_READ):
        lists = source.lists(kind, ordinals[at : at + _IDS_A_READ], counts[at : at + _IDS_A_READ])
        sizes.append(lists.sizes)
        times.append(lists.ms)
    return np.arange(len(ordinals), dtype=np.int32).repeat(np.concatenate(sizes)), np.hstack(times)


def _reuse_seconds(started: float) -> float:
    return _REUSE_FACTOR * (time.monotonic() - started)
