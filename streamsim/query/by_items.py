"""Recommending what is related to one's own items."""

import numpy as np

from streamsim.events.columns import Array
from streamsim.events.ids import Kind
from streamsim.measures.formulas import Measure
from streamsim.query.profile import Profile
from streamsim.query.reader import Reader
from streamsim.query.related import relatedness
from streamsim.query.scoring import measure_pairs, shrunk
from streamsim.query.source import Source

# `docs/recommending.md` says how these were chosen.
SEEDS = 30
_CELLS = 10_000  # the most that are read beside the neighbours' lists
_VOTES_A_SEED = 100
_SHRINKAGE = 5


def affordable_seeds(source: Source, profile: Profile) -> int:
    """How many of the first seeds' rows are quick to read, by a guess at their lengths."""
    users, items = source.rated
    cells = np.minimum(profile.counts[:SEEDS] * 4 * source.ratings / max(1, users), items)
    return int(cells.cumsum().searchsorted(_CELLS, "right"))


def ballots(source: Source, seeds: Array, measure: Measure | None) -> list[tuple[Array, Array]]:
    """For each seed: the items that it votes for, and its votes."""
    view, names = source.view, source.reader.names(Kind.ITEM, seeds.tolist())
    missing = [name for name in names if name not in source.related]
    for reader in set(map(view.reader_of, missing)):
        here = [name for name in missing if view.reader_of(name) is reader]
        numbered = zip(here, reader.ordinals(Kind.ITEM, here), strict=True)
        known = {name: ordinal for name, ordinal in numbered if ordinal is not None}
        rows = _scored(source, reader, list(known.values()), measure) if known else []
        for name, (partners, scores) in zip(known, rows, strict=True):
            source.related[name] = _ballot(source, reader, partners, scores)
    return [source.related.get(name, (np.empty(0, int), np.empty(0))) for name in names]


def _scored(
    source: Source, reader: Reader, seeds: list[int], measure: Measure | None
) -> list[tuple[Array, Array]]:
    if measure is None:
        return relatedness(source, reader, Kind.ITEM, seeds)
    source.view.require(Kind.ITEM)
    found = []
    for seed, (partners, sums) in zip(seeds, reader.rows(Kind.ITEM, seeds), strict=True):
        own = np.array([seed])
        values = measure_pairs(source.view, reader, Kind.ITEM, own, partners, sums, measure)
        found.append((partners, shrunk(values, sums.n, _SHRINKAGE)))
    return found


def _ballot(source: Source, reader: Reader, partners: Array, scores: Array) -> tuple[Array, Array]:
    """Squared, so that a few close items outweigh many distant ones. Each seed has a like say."""
    (positive,) = (scores > 0).nonzero()
    partners, votes = partners.take(positive), scores.take(positive) ** 2
    if reader is not source.reader:  # each shard has its own ordinals
        found = source.reader.ordinals(Kind.ITEM, reader.names(Kind.ITEM, partners.tolist()))
        known = np.array([each is not None for each in found], bool)
        partners, votes = np.array([each or 0 for each in found], int)[known], votes[known]
    leading = np.partition(votes, max(0, len(votes) - _VOTES_A_SEED)) if len(votes) else votes
    return partners, votes / np.sqrt(leading[-_VOTES_A_SEED:].sum() or 1)
