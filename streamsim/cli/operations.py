"""Commands that run and look after a space."""

import signal
import threading
from collections.abc import Callable
from typing import Annotated

import typer

from streamsim.cli.app import command
from streamsim.cli.output import Report, Table, note, size
from streamsim.errors import InputError
from streamsim.settings import Requested
from streamsim.space import Space
from streamsim.store.local import LocalServer
from streamsim.store.servers import folder_of
from streamsim.worker import Worker


@command(reports=False)
def worker(
    space: Space,
    settings: Requested,
    burst: Annotated[bool, typer.Option("--burst", help="Stop once the log is applied.")] = False,
) -> None:
    """Apply the log as events arrive."""
    running = Worker(space)
    stop_on_signal(running.stop)
    running.run(burst=burst)


@command()
def info(space: Space) -> Report:
    """A space's settings, sizes, backlog and health."""
    found = space.info()
    rows = [
        (name.removesuffix("_bytes"), size(value) if name.endswith("_bytes") and value else value)
        for name, value in found.items()
        if name != "problems"
    ]
    return Report(found, Table(["", ""], rows), *(f"problem: {p}" for p in found["problems"]))


@command()
def stop(url: str | None) -> Report:
    """Stop the private local server. Its data stays, and the next command starts it again."""
    folder = folder_of(url)
    if folder is None:
        raise InputError("`stop` is for the private server only; give its folder as --url")
    stopped = LocalServer(folder).stop()
    said = f"Stopped the server in {folder}." if stopped else f"No server is running in {folder}."
    return Report({"stopped": stopped}, said)


def stop_on_signal(stop: Callable[[], None]) -> None:
    """The first SIGINT or SIGTERM finishes the work in hand, and the second exits at once."""
    signals = signal.SIGINT, signal.SIGTERM

    def handle(*_: object) -> None:
        for each in signals:
            signal.signal(each, signal.SIG_DFL)
        note("Stopping after the work in hand. Signal again to stop now; nothing is lost.")
        threading.Thread(target=stop).start()  # the interrupted code may hold a lock that it needs

    for each in signals:
        signal.signal(each, handle)
