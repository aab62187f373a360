"""Running the service: uvicorn's processes, and a supervised worker beside them."""

import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.process import BaseProcess
from typing import TYPE_CHECKING, Any

import uvicorn

from streamsim.client.space import Space, connect
from streamsim.client.worker import Worker
from streamsim.errors import InputError
from streamsim.service import logs
from streamsim.service.signals import STOP_SIGNALS
from streamsim.service.supervising import shared_with_children, worker_processes
from streamsim.web.access import Keys, is_loopback

if TYPE_CHECKING:
    from litestar import Litestar

log = logging.getLogger("streamsim")

_GRACE_SECONDS = 5
_SWITCH_SECONDS = 0.0005  # a thread with a large request must soon yield to a lookup
_YOUNG_OBJECTS = 10_000  # more than the requests in hand have, or they are searched for garbage


def serve(
    space: Space,
    url: str | None,
    host: str,
    port: int,
    processes: int,
    with_worker: bool,
    create: bool,
) -> None:
    """Until SIGINT or SIGTERM. Requests in hand are answered, and the batch in hand is written."""
    keys = Keys.from_environment()
    if not keys.api and not is_loopback(host):
        raise InputError(
            f"serving on {host} lets others in; set STREAMSIM_API_KEY, or use 127.0.0.1"
        )
    in_memory = space.where == "memory://"
    if in_memory and processes > 1:
        raise InputError("memory:// belongs to one process; leave --processes out, or use a server")
    port = _free(host, port)
    if create:
        space.create()
    with shared_with_children(url, space.name), ExitStack() as stack:
        os.environ["STREAMSIM_HAS_WORKER"] = "1" * with_worker
        if with_worker:
            space.expect_worker()
            stack.enter_context(_worker_thread(space) if in_memory else worker_processes(1, True))
        # uvicorn raises the signal again once it has stopped. By then it has been dealt with.
        for each in STOP_SIGNALS:
            signal.signal(each, lambda *_: None)
        shown_host = f"[{host}]" if ":" in host else host
        log.info("Serving %r at http://%s:%d/", space.name, shown_host, port)
        uvicorn.run(
            f"{__name__}:application" if processes > 1 else lambda: application(space),
            factory=True,
            host=host,
            port=port,
            workers=processes,
            log_config=None,
            access_log=False,  # queries hold ids
            server_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )


def application(space: Space | None = None) -> "Litestar":
    from streamsim.web.app import create_app  # only now, since it reads PROMETHEUS_MULTIPROC_DIR

    logs.configure()
    if parent := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=(parent,), daemon=True).start()
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.set_threshold(_YOUNG_OBJECTS)
    space = space or connect(space=os.environ["STREAMSIM_SPACE"])
    has_worker = bool(os.environ["STREAMSIM_HAS_WORKER"])
    return create_app(space, Keys.from_environment(), _stopping(), has_worker)


def _stopping() -> threading.Event:
    """Set when uvicorn is told to stop. It would wait in vain for an endless answer."""
    stopping = threading.Event()
    handlers: dict[int, Any] = {each: signal.getsignal(each) for each in STOP_SIGNALS}

    def handle(number: int, frame: object) -> None:
        stopping.set()
        handlers[number](number, frame)

    for each in STOP_SIGNALS:
        signal.signal(each, handle)
    return stopping


def _stop_after(parent: BaseProcess) -> None:
    """If `serve` is killed, its processes must not go on taking writes with no worker."""
    parent.join()
    os.kill(os.getpid(), signal.SIGTERM)


def _free(host: str, port: int) -> int:
    """The port, which is chosen here if it is 0."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, port), family=family) as listener:
            return int(listener.getsockname()[1])
    except (OSError, OverflowError) as error:
        raise InputError(
            f"cannot listen on {host} port {port} ({error}); try another --port"
        ) from None


@contextmanager
def _worker_thread(space: Space) -> Iterator[None]:
    worker = Worker(space, all_spaces=True)
    thread = threading.Thread(target=worker.run)
    thread.start()
    try:
        yield
    finally:
        worker.stop()
        thread.join()
