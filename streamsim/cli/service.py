"""Commands that keep running."""

import os
import threading
from collections.abc import Callable
from typing import Annotated

import typer

from streamsim.cli.app import command
from streamsim.errors import InputError
from streamsim.options import choice, whole
from streamsim.service import logs
from streamsim.service.signals import stop_on_signal
from streamsim.service.supervising import burst_processes, shared_with_children, worker_processes
from streamsim.settings import Requested
from streamsim.space import Space
from streamsim.worker import Applied, Worker

Host = Annotated[str, typer.Option(help="Any but a loopback address needs STREAMSIM_API_KEY.")]
Port = Annotated[int, typer.Option(help="0 takes any that is free.")]
LogFormat = Annotated[
    str,
    typer.Option(
        metavar="text|json", envvar="STREAMSIM_LOG_FORMAT", help="How to write log lines."
    ),
]


@command(reports=False)
def worker(
    space: Space,
    url: str | None,
    settings: Requested,
    burst: Annotated[bool, typer.Option("--burst", help="Stop once the log is applied.")] = False,
    processes: Annotated[int, typer.Option(help="One for each shard, at most, is of use.")] = 1,
    metrics_port: Annotated[int | None, typer.Option(help="Serve Prometheus metrics here.")] = None,
    metrics_host: Annotated[
        str, typer.Option(help="The address for that. Metrics hold no ids.")
    ] = "127.0.0.1",
    log_format: LogFormat = "text",
    bundled: Annotated[bool, typer.Option("--bundled", hidden=True)] = False,
) -> None:
    """Apply the log as events arrive."""
    logs.configure(choice("--log-format", log_format, ("text", "json")))
    if whole("--processes", processes, 1, 256) == 1:
        wanted = bundled or metrics_port is not None
        running = Worker(
            space, on_batch=_metrics(space, metrics_host, metrics_port) if wanted else None
        )
        stop_on_signal(running.stop)
        if bundled:
            threading.Thread(target=_stop_with_parent, args=(running,), daemon=True).start()
        return running.run(burst=burst)
    if space._catalog.requested:
        space.create()
    with shared_with_children(url, space.name):
        _metrics(space, metrics_host, metrics_port)
        if burst:
            raise typer.Exit(burst_processes(processes))
        stop_on_signal((stopping := threading.Event()).set)
        with worker_processes(processes):
            stopping.wait()
    return None


def _metrics(space: Space, host: str, port: int | None) -> Callable[[Applied], None]:
    from prometheus_client import start_http_server

    from streamsim.service.metrics import Metrics

    metrics = Metrics(space)
    if port is not None:
        start_http_server(whole("--metrics-port", port, 0, 65535), host, metrics.registry)
    return metrics.record_batch


def _stop_with_parent(worker: Worker) -> None:
    os.read(0, 1)  # returns when the parent closes the pipe, or dies
    worker.stop()


@command(reports=False)
def consume(
    space: Space,
    settings: Requested,
    brokers: Annotated[str, typer.Option(metavar="HOST:PORT,...", help="Kafka's address.")],
    topic: Annotated[list[str], typer.Option(help="May be repeated.")],
    group: Annotated[str | None, typer.Option(help="Default: streamsim-SPACE.")] = None,
    config: Annotated[
        typer.FileText | None,
        typer.Option(help="A file of librdkafka's NAME=VALUE settings.", encoding="utf-8-sig"),
    ] = None,
    burst: Annotated[bool, typer.Option("--burst", help="Stop at the topics' end.")] = False,
    log_format: LogFormat = "text",
) -> None:
    """Move JSON rating events from Kafka into the log."""
    from streamsim.io import kafka

    logs.configure(choice("--log-format", log_format, ("text", "json")))
    lines = [line.strip() for line in config or () if line.strip() and not line.startswith("#")]
    if not all("=" in line for line in lines):
        raise InputError("each line of --config must be NAME=VALUE")
    options = {
        name.strip(): value.strip() for name, _, value in (line.partition("=") for line in lines)
    }
    options |= {"bootstrap.servers": brokers} | ({"group.id": group} if group else {})
    stop_on_signal((stopping := threading.Event()).set)
    kafka.consume(space, topic, options, stopping, burst=burst)


@command(reports=False)
def serve(
    space: Space,
    url: str | None,
    settings: Requested,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    processes: Annotated[int, typer.Option(help="How many answer requests.")] = 1,
    worker: Annotated[bool, typer.Option(help="Run a worker too.")] = True,
    log_format: LogFormat = "text",
) -> None:
    """Serve the HTTP API and the dashboard."""
    from streamsim.web.serving import serve

    logs.configure(choice("--log-format", log_format, ("text", "json")))
    serve(space, url, host, port, whole("--processes", processes, 1, 256), worker)
