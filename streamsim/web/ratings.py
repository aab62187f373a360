"""The routes that write and read ratings, and that predict and recommend."""

from collections.abc import Awaitable, Callable
from typing import Any, Literal

import msgspec
from litestar import Response, Router, delete, get, post

from streamsim.aio import Space
from streamsim.errors import InputError, RetryableError
from streamsim.query.predict import NEIGHBORS, SHRINKAGE, Prediction
from streamsim.query.recommend import Recommendation
from streamsim.web.access import READ, require_discreet
from streamsim.web.backend import Backend
from streamsim.web.shapes import (
    By,
    Ids,
    K,
    Logged,
    Metric,
    Offset,
    Rating,
    Ratings,
    RecommendQuery,
    Shrinkage,
    SpaceName,
    Tags,
    Timeout,
    Wait,
    WriteKey,
    limit,
    returns,
)

WRITTEN = returns(Logged)


async def logged(
    backend: Backend,
    space: str | None,
    write: Callable[[Space], Awaitable[str]],
    wait: bool,
    timeout: float,
) -> Response[Logged]:
    position = await backend.call(space, write)
    try:
        if wait:
            await backend.wait(space, position, timeout)
    except RetryableError:
        wait = False  # it is logged all the same, and must not be sent again
    return Response(Logged(position), status_code=200 if wait else 202)


def rating_routes(backend: Backend) -> Router:
    @post("/ratings", status_code=202, responses=WRITTEN)
    async def rate(
        data: Ratings,
        key: WriteKey = None,
        wait: Wait = False,
        timeout: Timeout = 10,
        space: SpaceName = None,
    ) -> Response[Logged]:
        """Log one rating, or a list of them: all or nothing."""
        limit(data)

        def write(s: Space) -> Awaitable[str]:
            if isinstance(data, Rating):
                return s.rate(data.user, data.item, data.rating, data.timestamp, key=key)
            return s.rate_many(list(map(msgspec.structs.astuple, data)), key=key)

        return await logged(backend, space, write, wait, timeout)

    @delete("/ratings", status_code=202, responses=WRITTEN)
    async def unrate(
        user: str,
        item: str,
        timestamp: str | None = None,
        key: WriteKey = None,
        wait: Wait = False,
        timeout: Timeout = 10,
        space: SpaceName = None,
    ) -> Response[Logged]:
        """Remove one rating."""
        return await logged(
            backend, space, lambda s: s.unrate(user, item, timestamp, key=key), wait, timeout
        )

    @post("/expire", status_code=202, responses=WRITTEN)
    async def expire(
        before: str, wait: Wait = False, timeout: Timeout = 10, space: SpaceName = None
    ) -> Response[Logged]:
        """Remove all that is older than a time in the past, and ignore older events from now on."""
        return await logged(backend, space, lambda s: s.expire(before), wait, timeout)

    @get("/ratings", responses=returns(dict[str, float]))
    async def ratings(
        user: str | None = None, item: str | None = None, space: SpaceName = None
    ) -> Any:
        """A user's ratings by item, or an item's by user. With both, just that one."""

        async def read(s: Space) -> dict[str, float]:
            if user is not None and item is not None:
                rating = await s.rating(user, item)
                return {} if rating is None else {item: rating}
            if user is not None:
                return await s.users.ratings(user)
            if item is not None:
                return await s.items.ratings(item)
            raise InputError("say whose ratings to read, with user= or item=")

        return await backend.call(space, read)

    @get("/wait", responses=returns(dict[str, bool]))
    async def wait(
        position: str | None = None, timeout: Timeout = 10, space: SpaceName = None
    ) -> Any:
        """Answer once a position is visible, or with 408. By default, the last one logged."""
        await backend.wait(space, position, timeout)
        return {"visible": True}

    @get("/predict", responses=returns(Prediction))
    async def predict(
        user: str,
        item: str,
        by: By | None = None,
        method: Literal["baseline", "means"] = "baseline",
        k: K = NEIGHBORS,
        shrinkage: Shrinkage = SHRINKAGE,
        space: SpaceName = None,
    ) -> Any:
        """The rating that a user would give an item."""
        return await backend.call(space, lambda s: s.predict(user, item, by, method, k, shrinkage))

    async def recommended(scope: Any, asked: RecommendQuery, space: str | None) -> Any:
        restricted = scope["state"]["restricted"]
        if restricted:
            require_discreet(asked)
        options = msgspec.structs.asdict(asked)
        found = await backend.call(space, lambda s: s.recommend(**options))
        if not restricted:
            return found
        # Reasons are a user's own items, and scores are sums of ratings.
        private: dict[str, object] = {"score": None}
        if asked.user is not None:
            private["because"] = []
        return [each | private for each in found]

    @get("/recommend", opt=READ, responses=returns(list[Recommendation]))
    async def recommend(
        scope: Any,
        user: str | None = None,
        k: K = 10,
        offset: Offset = 0,
        by: By | None = None,
        metric: Metric | None = None,
        exclude: Ids = None,
        among: Ids = None,
        tags: Tags = None,
        without_tags: Tags = None,
        include_rated: bool = False,
        space: SpaceName = None,
    ) -> Any:
        """Items that a user has not rated, best first."""
        asked = RecommendQuery(
            user=user,
            by=by,
            metric=metric,
            include_rated=include_rated,
            k=k,
            offset=offset,
            exclude=exclude,
            among=among,
            tags=tags,
            without_tags=without_tags,
        )
        return await recommended(scope, asked, space)

    @post("/recommend", status_code=200, opt=READ, responses=returns(list[Recommendation]))
    async def recommend_from_body(scope: Any, data: RecommendQuery, space: SpaceName = None) -> Any:
        """The same, for a user, for a cart of `ratings` that are not stored, or for both."""
        return await recommended(scope, data, space)

    handlers = [rate, unrate, expire, ratings, wait, predict, recommend, recommend_from_body]
    return Router("/v1", route_handlers=handlers, tags=["ratings"])
