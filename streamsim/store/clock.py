"""When entries were logged.

A position starts with Redis's time, unless a producer once chose its own. Redis then goes on from
that one, so it may never tell the time again. For such entries, the time is when they were first
read. That is noted in Redis, so that every shard and every replay agrees.
"""

from streamsim.events.times import now_ms
from streamsim.format.positions import order
from streamsim.store.catalog import Catalog
from streamsim.store.scripts import Script

_NOTE = Script("clock_note")
_EARLIEST_MS = 10**12  # in 2001
_AHEAD_MS = 10_000


def tells_the_time(position: str, now: int) -> bool:
    return _EARLIEST_MS <= order(position)[0] <= now + _AHEAD_MS


def logged_ms(catalog: Catalog, positions: list[str]) -> list[int]:
    """For entries that follow each other in the log."""
    times = [int(position.partition("-")[0]) for position in positions]
    if not times or _EARLIEST_MS <= times[0] <= times[-1] <= now_ms() + _AHEAD_MS:
        return times
    stretch = positions[0], positions[-1], len(positions)
    notes = catalog.link.call("EVALSHA", _NOTE.sha, 1, catalog.keys.clock, *stretch)
    for at, position in enumerate(positions):
        while order(notes[0][0].decode()) < order(position):
            del notes[0]
        _, (_, read_ms) = notes[0]
        if not tells_the_time(position, int(read_ms)):
            times[at] = int(read_ms)
    return times
