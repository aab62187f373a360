"""Prometheus metrics. A label may hold a space's name, but never an id."""

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Histogram,
    ProcessCollector,
    generate_latest,
    multiprocess,
    start_http_server,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamsim.client.duty import Applied
from streamsim.client.space import Space
from streamsim.errors import FormatError, InputError, ServerError, StreamsimError

PATIENCE_SECONDS = 3  # well within a scrape's timeout, which a failover is not
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_FROM_INFO = {
    "up": (GaugeMetricFamily, "up", "Whether Redis answered."),
    "problems": (GaugeMetricFamily, "problems", "Those that `info` lists."),
    "short": (GaugeMetricFamily, "short_of_memory", "Whether more are wide, to save memory."),
    "events": (CounterMetricFamily, "events_applied", "Events taken from the log, valid or not."),
    "rejected": (CounterMetricFamily, "events_rejected", "Events that were set aside."),
    "outdated": (CounterMetricFamily, "events_outdated", "Events that lost to later ones."),
    "duplicates": (CounterMetricFamily, "events_duplicate", "Events whose key had been used."),
    "backlog": (GaugeMetricFamily, "backlog_events", "Events logged and not yet applied."),
    "lag_seconds": (GaugeMetricFamily, "lag_seconds", "The age of the oldest of those."),
    "ratings": (GaugeMetricFamily, "ratings", "Ratings stored."),
    "users": (GaugeMetricFamily, "users", "Users with a rating."),
    "items": (GaugeMetricFamily, "items", "Items with a rating."),
    "wide": (GaugeMetricFamily, "wide", "Users and items that are kept out of the stored pairs."),
    "workers": (GaugeMetricFamily, "workers", "Workers alive."),
    "memory_used_bytes": (GaugeMetricFamily, "redis_memory_used_bytes", "Redis's memory in use."),
    "memory_headroom_bytes": (
        GaugeMetricFamily,
        "redis_memory_headroom_bytes",
        "Bytes that Redis may still use before it reaches maxmemory, or fills the machine.",
    ),
}


def _figures(info: dict[str, Any]) -> dict[str, Any]:
    """From `Space.info()`, or {} if Redis did not answer."""
    if not info:
        return {"up": False}
    derived = {"problems": len(info["problems"]), "short": info["wide_reason"] == "memory"}
    return info | derived | {"up": True}


class _SpaceCollector(Collector):
    def __init__(self, infos: dict[str, dict[str, Any]]) -> None:
        self._figures = {name: _figures(info) for name, info in infos.items()}

    def collect(self) -> Iterator[Metric]:
        for field, (family, name, help) in _FROM_INFO.items():
            metric = family(f"streamsim_{name}", help, labels=["space"])
            for space, figures in self._figures.items():
                if figures.get(field) is not None:
                    metric.add_metric([space], figures[field])
            yield metric


class Metrics:
    """The figures of the spaces that this process serves, and of the process itself."""

    def __init__(self, spaces: Sequence[Space], all_spaces: bool) -> None:
        self._spaces, self._all_spaces = {space.name: space for space in spaces}, all_spaces
        self._first, self._named = spaces[0], list(self._spaces)
        self._asker = ThreadPoolExecutor(1)
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        # The processes of `serve` pool their timings through files in this folder.
        pooled = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        if pooled:
            multiprocess.MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        timing = partial(Histogram, buckets=_SECONDS, registry=None if pooled else self._registry)
        self._batches = timing(
            "streamsim_batch_duration_seconds", "To apply a batch to a shard.", ["space"]
        )
        self.requests = timing(
            "streamsim_request_duration_seconds",
            "To answer an HTTP request.",
            ["method", "route", "status"],
        )

    def record_batch(self, batch: Applied) -> None:
        self._batches.labels(batch.space).observe(batch.seconds)

    def scrape(self, only: str | None) -> bytes | None:
        """Of all, or of one space. It is `None` if that is not one of them.

        They are read from Redis at each scrape, so every process reports the same.
        """
        infos: dict[str, dict[str, Any]] = {name: {} for name in ([only] if only else self._named)}
        asking = self._asker.submit(self._read, infos, only)
        try:
            if not asking.result(PATIENCE_SECONDS):
                return None
        except InputError:
            raise
        except (StreamsimError, TimeoutError):
            asking.cancel()
        own = generate_latest(self._registry) if only in (None, self._first.name) else b""
        return generate_latest(_SpaceCollector(dict(infos))) + own

    def listen(self, host: str, port: int) -> None:
        """Serve them on a worker's own port."""

        def answer(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
            text = None
            with suppress(InputError):
                text = self.scrape(dict(parse_qsl(request["QUERY_STRING"])).get("space"))
            respond("200 OK" if text else "404 Not Found", [("Content-Type", CONTENT_TYPE_LATEST)])
            return [text or b"this worker does not serve that space; scrape one that does\n"]

        server, _ = start_http_server(port, host, self._registry)
        server.set_app(answer)

    def _read(self, infos: dict[str, dict[str, Any]], only: str | None) -> bool:
        if only and only not in self._named:
            if not (self._all_spaces and (other := self._first.beside(only)).exists()):
                return False
            infos[only] = other.info()
            return True
        names = list(infos)
        with suppress(ServerError):  # an ACL may allow only one space
            names += self._first.spaces() if self._all_spaces and not only else []
        for name in dict.fromkeys(names):
            with suppress(ServerError, FormatError):
                infos[name] = (self._spaces.get(name) or self._first.beside(name)).info()
        return True
