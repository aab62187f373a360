"""The application: the API's routes, with health, metrics and the pages around them."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from functools import lru_cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

from litestar import Litestar, Request, Response, Router, get, route
from litestar.connection import ASGIConnection
from litestar.exceptions import HTTPException, NotFoundException
from litestar.handlers import BaseRouteHandler
from litestar.openapi import OpenAPIConfig
from litestar.openapi.spec import Components, SecurityScheme
from litestar.params import Parameter
from litestar.types import ASGIApp, Message, Receive, Scope, Send
from prometheus_client import CONTENT_TYPE_LATEST

from streamsim import aio
from streamsim.client.space import Space
from streamsim.errors import InputError
from streamsim.events.ids import KINDS
from streamsim.format.rejections import KEPT, Rejection
from streamsim.service.metrics import Metrics
from streamsim.web import errors, schema
from streamsim.web.access import OPEN, READ, Keys
from streamsim.web.backend import Backend, no_such_space
from streamsim.web.ratings import rating_routes
from streamsim.web.shapes import SpaceName, check_body, check_query, returns
from streamsim.web.sides import side_routes

_CHECKED = {"checked": True}
_STATIC = Path(__file__).with_name("static")
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def create_app(space: Space, keys: Keys, stopping: threading.Event, with_worker: bool) -> Litestar:
    backend = Backend(aio.Space.like(space), stopping, with_worker)
    metrics = Metrics([space], all_spaces=True)
    api = [rating_routes(backend), *(side_routes(backend, kind) for kind in KINDS)]

    async def guard(connection: ASGIConnection[Any, Any, Any, Any], to: BaseRouteHandler) -> None:
        """One for all, since Litestar copies each guard for each request."""
        keys.guard(connection, to)
        if to.opt.get("checked"):
            check_query(connection, to)
            await check_body(connection, to)

    return Litestar(
        [
            Router("/", route_handlers=api, opt=_CHECKED),
            _status_routes(backend, metrics),
            _health_routes(backend),
            _page_routes(),
        ],
        guards=[guard],
        middleware=[lambda app: _timed(app, metrics)],
        exception_handlers=dict.fromkeys(
            [Exception, HTTPException], partial(errors.respond, space.name)
        ),
        request_max_body_size=errors.MAX_BODY_BYTES,
        logging_config=None,
        openapi_config=OpenAPIConfig(
            "streamsim",
            version("streamsim"),
            description="Exact, always-current similarity of users and items.",
            use_handler_docstrings=True,
            components=Components(
                security_schemes={"key": SecurityScheme("http", scheme="bearer")}
            ),
            security=[{"key": []}] if keys.api else None,
            render_plugins=[],  # Litestar's pages load scripts from elsewhere
            openapi_router=Router("/schema", route_handlers=[], opt=OPEN, include_in_schema=False),
        ),
    )


def _status_routes(backend: Backend, metrics: Metrics) -> Router:
    @get("/v1/info", responses=returns(dict[str, Any]))
    async def info(space: SpaceName = None) -> Any:
        """Settings, sizes, backlog and health."""
        return await backend.call(space, aio.Space.info)

    @get("/v1/rejected", responses=returns(list[Rejection]))
    async def rejected(
        limit: Annotated[int, Parameter(ge=1, le=KEPT)] = 100, space: SpaceName = None
    ) -> Any:
        """The latest events that were set aside, oldest first."""
        return await backend.call(space, lambda s: s.rejected(limit))

    @get("/v1/spaces", responses=returns(list[str]))
    async def spaces() -> Any:
        """The names of the spaces on the server."""
        return await backend.served.spaces()

    scraper = ThreadPoolExecutor(2)  # the loop's own threads may all be waiting for Redis

    @get("/metrics", opt=READ, media_type="text/plain")
    async def scrape(space: SpaceName = None) -> Response[bytes]:
        """For Prometheus: of every space, or of one."""
        text = await asyncio.wrap_future(scraper.submit(metrics.scrape, space))
        if text is None:
            raise no_such_space(str(space))
        return Response(text, headers={"Content-Type": CONTENT_TYPE_LATEST})

    handlers = [info, rejected, spaces, scrape]
    return Router("/", route_handlers=handlers, opt=_CHECKED, tags=["status"])


def _health_routes(backend: Backend) -> Router:
    """These allow unknown parameters, which probes add to get past caches."""

    @route("/health/live", http_method=["GET", "HEAD"])
    async def live() -> dict[str, str]:
        """The process is running. Redis is not asked."""
        return {"status": "live"}

    @get("/health/ready")
    async def ready(request: Request[Any, Any, Any]) -> dict[str, str]:
        """Redis answers on every shard of the served space, and the worker has started."""
        # This needs no key, so it must not tell which other spaces exist.
        if any(name != backend.served.name for name in request.query_params.getall("space", [])):
            raise InputError("readiness is of the served space; for another, ask /v1/info?space=")
        await backend.probe()
        return {"status": "ready"}

    return Router("/", route_handlers=[live, ready], opt=OPEN, tags=["status"])


def _page_routes() -> Router:
    files = {path.name: path for path in _STATIC.iterdir() if path.suffix in _MEDIA_TYPES}
    viewer = find_spec("swagger_ui")  # only its files are used, so it is not imported
    assert viewer
    for name in "swagger-ui.css", "swagger-ui-bundle.js":
        files[name] = Path(str(viewer.origin)).with_name("static") / name

    def page(name: str) -> Response[bytes]:
        if name not in files:
            raise NotFoundException
        return Response(
            files[name].read_bytes(),
            media_type=_MEDIA_TYPES[files[name].suffix],
            headers=_PAGE_HEADERS,
        )

    @get("/")
    async def dashboard() -> Response[bytes]:
        return page("index.html")

    @get("/docs")
    async def docs() -> Response[bytes]:
        return page("docs.html")

    @get("/static/{name:str}")
    async def static(name: str) -> Response[bytes]:
        return page(name)

    @get("/openapi.json")
    async def openapi(request: Request[Any, Any, Any]) -> dict[str, Any]:
        return schema.finished(deepcopy(request.app.openapi_schema.to_schema()))

    return Router(
        "/", route_handlers=[dashboard, docs, static, openapi], opt=OPEN, include_in_schema=False
    )


def _timed(app: ASGIApp, metrics: Metrics) -> ASGIApp:
    timer = lru_cache(1000)(metrics.requests.labels)

    async def timed(scope: Scope, receive: Receive, send: Send) -> None:
        started = time.perf_counter()

        async def noting(message: Message) -> None:
            await send(message)
            if message["type"] == "http.response.start":
                labels = scope.get("method"), scope["path_template"] or "/", message["status"]
                timer(*labels).observe(time.perf_counter() - started)

        await app(scope, receive, noting)

    return timed
