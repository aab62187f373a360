"""Commands that log one event."""

from contextlib import suppress
from typing import Annotated

from typer import Argument, Option

from streamsim.cli.options import SignedNumber, Wait, Yes
from streamsim.cli.output import Report, confirm, counted
from streamsim.client.space import Space
from streamsim.errors import OverloadedError
from streamsim.events.times import now_ms
from streamsim.format.entries import check_cutoff

Timestamp = Annotated[str | None, Option(help="Unix seconds or ISO 8601. Default: now.")]
Key = Annotated[str | None, Option(help="A second write with it, within a day, changes nothing.")]


def rate(
    space: Space,
    user: str,
    item: str,
    rating: SignedNumber,
    timestamp: Timestamp = None,
    key: Key = None,
    wait: Wait = True,
) -> Report:
    """Log one rating."""
    return _logged(space, space.rate(user, item, rating, timestamp, key=key), wait)


def unrate(
    space: Space,
    user: str,
    item: str,
    timestamp: Timestamp = None,
    key: Key = None,
    wait: Wait = True,
) -> Report:
    """Remove one rating."""
    return _logged(space, space.unrate(user, item, timestamp, key=key), wait)


def expire(
    space: Space,
    before: Annotated[str, Argument(help="Unix seconds or ISO 8601, in the past.")],
    yes: Yes = False,
    wait: Wait = True,
) -> Report:
    """Remove all that is older than a time, and ignore older events from now on."""
    seconds = check_cutoff(before, now_ms()) / 1000
    with suppress(OverloadedError):  # on a full Redis, only the expiry gets the log applied
        space.wait()
    count = space.info()["ratings"]
    if count and not yes and all(time < seconds for *_, time in space.all_ratings()):
        confirm(f"That leaves none of the {counted(count, 'rating')} in {space.name!r}. Go on?")
    return _logged(space, space.expire(before), wait)


def _logged(space: Space, position: str, wait: bool) -> Report:
    if wait:
        space.wait(position)
    return Report({"position": position}, position)
