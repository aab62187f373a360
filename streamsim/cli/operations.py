"""Commands about the state of a space and of the private server."""

from pathlib import Path

from streamsim.cli.app import command
from streamsim.cli.output import Report, Table, size
from streamsim.errors import InputError
from streamsim.space import Space
from streamsim.store.local import LocalServer
from streamsim.store.urls import resolve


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
    folder = resolve(url)
    if not isinstance(folder, Path):
        raise InputError("`stop` is for the private server only; give its folder as --url")
    stopped = LocalServer(folder).stop()
    said = f"Stopped the server in {folder}." if stopped else f"No server is running in {folder}."
    return Report({"stopped": stopped}, said)
