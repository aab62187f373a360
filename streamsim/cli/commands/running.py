"""Commands that keep running."""

import os
import threading
from collections.abc import Callable, Iterable
from functools import partial
from typing import Annotated

from typer import Exit, FileText, Option

from streamsim.cli.options import Host, Port
from streamsim.client.duty import Applied
from streamsim.client.space import Space
from streamsim.client.worker import Worker
from streamsim.errors import InputError
from streamsim.events.options import choice, whole
from streamsim.events.settings import Requested
from streamsim.service import logs
from streamsim.service.signals import stop_on_signal
from streamsim.service.supervising import burst_processes, shared_with_children, worker_processes

LogFormat = Annotated[
    str, Option(metavar="text|json", envvar="STREAMSIM_LOG_FORMAT", help="How to write log lines.")
]

_MOST_PROCESSES = 256


def worker(
    spaces: list[Space],
    url: str | None,
    settings: Requested,
    all_spaces: Annotated[
        bool, Option("--all-spaces", help="Serve every space on the server, new ones too.")
    ] = False,
    burst: Annotated[bool, Option("--burst", help="Stop once the log is applied.")] = False,
    processes: Annotated[int, Option(help="One for each shard, at most, is of use.")] = 1,
    metrics_port: Annotated[int | None, Option(help="Serve Prometheus metrics here.")] = None,
    metrics_host: Annotated[
        str, Option(help="The address for that. Metrics hold no ids.")
    ] = "127.0.0.1",
    log_format: LogFormat = "text",
    bundled: Annotated[bool, Option("--bundled", hidden=True)] = False,
) -> None:
    """Apply the log as events arrive."""
    _configure_logs(log_format)
    measure = partial(_metrics, spaces, all_spaces, metrics_host, metrics_port)
    if whole("--processes", processes, 1, _MOST_PROCESSES) == 1:
        # A bundled worker is another process's child, and that one serves its metrics.
        on_batch = measure() if bundled or metrics_port is not None else None
        running = Worker(*spaces, all_spaces=all_spaces, on_batch=on_batch)
        stop_on_signal(running.stop)
        if bundled:
            threading.Thread(target=_stop_with_parent, args=(running,), daemon=True).start()
        running.run(burst=burst)
        return
    for space in spaces if _names_any(settings) else ():
        space.create()
    with shared_with_children(url, " ".join(space.name for space in spaces)):
        measure()
        if burst:
            raise Exit(burst_processes(processes, all_spaces))
        stopping = threading.Event()
        stop_on_signal(stopping.set)
        with worker_processes(processes, all_spaces):
            stopping.wait()


def _metrics(
    spaces: list[Space], all_spaces: bool, host: str, port: int | None
) -> Callable[[Applied], None]:
    from streamsim.service.metrics import Metrics

    metrics = Metrics(spaces, all_spaces)
    if port is not None:
        try:
            metrics.listen(host, whole("--metrics-port", port, 0, 65535))
        except OSError as error:
            raise InputError(
                f"cannot serve metrics on {host} port {port} ({error.strerror}); "
                "try another --metrics-port or --metrics-host"
            ) from None
    return metrics.record_batch


def _stop_with_parent(worker: Worker) -> None:
    os.read(0, 1)  # returns when the parent closes the pipe, or dies
    worker.stop()


def serve(
    space: Space,
    url: str | None,
    settings: Requested,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    processes: Annotated[int, Option(help="How many answer requests.")] = 1,
    worker: Annotated[bool, Option(help="Run a worker too, for all spaces.")] = True,
    log_format: LogFormat = "text",
) -> None:
    """Serve the HTTP API and the dashboard."""
    from streamsim.web.serving import serve

    _configure_logs(log_format)
    processes = whole("--processes", processes, 1, _MOST_PROCESSES)
    serve(space, url, host, port, processes, with_worker=worker, create=_names_any(settings))


def consume(
    space: Space,
    settings: Requested,
    brokers: Annotated[str, Option(metavar="HOST:PORT,...", help="Kafka's address.")],
    topic: Annotated[list[str], Option(help="May be repeated.")],
    group: Annotated[str | None, Option(help="Default: streamsim-SPACE.")] = None,
    config: Annotated[
        FileText | None,
        Option(help="A file of librdkafka's NAME=VALUE settings.", encoding="utf-8-sig"),
    ] = None,
    burst: Annotated[bool, Option("--burst", help="Stop at the topics' end.")] = False,
    log_format: LogFormat = "text",
) -> None:
    """Move JSON rating events from Kafka into the log."""
    from streamsim.kafka import consuming

    _configure_logs(log_format)
    options = _parse_config(config or ()) | {"bootstrap.servers": brokers}
    if group:
        options["group.id"] = group
    stopping = threading.Event()
    stop_on_signal(stopping.set)
    consuming.consume(space, topic, options, stopping, burst=burst)


def _names_any(settings: Requested) -> bool:
    return any(value is not None for value in settings.values())


def _parse_config(lines: Iterable[str]) -> dict[str, str]:
    options = {}
    for line in lines:
        if line.strip() and not line.startswith("#"):
            name, equals, value = line.partition("=")
            if not equals:
                raise InputError("each line of --config must be NAME=VALUE")
            options[name.strip()] = value.strip()
    return options


def _configure_logs(format: str) -> None:
    logs.configure(choice("--log-format", format, ("text", "json")))
