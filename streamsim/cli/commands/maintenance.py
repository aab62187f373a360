"""Commands that erase, rebuild, copy and remove, and stop the private server."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Option

from streamsim.cli.advice import mention_other_kind
from streamsim.cli.options import Wait, Yes
from streamsim.cli.output import Report, confirm, counted, describe, note, progress
from streamsim.client.space import Space
from streamsim.errors import InputError, OverloadedError
from streamsim.events.settings import Requested
from streamsim.events.times import now_ms
from streamsim.store.local import LocalServer
from streamsim.store.urls import resolve


def erase(
    space: Space,
    id: str,
    items: Annotated[
        bool | None, Option("--items/--users", help="What the id is. Default: a user.")
    ] = None,
    wait: Wait = True,
) -> Report:
    """Forget a user or an item entirely."""
    if items is None and space.settings.compare == "items":
        raise InputError("this cannot be undone, so say what the id is: --users or --items")
    side = space.items if items else space.users
    if wait:  # so that ratings which are still in the log are counted
        with suppress(OverloadedError):  # on a full Redis, only the erasure gets them applied
            space.wait()
    had = mention_other_kind(space, side, id)
    if items is None and not had and space.items.ratings(id):
        raise InputError("nothing was erased; say what the id is: --users or --items")
    position = space.erase_item(id) if items else space.erase_user(id)
    if wait:
        space.wait(position)
        with progress("Erasing from the disk, once any rebuild or verify has ended"):
            space.wait_until_scrubbed()
    who = f"the {side.kind.noun} {id!r}"
    if had:
        said = (
            f"{'Erased' if wait else 'Logged the erasure of'} {who}, with {counted(had, 'rating')}."
        )
    else:
        said = (
            f"Nothing to erase: {who} has no ratings. Its label and older events will not be kept."
        )
    return Report({"position": position, "ratings": had}, said)


def rebuild(
    space: Space,
    changes: Requested,
    force: Annotated[
        bool, Option("--force", help="Even if ratings were lost, or --repeats changes.")
    ] = False,
    yes: Yes = False,
) -> Report:
    """Recompute a space from its ratings, to repair it or change its settings. It stays in use."""
    window, before = space.settings.changed(changes).window, space.info()["ratings"]
    narrows = window is not None and window != space.settings.window
    if window and narrows and before and not yes and sys.stdin.isatty():
        times = np.fromiter((time for *_, time in space.all_ratings()), float)
        kept = int((times > min(times.max(), now_ms() / 1000) - window).sum())
        if 2 * kept < before:
            confirm(f"A window of {window:,.15g} s keeps {kept:,} of {before:,} ratings. Go on?")
    with progress("Rebuilding") as advance:
        space.rebuild(force=force, on_progress=advance, **changes)
    if narrows:
        note(f"The window keeps {space.info()['ratings']:,} of {counted(before, 'rating')}.")
    return describe(space)


def backup(space: Space, file: Path) -> Report:
    """Write a space to one portable file."""
    with progress("Backing up"):
        count = space.backup(file)
    said = f"Wrote {counted(count, 'rating')} to {file}."
    return Report({"ratings": count, "file": str(file)}, said)


def restore(
    space: Space,
    file: Path,
    replace: Annotated[
        bool, Option("--replace", "--force", help="Replace the space if it exists.")
    ] = False,
) -> Report:
    """Make a space from a backup."""
    with progress("Restoring"):
        space.restore(file, replace)
    count = space.info()["ratings"]
    return Report({"ratings": count}, f"Restored {counted(count, 'rating')} into {space.name!r}.")


def drop(space: Space, yes: Yes = False) -> Report:
    """Delete a space and all that is in it."""
    if not yes:
        confirm(f"Delete the space {space.name!r} and all its ratings?")
    dropped = space.drop()
    said = f"Deleted the space {space.name!r}." if dropped else f"There is no space {space.name!r}."
    return Report({"dropped": dropped}, said)


def stop(url: str | None) -> Report:
    """Stop the private local server. Its data stays, and the next command starts it again."""
    folder = resolve(url)
    if not isinstance(folder, Path):
        raise InputError("`stop` is for the private server only; give its folder as --url")
    stopped = LocalServer(folder).stop()
    said = f"Stopped the server in {folder}." if stopped else f"No server is running in {folder}."
    return Report({"stopped": stopped}, said)
