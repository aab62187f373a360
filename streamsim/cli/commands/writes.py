"""Commands that log one event."""

from typing import Annotated

from typer import Option

from streamsim.cli.options import SignedNumber, Wait
from streamsim.cli.output import Report
from streamsim.client.space import Space

Timestamp = Annotated[str | None, Option(help="Unix seconds or ISO 8601. Default: now.")]


def rate(
    space: Space,
    user: str,
    item: str,
    rating: SignedNumber,
    timestamp: Timestamp = None,
    wait: Wait = True,
) -> Report:
    """Log one rating."""
    return _logged(space, space.rate(user, item, rating, timestamp), wait)


def unrate(
    space: Space, user: str, item: str, timestamp: Timestamp = None, wait: Wait = True
) -> Report:
    """Remove one rating."""
    return _logged(space, space.unrate(user, item, timestamp), wait)


def _logged(space: Space, position: str, wait: bool) -> Report:
    if wait:
        space.wait(position)
    return Report({"position": position}, position)
