"""Commands that check, change, copy or remove a space."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from streamsim.cli.app import command
from streamsim.cli.lookups import mention_other_kind
from streamsim.cli.output import Report, Table, counted, progress
from streamsim.cli.writes import Wait, describe
from streamsim.errors import InputError
from streamsim.settings import Requested
from streamsim.space import Space


@command()
def rejected(
    space: Space, limit: Annotated[int, typer.Option(help="How many of the latest.")] = 100
) -> Report:
    """The events that were set aside, and why."""
    found = space.rejected(limit)
    rows = [(r.position, r.reason, " ".join(map("=".join, r.fields.items()))) for r in found]
    return Report(
        found, Table(["position", "reason", "event"], rows) if rows else "Nothing was rejected."
    )


@command()
def verify(
    space: Space,
    sample: Annotated[
        int | None, typer.Option(help="Check only this many users, and items.")
    ] = None,
) -> Report:
    """Check the stored sums against a fresh computation. Exits 1 on any difference."""
    with progress("Verifying") as advance:
        found = space.verify(sample, on_progress=advance)
    checked = f"Checked {counted(found.ids, 'id')} and {counted(found.cells, 'cell')}"
    verdict = (
        "no differences."
        if found.ok
        else f"{counted(found.differences, 'difference')}. Run `streamsim rebuild`."
    )
    return Report(
        asdict(found), *found.examples, f"{checked}: {verdict}", exit_code=int(not found.ok)
    )


@command()
def rebuild(
    space: Space,
    changes: Requested,
    force: Annotated[bool, typer.Option("--force", help="Even if ratings were lost.")] = False,
) -> Report:
    """Recompute a space from its ratings, to repair it or change its settings. It stays in use."""
    with progress("Rebuilding") as advance:
        space.rebuild(force=force, on_progress=advance, **changes)
    return describe(space)


@command()
def erase(
    space: Space,
    id: str,
    items: Annotated[
        bool | None, typer.Option("--items/--users", help="What the id is. Default: a user.")
    ] = None,
    wait: Wait = True,
) -> Report:
    """Forget a user or an item entirely."""
    if items is None and space.settings.compare == "items":
        raise InputError("this cannot be undone, so say what the id is: --users or --items")
    side = space.items if items else space.users
    had = mention_other_kind(space, side, id)
    position = space.erase_item(id) if items else space.erase_user(id)
    if wait:
        space.wait(position)
    said = f"Erased the {side.kind.noun} {id!r}, with {counted(had, 'rating')}."
    return Report({"position": position, "ratings": had}, said)


@command()
def backup(space: Space, file: Path) -> Report:
    """Write a space to one portable file."""
    with progress("Backing up"):
        count = space.backup(file)
    return Report(
        {"ratings": count, "file": str(file)}, f"Wrote {counted(count, 'rating')} to {file}."
    )


@command()
def restore(
    space: Space,
    file: Path,
    replace: Annotated[
        bool, typer.Option("--replace", "--force", help="Replace the space if it exists.")
    ] = False,
) -> Report:
    """Make a space from a backup."""
    with progress("Restoring"):
        space.restore(file, replace)
    count = space.info()["ratings"]
    return Report({"ratings": count}, f"Restored {counted(count, 'rating')} into {space.name!r}.")


@command()
def drop(
    space: Space, yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False
) -> Report:
    """Delete a space and all that is in it."""
    if not yes:
        question = f"Delete the space {space.name!r} and all its ratings? [y/N] "
        print(question, end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InputError("nothing was deleted; answer y, or pass --yes")
    dropped = space.drop()
    said = f"Deleted the space {space.name!r}." if dropped else f"There is no space {space.name!r}."
    return Report({"dropped": dropped}, said)
