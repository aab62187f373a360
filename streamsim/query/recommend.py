"""Items for a user, a visitor's cart, or both: those with a score, and then popular ones."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from streamsim.events.columns import Array, indexes_in
from streamsim.events.ids import Id, Kind
from streamsim.measures.formulas import Measure
from streamsim.query import by_items
from streamsim.query.by_users import Votes, by_users
from streamsim.query.popular import filling
from streamsim.query.profile import Profile, profile_of
from streamsim.query.ranking import Filter, Selection, if_positive
from streamsim.query.source import Preloaded, Source, distinct
from streamsim.query.view import View

_ITEMS_SHARE = 0.6  # `docs/recommending.md` says how this was chosen
_TOP = 10
_REASONS = 3


class Recommendation(NamedTuple):
    id: str
    score: float
    """It orders one list, and is 0 for an item that is only popular."""
    because: list[str]
    """Up to three of the user's own liked items that led to it."""
    source: str
    """similar_users, similar_items, own or popular."""
    label: str | None


class Wanted(NamedTuple):
    """Whom the caller wants items for, and how."""

    user: bytes | None
    cart: Mapping[Id, float]
    by: Kind | None = None
    measure: Measure | None = None
    include_rated: bool = False


class _Part(NamedTuple):
    """The scores from one method."""

    source: str
    items: Array
    scores: Array


class _Scoring:
    """All that speaks for items, for one profile."""

    def __init__(self, source: Source, profile: Profile, wanted: Wanted) -> None:
        self._profile, self._parts = profile, list[_Part]()
        self._votes: Votes | None = None
        self._ballots: list[tuple[Array, Array]] = []
        if wanted.by is not Kind.ITEM:
            self._votes = by_users(source, profile, wanted.measure)
            self._add("similar_users", self._votes.items, self._votes.scores, 1.0)
        if wanted.by is Kind.ITEM:
            self._add_by_items(source, by_items.SEEDS, wanted.measure, 1.0)
        elif not wanted.by and not wanted.measure and Kind.ITEM in source.view.settings.kinds:
            # The fewer of one's items are heard, the less they count.
            count, sizes = by_items.affordable_seeds(source, profile), abs(profile.weights)
            if heard := sizes[:count].sum():
                self._add_by_items(source, count, None, _ITEMS_SHARE * (heard / sizes.sum()) ** 0.5)
        if wanted.include_rated:
            own = profile.weights / (abs(profile.weights).max() or 1)
            self._parts.append(_Part("own", profile.items, own))

    def totals(self) -> tuple[Array, Array]:
        items, item = distinct(np.concatenate([part.items for part in self._parts]))
        scores = np.bincount(item, np.concatenate([part.scores for part in self._parts]))
        # Rounded, because the last bits of a sum depend on the order of arrival.
        scores = scores.astype(float).round(6)
        return items, if_positive(scores)

    def sources(self, picks: Array) -> list[str]:
        shares = [np.append(p.scores, 0)[indexes_in(picks, p.items)] for p in self._parts]
        return [self._parts[at].source for at in np.argmax(shares, axis=0).tolist()]

    def reasons(self, shown: Filter, picks: Array) -> list[list[bytes]]:
        """For each pick, the best few of the liked seeds."""
        profile, seeds = self._profile, self._profile.seeds
        own = profile.items[seeds]
        table = np.zeros((len(picks), len(own)))
        for at, (items, votes) in enumerate(self._ballots):
            table[:, at] = np.append(votes, 0)[indexes_in(picks, items)]
        if self._votes:
            evidence = self._votes.evidence(picks, own, profile.counts[seeds])
            table = np.where(evidence.any(axis=1, keepdims=True), evidence, table)
        fit = profile.liked[seeds] & (indexes_in(own, shown.hidden) < 0) & (own != picks[:, None])
        table = (table * fit * np.sqrt(profile.weights[seeds].clip(0))).astype(np.float32)
        best = np.argsort(-table, axis=1, kind="stable")[:, :_REASONS]
        names = shown.reader.names(Kind.ITEM, own.tolist())
        found = [
            [names[at] for at in row if table[i, at] > 0] for i, row in enumerate(best.tolist())
        ]
        shown.check_shown([name for each in found for name in each])
        return found

    def _add_by_items(
        self, source: Source, count: int, measure: Measure | None, share: float
    ) -> None:
        self._ballots = by_items.ballots(source, self._profile.items[:count], measure)
        weighted = zip(self._profile.weights, self._ballots, strict=False)
        votes = np.concatenate([weight * votes for weight, (_, votes) in weighted])
        items, item = distinct(np.concatenate([items for items, _ in self._ballots]))
        self._add("similar_items", items, np.bincount(item, votes).astype(float), share)

    def _add(self, source: str, items: Array, scores: Array, share: float) -> None:
        """On a scale where the best few that are new have a mean of `share`."""
        new = scores[(indexes_in(items, self._profile.items) < 0) & (scores > 0)]
        best = np.partition(new, -_TOP)[-_TOP:] if len(new) > _TOP else new
        self._parts.append(_Part(source, items, scores * (share / best.mean() if len(best) else 0)))


class _Ranked(NamedTuple):
    names: list[bytes]
    scores: list[float]
    picks: Array
    """The ordinals of those that are not just popular."""
    scoring: _Scoring | None
    shown: Filter


def recommend(view: View, wanted: Wanted, selection: Selection) -> list[Recommendation]:
    view.require(view.settings.kinds[0])
    source = Source(view, view.reader_of(wanted.user or b""))
    names, scores, picks, scoring, shown = _rank(source, wanted, selection)
    popular = len(names) - len(picks)
    because = (scoring.reasons(shown, picks) if scoring else []) + [[]] * popular
    sources = (scoring.sources(picks) if scoring else []) + ["popular"] * popular
    reasons = (list(map(bytes.decode, each)) for each in because)
    labels = view.labels(Kind.ITEM, names)
    found = list(map(Recommendation, map(bytes.decode, names), scores, reasons, sources, labels))
    return found[selection.offset :]


class Everyone:
    """The same items and scores for many users, from one reading of the lists."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._source: Preloaded | None = None

    def recommend(self, view: View, user: bytes) -> list[tuple[str, float]]:
        view.require(view.settings.kinds[0])
        if self._source is None or self._source.view is not view:
            self._source = Preloaded(view, view.readers[0])
        names, scores, *_ = _rank(self._source, Wanted(user, {}), self._selection)
        return list(zip(map(bytes.decode, names), scores, strict=True))


def _rank(source: Source, wanted: Wanted, selection: Selection) -> _Ranked:
    user = source.reader.ordinal(Kind.USER, wanted.user) if wanted.user else None
    profile = profile_of(source, user, wanted.cart)
    shown = Filter(source.view, source.reader, Kind.ITEM, selection)
    shown.bar(profile.items[profile.in_cart] if wanted.include_rated else profile.items)
    ranked = _Ranked([], [], np.empty(0, int), None, shown)
    if profile.weights.any():
        scoring = _Scoring(source, profile, wanted)
        items, scores = scoring.totals()
        chosen, names = shown.best(items, scores, selection.end)
        ranked = _Ranked(names, scores.take(chosen).tolist(), items.take(chosen), scoring, shown)
    if missing := selection.end - len(ranked.names):
        shown.bar(ranked.picks)
        ranked.names.extend(more := filling(source, shown, missing))
        ranked.scores.extend([0.0] * len(more))
    return ranked
