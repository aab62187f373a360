"""`space.users` and `space.items`, which have the same methods."""

from collections.abc import Iterable, Sequence

from streamsim.events.ids import Id, Kind, to_name
from streamsim.measures.formulas import measure_named
from streamsim.options import whole
from streamsim.query import pairs as pair_queries
from streamsim.query import ratings
from streamsim.query.pairs import Similarity, Stats
from streamsim.query.view import Viewer


class Side:
    def __init__(self, kind: Kind, viewer: Viewer) -> None:
        self.kind = kind
        self._run = viewer.run

    def similarity(self, a: Id, b: Id, metric: str = "pearson", min_overlap: int = 1) -> Similarity:
        """The plain measure of one pair. If it is undefined, `.reason` says why."""
        options = measure_named(metric), _overlap(min_overlap)
        return self._run(pair_queries.similarity, self.kind, to_name(a), to_name(b), *options)

    def similarities(
        self, pairs: Iterable[Sequence[Id]], metric: str = "pearson", min_overlap: int = 1
    ) -> list[Similarity]:
        """`similarity` for many pairs, in their order, at far less cost for each."""
        options = measure_named(metric), _overlap(min_overlap)
        checked = pair_queries.check_pairs(pairs)
        return self._run(pair_queries.similarities, self.kind, *checked, *options)

    def stats(self, a: Id, b: Id, ddof: int = 1) -> Stats:
        """Figures over the shared ratings: a sample's as in R, or with `ddof=0` a population's."""
        ddof = whole("ddof", ddof, 0, 1)
        return self._run(pair_queries.stats, self.kind, to_name(a), to_name(b), ddof)

    def ratings(self, id: Id) -> dict[str, float]:
        """The ratings that a user has given, or an item has received."""
        return self._run(ratings.ratings_of, self.kind, to_name(id))


def _overlap(min_overlap: int) -> int:
    return whole("min_overlap", min_overlap) or 1
