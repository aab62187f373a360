"""Commands that log events."""

from dataclasses import asdict
from typing import Annotated

import typer

from streamsim.cli.app import command
from streamsim.cli.output import Report
from streamsim.settings import Requested
from streamsim.space import Space

Timestamp = Annotated[str | None, typer.Option(help="Unix seconds or ISO 8601. Default: now.")]
Wait = Annotated[
    bool, typer.Option(help="Wait until it is visible, applying it if no worker does.")
]


@command()
def create(space: Space, settings: Requested) -> Report:
    """Fix a space's settings."""
    space.create()
    return describe(space)


def describe(space: Space) -> Report:
    stored = asdict(space.settings)
    described = ", ".join(f"{name}={value}" for name, value in stored.items())
    return Report({"space": space.name, **stored}, f"The space {space.name!r} has {described}.")


@command(negative_numbers=True)
def rate(
    space: Space, user: str, item: str, rating: str, timestamp: Timestamp = None, wait: Wait = True
) -> Report:
    """Log one rating."""
    return logged(space, space.rate(user, item, rating, timestamp), wait)


@command()
def unrate(
    space: Space, user: str, item: str, timestamp: Timestamp = None, wait: Wait = True
) -> Report:
    """Remove one rating."""
    return logged(space, space.unrate(user, item, timestamp), wait)


def logged(space: Space, position: str, wait: bool) -> Report:
    if wait:
        space.wait(position)
    return Report({"position": position}, position)
