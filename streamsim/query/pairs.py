"""The similarity and statistics of given pairs."""

from collections.abc import Iterable, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from streamsim.errors import InputError, quote
from streamsim.events.columns import Array, RowError
from streamsim.events.ids import Id, Kind, check_ids
from streamsim.format.keys import shard_of
from streamsim.measures import statistics
from streamsim.measures.formulas import MEASURES, Context
from streamsim.measures.sums import NO_SUMS, Sums
from streamsim.query.scoring import Comparison, measure_pairs
from streamsim.query.view import View


class Similarity(NamedTuple):
    value: float | None
    overlap: int
    """How many ratings the two share."""
    reason: str | None
    """Why there is no value: unknown_id, no_overlap, too_few_shared or constant_ratings."""


class Stats(NamedTuple):
    """Figures over the shared ratings. Each is `None` if it is undefined."""

    n: int
    mean_a: float | None
    mean_b: float | None
    var_a: float | None
    var_b: float | None
    sd_a: float | None
    sd_b: float | None
    cov: float | None
    pearson: float | None
    p_value: float | None
    interval: tuple[float, float] | None
    """Pearson's 95% confidence interval."""
    reason: str | None
    """Why Pearson's correlation is undefined."""


UNKNOWN = Similarity(None, 0, "unknown_id")


def similarity(view: View, kind: Kind, a: bytes, b: bytes, asked: Comparison) -> Similarity:
    if asked.measure.reads_ratings(kind):
        return similarities(view, kind, [a, b], np.array([[0, 1]]), asked)[0]
    view.require(kind)
    reader, context = view.reader_of(a), view.context
    if not asked.measure.needs_totals:
        return _judge(reader.pair(kind, a, b), context, asked)
    sums, context = reader.pair_in_context(kind, a, b, context.step)
    return _judge(sums, context.raised_to(sums) if sums else context, asked)


def stats(view: View, kind: Kind, a: bytes, b: bytes, ddof: int) -> Stats:
    view.require(kind)
    return describe(view, view.reader_of(a).pair(kind, a, b), ddof)


def describe(view: View, sums: Sums | None, ddof: int) -> Stats:
    r, n, reason = _judge(sums, view.context, Comparison(MEASURES["pearson"], 1))
    moments = statistics.moments(sums or NO_SUMS, view.settings.decimals, ddof)
    if r is None:
        return Stats(n, *moments, None, None, None, reason)
    return Stats(n, *moments, r, statistics.p_value(r, n), statistics.interval(r, n), None)


def check_pairs(pairs: Iterable[Sequence[Id]]) -> tuple[list[bytes], Array]:
    """The names in some pairs, and each pair as two indexes among them."""
    listed: list[Any] = list(pairs) if isinstance(pairs, Iterable) else [pairs]
    if not {tuple, list}.issuperset(map(type, listed)) or set(map(len, listed)) != {2}:
        for pair in listed:
            if not isinstance(pair, tuple | list | np.ndarray) or len(pair) != 2:
                raise InputError(f"expected pairs of ids, such as [('a', 'b')], not {quote(pair)}")
    try:
        names, codes = check_ids(list(chain.from_iterable(listed)))
    except RowError as error:
        raise InputError(f"pair {error.row // 2} (counting from 0): {error.cause}") from None
    return names, codes.astype(int).reshape(-1, 2)


def similarities(
    view: View, kind: Kind, names: list[bytes], pairs: Array, asked: Comparison
) -> list[Similarity]:
    view.require(kind)
    # Every measure is symmetric, so each pair is read from the row that more pairs can share.
    uses = np.bincount(pairs.ravel())
    pairs = np.where((uses[pairs[:, 0]] >= uses[pairs[:, 1]])[:, None], pairs, pairs[:, ::-1])
    values, overlaps = np.full(len(pairs), np.nan), np.full(len(pairs), -1)
    shards = len(view.readers)
    owners = np.zeros(len(names), int)
    if shards > 1:
        owners[:] = [shard_of(name, shards) for name in names]
    for index in np.flatnonzero(np.bincount(owners[pairs[:, 0]])).tolist():
        reader = view.readers[index]
        found = reader.ordinals(kind, names)
        known = np.array(
            [-1 if ordinal is None else ordinal for ordinal in found] if None in found else found
        )
        ordinals = known.take(pairs)
        at = np.flatnonzero(
            (owners[pairs[:, 0]] == index) & (ordinals[:, 0] >= 0) & (ordinals[:, 1] >= 0)
        )
        table = reader.pairs(kind, ordinals[at, 0], ordinals[at, 1])
        overlaps[at], shared = table[0], table[0] > 0
        at, sums = at[shared], Sums(*table.compress(shared, axis=1))
        values[at] = measure_pairs(
            view, reader, kind, ordinals[at, 0], ordinals[at, 1], sums, asked.measure
        )

    # This is twice as quick as calling `Similarity` for each.
    fields = zip(values.tolist(), overlaps.tolist(), repeat(None))
    results = list(map(tuple.__new__, repeat(Similarity), fields))
    for pair in np.flatnonzero(np.isnan(values) | (overlaps < asked.min_overlap)).tolist():
        n = results[pair].overlap
        results[pair] = UNKNOWN if n < 0 else _undefined(n, asked)
    return results


def _judge(sums: Sums | None, context: Context, asked: Comparison) -> Similarity:
    if sums is None:
        return UNKNOWN
    if sums.n >= asked.min_overlap:
        value = asked.measure.formula(sums, context)
        if value == value:
            return Similarity(float(value), sums.n, None)
    return _undefined(sums.n, asked)


def _undefined(overlap: int, asked: Comparison) -> Similarity:
    if overlap < max(asked.min_overlap, asked.measure.least_overlap):
        return Similarity(None, overlap, "too_few_shared" if overlap else "no_overlap")
    return Similarity(None, overlap, "constant_ratings")
