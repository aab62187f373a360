"""Prometheus metrics. No label ever holds an id."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import parse_qs
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import (
    CollectorRegistry,
    Histogram,
    ProcessCollector,
    make_wsgi_app,
    multiprocess,
    start_http_server,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamsim.client.space import Space
from streamsim.client.worker import Applied
from streamsim.errors import StreamsimError

PATIENCE_SECONDS = 3  # well within a scrape's timeout, which a failover is not
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)
_FROM_INFO = {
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


class SpaceCollector(Collector):
    """A space's figures. `read_info` gives `Space.info()`, or {} if Redis did not answer."""

    def __init__(self, read_info: Callable[[], dict[str, Any]]) -> None:
        self._read_info = read_info

    def collect(self) -> Iterator[Metric]:
        info = self._read_info()
        yield GaugeMetricFamily("streamsim_up", "Whether Redis answered.", bool(info))
        if info:
            problems = len(info["problems"])
            yield GaugeMetricFamily("streamsim_problems", "Those that `info` lists.", problems)
            short, help = info["wide_reason"] == "memory", "Whether more are wide, to save memory."
            yield GaugeMetricFamily("streamsim_short_of_memory", help, short)
        for field, (family, name, help) in _FROM_INFO.items():
            if info.get(field) is not None:
                yield family(f"streamsim_{name}", help, info[field])


class Metrics:
    """The figures of the space that this process serves, and of the process itself."""

    def __init__(self, space: Space) -> None:
        self._space = space
        self._asker = ThreadPoolExecutor(1)
        self.registry = CollectorRegistry()
        self.registry.register(SpaceCollector(self._read_info))
        ProcessCollector(registry=self.registry)
        # The processes of `serve` pool their timings through files in this folder.
        pooled = "PROMETHEUS_MULTIPROC_DIR" in os.environ
        if pooled:
            multiprocess.MultiProcessCollector(self.registry)  # type: ignore[no-untyped-call]
        own = None if pooled else self.registry
        self._batches = Histogram(
            "streamsim_batch_duration_seconds",
            "To apply a batch to a shard.",
            buckets=_SECONDS,
            registry=own,
        )
        self.requests = Histogram(
            "streamsim_request_duration_seconds",
            "To answer an HTTP request.",
            ["method", "route", "status"],
            buckets=_SECONDS,
            registry=own,
        )

    def record_batch(self, batch: Applied) -> None:
        self._batches.observe(batch.seconds)

    def listen(self, host: str, port: int) -> None:
        """Serve them on a worker's own port."""
        scrape = make_wsgi_app(self.registry)

        def answer(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
            asked = parse_qs(request["QUERY_STRING"]).get("space", [])
            if any(name != self._space.name for name in asked):
                respond("404 Not Found", [("Content-Type", "text/plain")])
                return [b"this worker serves another space; scrape a worker of that one\n"]
            return list(scrape(request, respond))

        server, _ = start_http_server(port, host, self.registry)
        server.set_app(answer)

    def _read_info(self) -> dict[str, Any]:
        """Read from Redis at each scrape, so every process reports the same."""
        asking = self._asker.submit(self._space.info)
        try:
            return asking.result(PATIENCE_SECONDS)
        except (StreamsimError, TimeoutError):
            asking.cancel()
            return {}
