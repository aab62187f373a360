"""`space.users` and `space.items`, which have the same methods."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from streamsim.errors import InputError
from streamsim.events.ids import Id, Kind, to_name
from streamsim.events.options import Ids, to_label, to_names, to_tags, whole
from streamsim.events.times import Duration, to_seconds
from streamsim.query import pairs as pair_queries
from streamsim.query import ratings
from streamsim.query.explain import Explanation, explain
from streamsim.query.holdings import Holdings, holdings
from streamsim.query.matrix import Matrix, matrix
from streamsim.query.neighbors import SHRINKAGE, Neighbor, neighbors, usual_metric
from streamsim.query.pairs import Similarity, Stats
from streamsim.query.popular import Popular, popular
from streamsim.query.ranking import Selection
from streamsim.query.related import Related, related
from streamsim.query.scoring import Comparison
from streamsim.query.search import Match, search
from streamsim.query.view import Viewer
from streamsim.query.watch import Watch
from streamsim.store import display
from streamsim.store.catalog import Catalog


class Side:
    def __init__(self, kind: Kind, catalog: Catalog, viewer: Viewer) -> None:
        self.kind = kind
        self._catalog = catalog
        self._viewer, self._run = viewer, viewer.run

    def similarity(self, a: Id, b: Id, metric: str = "pearson", min_overlap: int = 1) -> Similarity:
        """The plain measure of one pair. If it is undefined, `.reason` says why."""
        asked = Comparison.of(metric, min_overlap)
        return self._run(pair_queries.similarity, self.kind, to_name(a), to_name(b), asked)

    def similarities(
        self, pairs: Iterable[Sequence[Id]], metric: str = "pearson", min_overlap: int = 1
    ) -> list[Similarity]:
        """`similarity` for many pairs, in their order, at far less cost for each."""
        asked = Comparison.of(metric, min_overlap)
        names, indexes = pair_queries.check_pairs(pairs)
        return self._run(pair_queries.similarities, self.kind, names, indexes, asked)

    def watch(self, a: Id, b: Id, metric: str = "pearson", min_overlap: int = 1) -> Watch:
        """An iterator that gives `similarity` now, and then waits for each change in it."""
        asked = Comparison.of(metric, min_overlap)
        return Watch(self._viewer, self.kind, to_name(a), to_name(b), asked)

    def stats(self, a: Id, b: Id, ddof: int = 1) -> Stats:
        """Figures over the shared ratings: a sample's as in R, or with `ddof=0` a population's."""
        ddof = whole("ddof", ddof, 0, 1)
        return self._run(pair_queries.stats, self.kind, to_name(a), to_name(b), ddof)

    def ids(self) -> Iterator[str]:
        """All that have a rating, in order."""
        return iter(self._run(ratings.rated, self.kind))

    def ratings(self, id: Id) -> dict[str, float]:
        """The ratings that a user has given, or an item has received."""
        return self._run(ratings.ratings_of, self.kind, to_name(id))

    def export(self, id: Id) -> Holdings:
        """All that is held about one of them, as for a person who asks for their data."""
        return self._run(holdings, self.kind, to_name(id))

    def matrix(self, ids: Ids = None, metric: str = "pearson", min_overlap: int = 1) -> Matrix:
        """Every pair of some ids, by default of all, like `DataFrame.corr`."""
        return self._run(matrix, self.kind, to_names(ids), Comparison.of(metric, min_overlap))

    def explain(self, a: Id, b: Id) -> Explanation:
        """The shared ratings, and the working from them to Pearson's r. Print it for a table."""
        return self._run(explain, self.kind, to_name(a), to_name(b))

    def neighbors(
        self,
        id: Id,
        k: int = 10,
        offset: int = 0,
        metric: str | None = None,
        min_overlap: int = 1,
        shrinkage: float = SHRINKAGE,
        exclude: Ids = None,
        among: Ids = None,
        tags: Ids = None,
        without_tags: Ids = None,
    ) -> list[Neighbor]:
        """The most similar, by value × overlap / (overlap + shrinkage), with ties by id.

        The metric is Pearson, or `binary_cosine` if nearly all ratings are equal or they add up.
        """
        selection = Selection.of(k, offset, exclude, among, tags, without_tags)
        metric = self._run(usual_metric) if metric is None else metric
        asked = Comparison.of(metric, min_overlap, shrinkage)
        return self._run(neighbors, self.kind, to_name(id), metric, asked, selection)

    def related(
        self,
        id: Id,
        k: int = 10,
        offset: int = 0,
        exclude: Ids = None,
        among: Ids = None,
        tags: Ids = None,
        without_tags: Ids = None,
    ) -> list[Related]:
        """What people who liked this also liked: the list for a product page."""
        selection = Selection.of(k, offset, exclude, among, tags, without_tags)
        return self._run(related, self.kind, to_name(id), selection)

    def popular(
        self,
        k: int = 10,
        since: Duration | None = None,
        tags: Ids = None,
        without_tags: Ids = None,
        offset: int = 0,
        exclude: Ids = None,
        among: Ids = None,
    ) -> list[Popular]:
        """The most rated: ever, or `since` a duration before the newest rating, such as "7d"."""
        selection = Selection.of(k, offset, exclude, among, tags, without_tags)
        since_ms = None if since is None else round(1000 * to_seconds("since", since))
        return self._run(popular, self.kind, since_ms, selection)

    def search(self, text: str, k: int = 10) -> list[Match]:
        """Find by words of an id or a label, in any order. The most rated come first."""
        return self._run(search, self.kind, str(text), whole("k", k))

    def hide(self, id: Id) -> None:
        """Keep an id out of all rankings, at once, without losing its ratings."""
        display.set_hidden(self._catalog, self.kind, [to_name(id)], True)

    def unhide(self, id: Id) -> None:
        display.set_hidden(self._catalog, self.kind, [to_name(id)], False)

    def hidden(self) -> list[str]:
        return sorted(map(bytes.decode, display.hidden(self._catalog, self.kind)))

    def label(self, mapping: Mapping[Any, object]) -> None:
        """Set the display names that rankings carry. `None` removes one."""
        if not hasattr(mapping, "items"):
            raise InputError("label takes a mapping of ids to names, as in {'42': 'Dune'}")
        labels = {to_name(id): to_label(label) for id, label in mapping.items()}
        display.set_labels(self._catalog, self.kind, labels)

    def labels(self, ids: Ids) -> dict[str, str]:
        """The display names of those of these ids that have one."""
        names = to_names(ids) or []
        found = zip(names, display.labels(self._catalog, self.kind, names), strict=True)
        return {name.decode(): label for name, label in found if label}

    def tag(self, mapping: Mapping[Any, Ids]) -> None:
        """Replace the tags of some ids, which rankings can be filtered by."""
        if not hasattr(mapping, "items"):
            raise InputError("tag takes a mapping of ids to tags, as in {'42': ['Drama']}")
        tags = {to_name(id): to_tags(own) for id, own in mapping.items()}
        display.set_tags(self._catalog, self.kind, tags)

    def tags(self, ids: Ids) -> dict[str, list[str]]:
        """The tags of those of these ids that have any."""
        names = to_names(ids) or []
        found = zip(names, display.tags(self._catalog, self.kind, names), strict=True)
        return {name.decode(): list(map(bytes.decode, tags)) for name, tags in found if tags}
