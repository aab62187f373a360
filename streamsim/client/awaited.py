"""The facade for asyncio. It says where each of the blocking facade's methods is run."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Generator, Iterator
from contextlib import suppress
from functools import partial, wraps
from itertools import islice
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeAlias, TypeVar, Unpack

from streamsim.client import side
from streamsim.client import space as blocking
from streamsim.errors import RetryableError, ServerError
from streamsim.events.ids import Id
from streamsim.events.settings import Requested, Settings
from streamsim.measures.formulas import MEASURES
from streamsim.query import watch
from streamsim.query.pairs import Similarity
from streamsim.store.catalog import Catalog
from streamsim.store.looping import LoopLink, run
from streamsim.store.scripts import Script

_P = ParamSpec("_P")
_T = TypeVar("_T")
_Blocking: TypeAlias = Callable[Concatenate[Any, _P], _T]
_Awaited: TypeAlias = Callable[Concatenate[Any, _P], Coroutine[Any, Any, _T]]

_MOST_ON_LOOP = 10_000
"""More rows or pairs than this would hold up the loop's other tasks."""
_ROWS_A_STEP = 500


def _awaited(method: _Blocking[_P, _T], how: Callable[..., Awaitable[_T]]) -> _Awaited[_P, _T]:
    @wraps(method)
    async def call(self: Any, /, *arguments: _P.args, **options: _P.kwargs) -> _T:
        return await how(method, self._blocking, *arguments, **options)

    return call


def _on_loop(method: _Blocking[_P, _T]) -> _Awaited[_P, _T]:
    return _awaited(method, run)


def _in_thread(method: _Blocking[_P, _T]) -> _Awaited[_P, _T]:
    return _awaited(method, asyncio.to_thread)


def _by_size(method: _Blocking[_P, _T]) -> _Awaited[_P, _T]:
    """For a method whose first argument may be large."""

    def how(call: Callable[..., _T], *arguments: Any, **options: Any) -> Awaitable[_T]:
        many = arguments[1] if len(arguments) > 1 else None
        is_small = isinstance(many, list | tuple | dict) and len(many) <= _MOST_ON_LOOP
        return (run if is_small else asyncio.to_thread)(call, *arguments, **options)

    return _awaited(method, how)


class Listing(Generic[_T]):
    """For `async for`. Awaiting it gives an iterator over all of it instead."""

    def __init__(self, start: Callable[[], Iterator[_T]]) -> None:
        self._start = start

    def __await__(self) -> Generator[Any, None, Iterator[_T]]:
        return asyncio.to_thread(lambda: iter(list(self._start()))).__await__()

    async def __aiter__(self) -> AsyncIterator[_T]:
        rest = await asyncio.to_thread(self._start)
        while some := await asyncio.to_thread(list, islice(rest, _ROWS_A_STEP)):
            for each in some:
                yield each


def _listed(method: _Blocking[_P, Iterator[_T]]) -> _Blocking[_P, Listing[_T]]:
    @wraps(method)
    def call(self: Any, /, *arguments: _P.args, **options: _P.kwargs) -> Listing[_T]:
        return Listing(partial(method, self._blocking, *arguments, **options))

    return call


class Watch(AsyncIterator[Similarity]):
    """The present similarity, and then each change. Awaiting it checks its arguments at once."""

    def __init__(self, start: Callable[[], watch.Watch]) -> None:
        self._start = start
        self._blocking: watch.Watch | None = None
        self._closed = False

    def __await__(self) -> Generator[Any, None, Self]:
        self._blocking = self._blocking or (yield from run(self._start).__await__())
        return self

    async def __anext__(self) -> Similarity:
        while not self._closed:
            if found := await self.wait_briefly():
                return found
        raise StopAsyncIteration

    async def wait_briefly(self) -> Similarity | None:
        """The next, or `None` if there is none after one batch or about a second."""
        self._blocking = self._blocking or await run(self._start)
        return await run(self._blocking.wait_briefly)

    async def aclose(self) -> None:
        self._closed = True


class Side:
    """`space.users` and `space.items`."""

    def __init__(self, blocking: side.Side) -> None:
        self._blocking, self.kind = blocking, blocking.kind

    async def similarity(
        self, a: Id, b: Id, metric: str = "pearson", min_overlap: int = 1
    ) -> Similarity:
        """The plain measure of one pair. If it is undefined, `.reason` says why."""
        how = asyncio.to_thread if self._reads_ratings(metric) else run
        return await how(self._blocking.similarity, a, b, metric, min_overlap)

    async def similarities(
        self, pairs: Any, metric: str = "pearson", min_overlap: int = 1
    ) -> list[Similarity]:
        """`similarity` for many pairs, in their order."""
        how = _in_thread if self._reads_ratings(metric) else _by_size
        return await how(side.Side.similarities)(self, pairs, metric, min_overlap)

    def watch(self, a: Id, b: Id, metric: str = "pearson", min_overlap: int = 1) -> Watch:
        """For `async for`: `similarity` now, and then each change in it."""
        return Watch(partial(self._blocking.watch, a, b, metric, min_overlap))

    def _reads_ratings(self, metric: str) -> bool:
        return (measure := MEASURES.get(str(metric))) is not None and measure.reads_ratings(
            self.kind
        )

    stats = _on_loop(side.Side.stats)
    hide = _on_loop(side.Side.hide)
    unhide = _on_loop(side.Side.unhide)
    hidden = _on_loop(side.Side.hidden)
    label = _by_size(side.Side.label)
    labels = _by_size(side.Side.labels)
    tag = _by_size(side.Side.tag)
    tags = _by_size(side.Side.tags)
    ids = _listed(side.Side.ids)
    ratings = _in_thread(side.Side.ratings)
    export = _in_thread(side.Side.export)
    explain = _in_thread(side.Side.explain)
    matrix = _in_thread(side.Side.matrix)
    neighbors = _in_thread(side.Side.neighbors)
    related = _in_thread(side.Side.related)
    popular = _in_thread(side.Side.popular)
    search = _in_thread(side.Side.search)


class Space:
    """One named set of ratings, for the event loop that it was opened on."""

    def __init__(self, opened: blocking.Space) -> None:
        self._blocking, self._server = opened, opened._catalog.server
        self.name, self.where = opened.name, opened.where
        self.users, self.items = Side(opened.users), Side(opened.items)

    @classmethod
    def like(cls, opened: blocking.Space) -> Self:
        """The same space as a blocking one. This blocks too."""
        known = opened._catalog
        catalog = Catalog(known.server.with_links(LoopLink), known.name, known.requested)
        with suppress(ServerError, RetryableError):
            catalog.link.batch(Script.loading())  # or the first call would need a thread for it
        return cls(blocking.Space(catalog, opened._producer.max_backlog))

    def __repr__(self) -> str:
        return f"<aio.Space {self.name!r} at {self.where}>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close idle connections. A private server keeps running."""
        for link in self._server.links():
            assert isinstance(link, LoopLink)
            await link.aclose()
        self._server.close()

    @property
    def settings(self) -> Awaitable[Settings]:
        return run(lambda: self._blocking.settings)

    async def beside(self, name: str, **settings: Unpack[Requested]) -> "Space":
        """Another space on the same server, which shares these connections."""
        return Space(await asyncio.to_thread(self._blocking.beside, name, **settings))

    exists = _on_loop(blocking.Space.exists)
    check = _on_loop(blocking.Space.check)
    create = _on_loop(blocking.Space.create)
    rate = _on_loop(blocking.Space.rate)
    rate_many = _by_size(blocking.Space.rate_many)
    unrate = _on_loop(blocking.Space.unrate)
    expire = _on_loop(blocking.Space.expire)
    erase_user = _on_loop(blocking.Space.erase_user)
    erase_item = _on_loop(blocking.Space.erase_item)
    wait = _on_loop(blocking.Space.wait)
    last_position = _on_loop(blocking.Space.last_position)
    rating = _on_loop(blocking.Space.rating)
    rejected = _on_loop(blocking.Space.rejected)
    info = _on_loop(blocking.Space.info)
    all_ratings = _listed(blocking.Space.all_ratings)
    all_recommendations = _listed(blocking.Space.all_recommendations)
    spaces = _in_thread(blocking.Space.spaces)
    predict = _in_thread(blocking.Space.predict)
    recommend = _in_thread(blocking.Space.recommend)
    wait_until_scrubbed = _in_thread(blocking.Space.wait_until_scrubbed)
    verify = _in_thread(blocking.Space.verify)
    rebuild = _in_thread(blocking.Space.rebuild)
    backup = _in_thread(blocking.Space.backup)
    restore = _in_thread(blocking.Space.restore)
    drop = _in_thread(blocking.Space.drop)
