"""Commands that keep running."""

import logging
import os
import signal
import threading
from collections.abc import Callable
from typing import Annotated

import typer

from streamsim import logs
from streamsim.cli.app import command
from streamsim.options import choice, whole
from streamsim.settings import Requested
from streamsim.space import Space
from streamsim.worker import Worker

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
    settings: Requested,
    burst: Annotated[bool, typer.Option("--burst", help="Stop once the log is applied.")] = False,
    metrics_port: Annotated[int | None, typer.Option(help="Serve Prometheus metrics here.")] = None,
    metrics_host: Annotated[
        str, typer.Option(help="The address for that. Metrics hold no ids.")
    ] = "127.0.0.1",
    log_format: LogFormat = "text",
    bundled: Annotated[bool, typer.Option("--bundled", hidden=True)] = False,
) -> None:
    """Apply the log as events arrive."""
    logs.configure(choice("--log-format", log_format, ("text", "json")))
    on_batch = None
    if bundled or metrics_port is not None:
        from prometheus_client import start_http_server

        from streamsim.metrics import Metrics

        metrics = Metrics(space)
        on_batch = metrics.record_batch
        if metrics_port is not None:
            start_http_server(
                whole("--metrics-port", metrics_port, 0, 65535), metrics_host, metrics.registry
            )
    running = Worker(space, on_batch=on_batch)
    stop_on_signal(running.stop)

    def stop_with_parent() -> None:
        os.read(0, 1)  # returns when `serve` closes the pipe, or dies
        running.stop()

    if bundled:
        threading.Thread(target=stop_with_parent, daemon=True).start()
    running.run(burst=burst)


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


def stop_on_signal(stop: Callable[[], None]) -> None:
    """The first SIGINT or SIGTERM finishes the work in hand, and the second exits at once."""
    signals = signal.SIGINT, signal.SIGTERM

    def stop_soon() -> None:
        logging.getLogger("streamsim").info(
            "Stopping after the work in hand. Signal again to stop now; nothing is lost."
        )
        stop()

    def handle(*_: object) -> None:
        for each in signals:
            signal.signal(each, signal.SIG_DFL)
        threading.Thread(target=stop_soon).start()  # the interrupted code may hold a lock

    for each in signals:
        signal.signal(each, handle)
