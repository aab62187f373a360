"""The routes under /v1/users and /v1/items."""

from typing import Any

from litestar import Response, Router, delete, get, post, put
from litestar.response import Stream

from streamsim.client.side import Side
from streamsim.client.space import Space
from streamsim.events.ids import Kind
from streamsim.query.explain import Explanation
from streamsim.query.neighbors import SHRINKAGE, Neighbor
from streamsim.query.pairs import Similarity, Stats
from streamsim.query.popular import Popular
from streamsim.query.related import Related
from streamsim.query.search import Match
from streamsim.web.access import READ, least_overlap
from streamsim.web.backend import Backend
from streamsim.web.ratings import logged
from streamsim.web.shapes import (
    Erased,
    Ids,
    K,
    Labels,
    Metric,
    MinOverlap,
    Offset,
    PairQuery,
    Pairs,
    Shrinkage,
    Since,
    SpaceName,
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
        run = backend.work_out if metric == "adjusted_cosine" else backend.look_up
        overlap = least_overlap(scope, metric, min_overlap)
        return await run(space, lambda s: side(s).similarity(a, b, metric, overlap))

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
        return await backend.work_out(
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
        changes = await backend.work_out(space, lambda s: side(s).watch(a, b, metric, overlap))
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

        def find(s: Space) -> list[Neighbor]:
            filters = exclude, among, tags, without_tags
            return side(s).neighbors(id, k, offset, metric, overlap, shrinkage, *filters)

        return await backend.work_out(space, find)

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
        found = await backend.work_out(space, lambda s: side(s).related(id, k, offset, *filters))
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
        return await backend.work_out(space, lambda s: side(s).popular(*asked))

    @get("/tags", responses=returns(dict[str, list[str]]))
    async def tags(id: Ids = None, space: SpaceName = None) -> Any:
        """The tags of some ids."""
        return await backend.work_out(space, lambda s: side(s).tags(id))

    @put("/tags", status_code=204)
    async def tag(data: Tagging, space: SpaceName = None) -> None:
        """Replace the tags of some ids."""
        limit(data)
        await backend.write(space, lambda s: side(s).tag(data))

    @get("/stats", responses=returns(Stats))
    async def stats(a: str, b: str, ddof: int = 1, space: SpaceName = None) -> Any:
        """Means, variances, covariance and the significance of Pearson's r."""
        return await backend.work_out(space, lambda s: side(s).stats(a, b, ddof))

    @get("/explain", responses=returns(Explanation))
    async def explain(a: str, b: str, space: SpaceName = None) -> Any:
        """The shared ratings, and the working from them to Pearson's r."""
        return await backend.work_out(space, lambda s: side(s).explain(a, b))

    @get("/search", responses=returns(list[Match]))
    async def search(q: str = "", k: K = 10, space: SpaceName = None) -> Any:
        """Find by part of an id or a label."""
        return await backend.work_out(space, lambda s: side(s).search(q, k))

    @get("/labels", responses=returns(dict[str, str]))
    async def labels(id: Ids = None, space: SpaceName = None) -> Any:
        """The display names of some ids."""
        return await backend.work_out(space, lambda s: side(s).labels(id))

    @put("/labels", status_code=204)
    async def label(data: Labels, space: SpaceName = None) -> None:
        """Set display names. null removes one."""
        limit(data)
        await backend.write(space, lambda s: side(s).label(data))

    @get("/hidden", responses=returns(list[str]))
    async def hidden(space: SpaceName = None) -> Any:
        """The ids that are kept out of rankings."""
        return await backend.work_out(space, lambda s: side(s).hidden())

    @put("/hidden", status_code=204)
    async def hide(id: str, space: SpaceName = None) -> None:
        """Keep an id out of all rankings."""
        await backend.write(space, lambda s: side(s).hide(id))

    @delete("/hidden")
    async def unhide(id: str, space: SpaceName = None) -> None:
        """Let it be ranked again."""
        await backend.write(space, lambda s: side(s).unhide(id))

    @delete("/", status_code=202, responses=returns(Erased))
    async def erase(
        id: str, wait: Wait = False, timeout: Timeout = 10, space: SpaceName = None
    ) -> Response[Erased]:
        """Forget an id entirely."""
        erase = Space.erase_item if kind is Kind.ITEM else Space.erase_user
        had = await backend.work_out(space, lambda s: len(side(s).ratings(id)))
        answer = await logged(backend, space, lambda s: erase(s, id), wait, timeout)
        return Response(Erased(answer.content.position, had), status_code=answer.status_code)

    comparing = [similarity, similarities, watch, neighbors, related, popular, stats, explain]
    handlers = [*comparing, search, labels, label, tags, tag, hidden, hide, unhide, erase]
    return Router(f"/v1/{kind.plural}", route_handlers=handlers, tags=[kind.plural])
