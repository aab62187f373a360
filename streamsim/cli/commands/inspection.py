"""Commands that report on a space, and change nothing."""

from dataclasses import asdict
from typing import Annotated, Any

from typer import Option

from streamsim.cli.output import Report, Table, counted, progress, size
from streamsim.client.space import Space
from streamsim.client.space import spaces as space_names
from streamsim.errors import for_space


def spaces(url: str | None) -> Report:
    """The names of the spaces on the server."""
    names = space_names(url)
    return Report(names, *names)


def info(space: Space) -> Report:
    """A space's settings, sizes, backlog and health."""
    found = space.info()
    rows = [_info_row(name, value) for name, value in found.items() if name != "problems"]
    return Report(found, Table(["", ""], rows), *(f"problem: {p}" for p in found["problems"]))


def _info_row(name: str, value: Any) -> tuple[str, object]:
    if name.endswith("_bytes"):
        return name.removesuffix("_bytes"), size(value) if value else value
    return name, value


def rejected(
    space: Space, limit: Annotated[int, Option(help="How many of the latest.")] = 100
) -> Report:
    """The events that were set aside, and why."""
    found = space.rejected(limit)
    if not found:
        return Report(found, "Nothing was rejected.")
    rows = [(r.position, r.reason, " ".join(map("=".join, r.fields.items()))) for r in found]
    return Report(found, Table(["position", "reason", "event"], rows))


def verify(
    space: Space,
    sample: Annotated[int | None, Option(help="Check only this many users, and items.")] = None,
) -> Report:
    """Check the stored sums against a fresh computation. Exits 1 on any difference."""
    with progress("Verifying") as advance:
        found = space.verify(sample, on_progress=advance)
    checked = f"Checked {counted(found.ids, 'id')} and {counted(found.cells, 'cell')}"
    if found.ok:
        return Report(asdict(found), f"{checked}: no differences.")
    verdict = f"{checked}: {counted(found.differences, 'difference')}. Run `streamsim rebuild`."
    return Report(asdict(found), *found.examples, for_space(verdict, space.name), exit_code=1)
