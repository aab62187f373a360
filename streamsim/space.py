"""The facade that users hold. It checks arguments, and delegates."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self, Unpack

from streamsim.errors import InputError
from streamsim.events import table
from streamsim.events.ids import Id, Kind, to_name
from streamsim.events.times import Timestamp
from streamsim.measures.formulas import measure_named
from streamsim.options import Ids, choice, kind_named, number, whole
from streamsim.producer import Producer
from streamsim.query.info import info
from streamsim.query.predict import METHODS, NEIGHBORS, SHRINKAGE, Prediction, predict
from streamsim.query.ranking import Selection
from streamsim.query.ratings import rating
from streamsim.query.recommend import Recommendation, recommend
from streamsim.query.view import Viewer
from streamsim.settings import Requested, Settings
from streamsim.side import Side
from streamsim.store.catalog import Catalog
from streamsim.store.servers import Url, open_server
from streamsim.waiting import Waiter


def connect(url: Url = None, space: str = "default", **settings: Unpack[Requested]) -> "Space":
    """Open a space.

    `url` is a Redis URL, a folder for a private server's data, or "memory://". `None` means
    `STREAMSIM_URL`, or else a per-user folder. The settings (`compare`, `decimals`, `scale`,
    `shards`) are fixed by the first write; one that is left out takes its stored value.
    """
    catalog = Catalog(open_server(url), space, settings)
    catalog.read()
    return Space(catalog)


class Space:
    """One named set of ratings. Safe to share between threads, and across forks."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._producer = Producer(catalog)
        self._viewer = Viewer(catalog)
        self._waiter = Waiter(catalog)
        self.name = catalog.name
        self.users = Side(Kind.USER, catalog, self._viewer)
        self.items = Side(Kind.ITEM, catalog, self._viewer)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Space {self.name!r} at {self._catalog.server.where}>"

    def close(self) -> None:
        """Close idle connections. A private server keeps running."""
        self._catalog.server.close()

    @property
    def settings(self) -> Settings:
        """The stored settings, or else those that the first write will fix."""
        return self._catalog.settings()

    def create(self) -> Settings:
        """Fix the settings now. Harmless if the space exists with the same ones."""
        return self._producer.admit().settings

    def rate(self, user: Id, item: Id, rating: float | str, timestamp: Timestamp = None) -> str:
        """Log a rating, which replaces any earlier one. Returns its position in the log."""
        return self._producer.rate(user, item, rating, timestamp)

    def rate_many(self, rows: Iterable[Sequence[Any]]) -> str:
        """Log `(user, item, rating[, timestamp])` rows. Returns the position of the last.

        If any row is invalid, none is logged.
        """
        return self._producer.rate_tables(lambda precision: table.from_tuples(rows, precision))

    def unrate(self, user: Id, item: Id, timestamp: Timestamp = None) -> str:
        """Log the removal of a rating. Returns its position in the log."""
        return self._producer.unrate(user, item, timestamp)

    def wait(
        self, position: str | None = None, timeout: float | None = None, apply: bool = True
    ) -> None:
        """Wait until a position is visible: by default, the last one logged so far.

        If no worker is alive, this applies the events itself, unless `apply` is false.
        """
        self._waiter.wait(position, None if timeout is None else number("timeout", timeout), apply)

    def rating(self, user: Id, item: Id) -> float | None:
        return self._viewer.run(rating, to_name(user), to_name(item))

    def predict(
        self,
        user: Id,
        item: Id,
        by: str | None = None,
        method: str = "baseline",
        k: int = NEIGHBORS,
        shrinkage: float = SHRINKAGE,
    ) -> Prediction:
        """The rating that a user would give, from the k nearest neighbours that have it.

        `by` is "users" or "items". Left out, it is what the space keeps, or the mean of both.
        """
        options = (
            choice("method", method, METHODS),
            whole("k", k, 1),
            number("shrinkage", shrinkage),
        )
        names = to_name(user), to_name(item)
        return self._viewer.run(predict, names, kind_named("by", by), *options)

    def recommend(
        self,
        user: Id | None = None,
        k: int = 10,
        ratings: Mapping[Any, Any] | None = None,
        offset: int = 0,
        by: str | None = None,
        metric: str | None = None,
        exclude: Ids = None,
        among: Ids = None,
    ) -> list[Recommendation]:
        """Items that a user has not rated, best first, filled up with popular ones.

        `ratings={item: rating}` serves a visitor instead, and stores nothing.
        """
        if user is not None and ratings is not None:
            raise InputError("recommend takes a user or a visitor's ratings, not both")
        return self._viewer.run(
            recommend,
            None if user is None else to_name(user),
            {} if ratings is None else ratings,
            Selection.of(k, offset, exclude, among),
            kind_named("by", by),
            None if metric is None else measure_named(metric),
        )

    def info(self) -> dict[str, Any]:
        """The space's settings, sizes, backlog and health."""
        return self._viewer.run(info)
