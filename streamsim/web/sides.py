"""The routes under /v1/users and /v1/items."""

from collections.abc import Awaitable
from typing import Any

from litestar import Response, Router, delete, get, post, put
from litestar.exceptions import HTTPException
from litestar.response import Stream
from msgspec.structs import asdict

from streamsim.aio import Side, Space
from streamsim.errors import InputError
from streamsim.events.ids import Kind
from streamsim.query.explain import Explanation
from streamsim.query.holdings import Holdings
from streamsim.query.neighbors import SHRINKAGE, Neighbor
from streamsim.query.pairs import Similarity, Stats
from streamsim.query.popular import Popular
from streamsim.query.related import Related
from streamsim.query.search import Match
from streamsim.web.access import READ, least_overlap
from streamsim.web.backend import Backend
from streamsim.web.ratings import logged
from streamsim.web.shapes import (
    MAX_MATRIX_IDS,
    Erased,
    Ids,
    IdsQuery,
    K,
    Labels,
    MatrixQuery,
    Metric,
    MinOverlap,
    NeighborQuery,
    Offset,
    PairQuery,
    Pairs,
    PopularQuery,
    RelatedQuery,
    Shrinkage,
    Since,
    SpaceName,
    Square,
    Tagging,
    Tags,
    Timeout,
    Wait,
    limit,
    returns,
)


def side_routes(backend: Backend, kind: Kind) -> Router:
    def side(space: Space) -> Side:
        return space.items if kind is Kind.ITEM else space.users

    @get("/similarity", opt=READ, responses=returns(Similarity))
    async def similarity(
        scope: Any,
        a: str,
        b: str,
        metric: Metric = "pearson",
        min_overlap: MinOverlap = 1,
        space: SpaceName = None,
    ) -> Any:
        """The plain measure of one pair."""
        overlap = least_overlap(scope, metric, min_overlap)
        return await backend.call(space, lambda s: side(s).similarity(a, b, metric, overlap))

    @post("/similarities", status_code=200, opt=READ, responses=returns(list[Similarity]))
    async def similarities(
        scope: Any,
        data: Pairs | PairQuery,
        metric: Metric = "pearson",
        min_overlap: MinOverlap = 1,
        space: SpaceName = None,
    ) -> Any:
        """The same for a list of pairs, in their order."""
        limit(data)
        asked = data if isinstance(data, PairQuery) else PairQuery(data)
        metric = asked.metric or metric
        if asked.min_overlap is not None:
            min_overlap = asked.min_overlap
        overlap = least_overlap(scope, metric, min_overlap)
        return await backend.call(
            space, lambda s: side(s).similarities(asked.pairs, metric, overlap)
        )

    @get("/watch", opt=READ, media_type="text/event-stream")
    async def watch(
        scope: Any,
        a: str,
        b: str,
        metric: Metric = "pearson",
        min_overlap: MinOverlap = 1,
        space: SpaceName = None,
    ) -> Stream:
        """The similarity of one pair, and then each change in it, as server-sent events."""
        backend.listeners.require_room()
        overlap = least_overlap(scope, metric, min_overlap)
        changes = await backend.call(space, lambda s: side(s).watch(a, b, metric, overlap))
        headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        events = backend.listeners.events(changes)
        return Stream(events, media_type="text/event-stream", headers=headers)

    @get("/neighbors", opt=READ, responses=returns(list[Neighbor]))
    async def neighbors(
        scope: Any,
        id: str,
        k: K = 10,
        offset: Offset = 0,
        metric: Metric | None = None,
        min_overlap: MinOverlap = 1,
        shrinkage: Shrinkage = SHRINKAGE,
        exclude: Ids = None,
        among: Ids = None,
        tags: Tags = None,
        without_tags: Tags = None,
        space: SpaceName = None,
    ) -> Any:
        """The most similar, by value × overlap / (overlap + shrinkage)."""
        overlap = least_overlap(scope, metric, min_overlap)

        def find(s: Space) -> Awaitable[list[Neighbor]]:
            filters = exclude, among, tags, without_tags
            return side(s).neighbors(id, k, offset, metric, overlap, shrinkage, *filters)

        return await backend.call(space, find)

    @get("/related", opt=READ, responses=returns(list[Related]))
    async def related(
        scope: Any,
        id: str,
        k: K = 10,
        offset: Offset = 0,
        exclude: Ids = None,
        among: Ids = None,
        tags: Tags = None,
        without_tags: Tags = None,
        space: SpaceName = None,
    ) -> Any:
        """What people who liked this also liked."""
        filters = exclude, among, tags, without_tags
        found = await backend.call(space, lambda s: side(s).related(id, k, offset, *filters))
        # Over one or two shared ratings, a score gives them away.
        return [each | {"score": None} for each in found] if scope["state"]["restricted"] else found

    @get("/popular", opt=READ, responses=returns(list[Popular]))
    async def popular(
        k: K = 10,
        since: Since = None,
        offset: Offset = 0,
        exclude: Ids = None,
        among: Ids = None,
        tags: Tags = None,
        without_tags: Tags = None,
        space: SpaceName = None,
    ) -> Any:
        """The most rated, ever or over a recent period."""
        asked = k, since, tags, without_tags, offset, exclude, among
        return await backend.call(space, lambda s: side(s).popular(*asked))

    @get("/matrix", opt=READ, responses=returns(Square))
    async def matrix(
        scope: Any,
        id: Ids = None,
        metric: Metric = "pearson",
        min_overlap: MinOverlap = 1,
        space: SpaceName = None,
    ) -> Any:
        """Every pair of some ids, by default of all."""
        if id is None and scope["state"]["restricted"]:
            raise HTTPException("the read key must name the ids", status_code=403)
        count = (await backend.call(space, Space.info))[kind.plural] if id is None else len(id)
        if count > MAX_MATRIX_IDS:
            raise InputError(f"a matrix may have {MAX_MATRIX_IDS:,} ids, not {count:,}; name fewer")
        overlap = least_overlap(scope, metric, min_overlap)
        return await backend.call(space, lambda s: side(s).matrix(id, metric, overlap))

    @get("/export", responses=returns(Holdings))
    async def export(id: str, space: SpaceName = None) -> Any:
        """All that is held about one id."""
        return await backend.call(space, lambda s: side(s).export(id))

    @get("/ids", responses=returns(list[str]))
    async def ids(space: SpaceName = None) -> Any:
        """All that have a rating, in order."""
        return list(await backend.call(space, lambda s: side(s).ids()))

    @get("/tags", responses=returns(dict[str, list[str]]))
    async def tags(id: Ids = None, space: SpaceName = None) -> Any:
        """The tags of some ids."""
        return await backend.call(space, lambda s: side(s).tags(id))

    @put("/tags", status_code=204)
    async def tag(data: Tagging, space: SpaceName = None) -> None:
        """Replace the tags of some ids."""
        limit(data)
        await backend.call(space, lambda s: side(s).tag(data))

    @get("/stats", responses=returns(Stats))
    async def stats(a: str, b: str, ddof: int = 1, space: SpaceName = None) -> Any:
        """Means, variances, covariance and the significance of Pearson's r."""
        return await backend.call(space, lambda s: side(s).stats(a, b, ddof))

    @get("/explain", responses=returns(Explanation))
    async def explain(a: str, b: str, space: SpaceName = None) -> Any:
        """The shared ratings, and the working from them to Pearson's r."""
        return await backend.call(space, lambda s: side(s).explain(a, b))

    @get("/search", responses=returns(list[Match]))
    async def search(q: str = "", k: K = 10, space: SpaceName = None) -> Any:
        """Find by words of an id or a label. The most rated come first."""
        return await backend.call(space, lambda s: side(s).search(q, k))

    @get("/labels", responses=returns(dict[str, str]))
    async def labels(id: Ids = None, space: SpaceName = None) -> Any:
        """The display names of some ids."""
        return await backend.call(space, lambda s: side(s).labels(id))

    @put("/labels", status_code=204)
    async def label(data: Labels, space: SpaceName = None) -> None:
        """Set display names. null removes one."""
        limit(data)
        await backend.call(space, lambda s: side(s).label(data))

    @get("/hidden", responses=returns(list[str]))
    async def hidden(space: SpaceName = None) -> Any:
        """The ids that are kept out of rankings."""
        return await backend.call(space, lambda s: side(s).hidden())

    @put("/hidden", status_code=204)
    async def hide(id: str, space: SpaceName = None) -> None:
        """Keep an id out of all rankings."""
        await backend.call(space, lambda s: side(s).hide(id))

    @delete("/hidden")
    async def unhide(id: str, space: SpaceName = None) -> None:
        """Let it be ranked again."""
        await backend.call(space, lambda s: side(s).unhide(id))

    @delete("/", status_code=202, responses=returns(Erased))
    async def erase(
        id: str, wait: Wait = False, timeout: Timeout = 10, space: SpaceName = None
    ) -> Response[Erased]:
        """Forget an id entirely."""
        erase = Space.erase_item if kind is Kind.ITEM else Space.erase_user
        had = await backend.call(space, lambda s: side(s).ratings(id))
        answer = await logged(backend, space, lambda s: erase(s, id), wait, timeout)
        return Response(Erased(answer.content.position, len(had)), status_code=answer.status_code)

    # A long list of ids does not fit in a URL.

    @post("/neighbors", status_code=200, opt=READ, responses=returns(list[Neighbor]))
    async def neighbors_from_body(scope: Any, data: NeighborQuery, space: SpaceName = None) -> Any:
        """The same, with the options in the body."""
        return await neighbors.fn(scope, **asdict(data), space=space)

    @post("/related", status_code=200, opt=READ, responses=returns(list[Related]))
    async def related_from_body(scope: Any, data: RelatedQuery, space: SpaceName = None) -> Any:
        """The same, with the options in the body."""
        return await related.fn(scope, **asdict(data), space=space)

    @post("/popular", status_code=200, opt=READ, responses=returns(list[Popular]))
    async def popular_from_body(data: PopularQuery, space: SpaceName = None) -> Any:
        """The same, with the options in the body."""
        return await popular.fn(**asdict(data), space=space)

    @post("/matrix", status_code=200, opt=READ, responses=returns(Square))
    async def matrix_from_body(scope: Any, data: MatrixQuery, space: SpaceName = None) -> Any:
        """The same, with the options in the body."""
        return await matrix.fn(scope, data.ids, data.metric, data.min_overlap, space)

    @post("/labels", status_code=200, responses=returns(dict[str, str]))
    async def labels_from_body(data: IdsQuery, space: SpaceName = None) -> Any:
        """The same as GET, with the ids in the body."""
        return await labels.fn(data.ids, space)

    @post("/tags", status_code=200, responses=returns(dict[str, list[str]]))
    async def tags_from_body(data: IdsQuery, space: SpaceName = None) -> Any:
        """The same as GET, with the ids in the body."""
        return await tags.fn(data.ids, space)

    handlers = [
        *(similarity, similarities, watch, stats, explain, matrix, matrix_from_body),
        *(neighbors, neighbors_from_body, related, related_from_body, popular, popular_from_body),
        *(search, ids, labels, labels_from_body, label, tags, tags_from_body, tag),
        *(hidden, hide, unhide, export, erase),
    ]
    return Router(f"/v1/{kind.plural}", route_handlers=handlers, tags=[kind.plural])
