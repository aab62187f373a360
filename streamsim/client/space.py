"""The facade that users hold. It checks arguments, and delegates."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

from streamsim.client.producer import MAX_BACKLOG, Producer
from streamsim.client.side import Side
from streamsim.client.waiting import Waiter
from streamsim.errors import InputError
from streamsim.events import table
from streamsim.events.fitting import fitted
from streamsim.events.ids import Id, Kind, to_name
from streamsim.events.options import Ids, choice, kind_named, number, to_key, whole
from streamsim.events.settings import Requested, Settings
from streamsim.events.times import Timestamp
from streamsim.files.hints import Hints, TableHints
from streamsim.format.rejections import Rejection
from streamsim.measures.formulas import measure_named
from streamsim.query.info import info
from streamsim.query.predict import METHODS, NEIGHBORS, SHRINKAGE, Predicting, Prediction, predict
from streamsim.query.ranking import Selection
from streamsim.query.ratings import rating
from streamsim.query.recommend import Everyone, Recommendation, Wanted, recommend
from streamsim.query.view import Viewer
from streamsim.store import health, rejections, scrubbing
from streamsim.store.catalog import Catalog
from streamsim.store.directory import Directory
from streamsim.store.dropping import drop
from streamsim.store.log import Log
from streamsim.store.servers import open_server
from streamsim.store.urls import Url

if TYPE_CHECKING:
    from streamsim.client.loading import Loader
    from streamsim.operations.verify import Verification

_POLL_SECONDS = 0.1
_SIGNS_OF_A_TABLE = ("columns", "__arrow_c_stream__", "tocoo")


def connect(
    url: Url = None,
    space: str = "default",
    *,
    max_backlog: int = MAX_BACKLOG,
    **settings: Unpack[Requested],
) -> "Space":
    """Open a space.

    `url` is a Redis URL, a folder for a private server's data, or "memory://". `None` means
    `STREAMSIM_URL`, or else a per-user folder. The settings (`compare`, `decimals`, `scale`,
    `shards`, `window`, `repeats`) are fixed by the first write; one that is left out takes its
    stored value. Writes are refused for now while `max_backlog` events wait to be applied.
    """
    catalog = Catalog(open_server(url), space, settings)
    health.await_ready(catalog.link)
    return Space(catalog, whole("max_backlog", max_backlog, 1))


def spaces(url: Url = None) -> list[str]:
    """The names of the spaces on a server, in order."""
    with closing(open_server(url)) as server:
        return Directory(server).existing()


def _ignore(_: int) -> None:
    pass


class Space:
    """One named set of ratings. Safe to share between threads, and across forks."""

    def __init__(self, catalog: Catalog, max_backlog: int = MAX_BACKLOG) -> None:
        if (definition := catalog.read()) and not catalog.note("upgraded"):
            from streamsim.operations.upgrade import upgrade

            upgrade(catalog, definition)
        self._viewer = Viewer(catalog)
        self.name = catalog.name
        self.users = Side(Kind.USER, catalog, self._viewer)
        self.items = Side(Kind.ITEM, catalog, self._viewer)
        self._catalog = catalog
        self._producer = Producer(catalog, max_backlog)
        self._waiter = Waiter(catalog)
        self._directory = Directory(catalog.server)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Space {self.name!r} at {self.where}>"

    def close(self) -> None:
        """Close idle connections. A private server keeps running."""
        self._catalog.server.close()

    @property
    def settings(self) -> Settings:
        """The stored settings, or else those that the first write will fix."""
        return self._catalog.settings()

    @property
    def where(self) -> str:
        """The server's address or folder, with no password."""
        return self._catalog.server.where

    def exists(self) -> bool:
        return self._catalog.read() is not None

    def check(self) -> None:
        """Raise unless Redis answers on every shard, and has them all."""
        if definition := self._catalog.read():
            self._catalog.require_whole(definition)

    def beside(self, name: str, **settings: Unpack[Requested]) -> "Space":
        """Another space on the same server, which shares these connections."""
        return Space(Catalog(self._catalog.server, name, settings))

    def spaces(self) -> list[str]:
        """The names of all on this server. One that plain XADD has just begun may be missing."""
        return self._directory.existing()

    def expect_worker(self) -> None:
        """Have `info` say that a worker is starting, until its process can say so itself."""
        self._catalog.expect_worker()

    def create(self) -> Settings:
        """Fix the settings now. Harmless if the space exists with the same ones."""
        return self._producer.admit().settings

    def rate(
        self,
        user: Id,
        item: Id,
        rating: float | str,
        timestamp: Timestamp = None,
        *,
        key: Id | None = None,
    ) -> str:
        """Log a rating, which replaces any earlier one or adds to it. Returns its position.

        A second write with the same `key`, within 24 hours, changes nothing.
        """
        return self._producer.rate(user, item, rating, timestamp, to_key(key))

    def rate_many(
        self,
        rows: Iterable[Sequence[Any]] | Any,
        *,
        key: Id | None = None,
        **hints: Unpack[TableHints],
    ) -> str:
        """Log `(user, item, rating[, timestamp])` rows, a table, or a SciPy sparse matrix.

        A pandas, Polars or Arrow table is read as `streamsim load` reads a file, and `hints` are
        that command's options. If any row is invalid, none is logged. Returns the last position.
        """
        text, is_table = to_key(key), any(hasattr(rows, name) for name in _SIGNS_OF_A_TABLE)
        for name in hints.keys() - (TableHints.__annotations__ if is_table else ()):
            raise InputError(f"rate_many takes no {name}= for {type(rows).__name__} rows")
        if is_table:
            from streamsim.files.reading import read_table

            ratings = read_table(rows, self.loader().target(), Hints(**hints))
            return self._producer.rate_tables(ratings.tables(), ratings.precision.decimals, text)
        precision, choose = self._producer.precision()
        if choose:
            rows = list(table.each_row(rows))
            precision = fitted(precision, table.distinct_ratings(rows))
        tables = table.from_tuples(rows, precision)
        return self._producer.rate_tables(tables, precision.decimals, text)

    def unrate(
        self, user: Id, item: Id, timestamp: Timestamp = None, *, key: Id | None = None
    ) -> str:
        """Log the removal of a rating. Returns its position in the log."""
        return self._producer.unrate(user, item, timestamp, to_key(key))

    def expire(self, before: Timestamp) -> str:
        """Remove all that is older than a time in the past, and ignore older events from now on."""
        return self._producer.expire(before)

    def erase_user(self, id: Id) -> str:
        """Forget a user entirely. Logged like any event; older ones that follow are dropped."""
        return self._producer.erase(Kind.USER, id)

    def erase_item(self, id: Id) -> str:
        """The same for an item."""
        return self._producer.erase(Kind.ITEM, id)

    def wait(
        self, position: str | None = None, timeout: float | None = None, apply: bool = True
    ) -> None:
        """Wait until a position is visible: by default, the last one logged so far.

        If no worker is alive, this applies the events itself, unless `apply` is false.
        """
        self._waiter.wait(position, None if timeout is None else number("timeout", timeout), apply)

    def last_position(self) -> str:
        return Log(self._catalog).extent().last

    def wait_until_scrubbed(self) -> None:
        """Until the private server's files no longer have the ids that were erased."""
        while self._catalog.server.private and not scrubbing.scrub(self._catalog):
            time.sleep(_POLL_SECONDS)
            self.wait()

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
        asked = Predicting(
            kind_named("by", by),
            choice("method", method, METHODS),
            whole("k", k, 1),
            number("shrinkage", shrinkage),
        )
        return self._viewer.run(predict, (to_name(user), to_name(item)), asked)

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
        tags: Ids = None,
        without_tags: Ids = None,
        include_rated: bool = False,
    ) -> list[Recommendation]:
        """Items that a user has not rated, best first, filled up with popular ones.

        `ratings={item: rating}` is a cart, of that user or of a visitor, and is not stored.
        `include_rated` lets the user's own items come again, as for repurchases.
        """
        measure = None if metric is None else measure_named(metric)
        if measure and measure.on_ranks:
            raise InputError(f"{metric} cannot choose neighbours for a list; use pearson")
        wanted = Wanted(
            None if user is None else to_name(user),
            {} if ratings is None else ratings,
            kind_named("by", by),
            measure,
            bool(include_rated),
        )
        selection = Selection.of(k, offset, exclude, among, tags, without_tags)
        return self._viewer.run(recommend, wanted, selection)

    def all_recommendations(
        self, k: int = 10, tags: Ids = None, without_tags: Ids = None
    ) -> Iterator[tuple[str, list[tuple[str, float]]]]:
        """Each user, with the ids and scores that `recommend` gives. It holds all the ratings."""
        everyone = Everyone(Selection.of(k, 0, None, None, tags, without_tags))
        return ((id, self._viewer.run(everyone.recommend, id.encode())) for id in self.users.ids())

    def info(self) -> dict[str, Any]:
        """The space's settings, sizes, backlog and health."""
        return self._viewer.run(info)

    def rejected(self, limit: int = 100) -> list[Rejection]:
        """The latest events that were set aside, oldest first. The last 1,000 are kept."""
        definition, limit = self._catalog.read(), whole("limit", limit, 1)
        return rejections.read(self._catalog.shards(definition)[0], limit) if definition else []

    # The operations are imported when used, because they load SciPy, DuckDB or numba.

    def loader(self) -> "Loader":
        """For bringing in whole files, or a topic."""
        from streamsim.client.loading import Loader

        return Loader(self._catalog, self._producer, self._waiter)

    def all_ratings(self) -> Iterator[tuple[str, str, float, float]]:
        """(user, item, rating, Unix seconds), in order of user and item."""
        from streamsim.operations.listing import all_ratings

        return all_ratings(self._catalog, self._catalog.existing())

    def verify(
        self, sample: int | None = None, *, on_progress: Callable[[int], None] = _ignore
    ) -> "Verification":
        """Check what is stored against a fresh computation: all, or `sample` ids of each kind."""
        from streamsim.operations.verify import verify

        sample = None if sample is None else whole("sample", sample, 1)
        return verify(self._catalog, sample, self._waiter.finish_batch, on_progress)

    def rebuild(
        self,
        *,
        force: bool = False,
        on_progress: Callable[[int], None] = _ignore,
        **changes: Unpack[Requested],
    ) -> Settings:
        """Recompute everything from the ratings, perhaps with other settings, while in use.

        `scale=()` lifts the scale, and `window="none"` the window. `force` goes on even if damage
        has lost some ratings, and lets `repeats` change.
        """
        from streamsim.operations.rebuild import rebuild

        settings = rebuild(self._catalog, changes, force, self._waiter.tuning, on_progress)
        self._producer.reset()
        return settings

    def backup(self, path: str | PathLike[str]) -> int:
        """Write the space to one file, with all that is logged. Returns the number of ratings."""
        from streamsim.operations.backup import backup

        return backup(self._catalog, Path(path), self.wait)

    def restore(self, path: str | PathLike[str], replace: bool = False) -> None:
        """Make this space from a backup. If it exists, that is an error unless `replace` is set."""
        from streamsim.operations.restore import restore

        restore(self._catalog, Path(path), replace, self._waiter.tuning)
        self._producer.reset()

    def drop(self) -> bool:
        """Delete the space and all that is in it. Returns whether it existed."""
        self._producer.reset()
        return drop(self._catalog)
