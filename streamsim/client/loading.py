"""Loading files into a space, after checking that the result will fit."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from rich.filesize import decimal

from streamsim.client.space import Space
from streamsim.errors import InputError
from streamsim.events.ids import KINDS
from streamsim.events.settings import Settings
from streamsim.events.table import Events
from streamsim.files.estimate import Estimate
from streamsim.files.reading import Ratings
from streamsim.format import erasures
from streamsim.store import health
from streamsim.store.hashes import scan_hash


def require_room(space: Space, cost: Estimate, settings: Settings) -> None:
    room, needed = _room_bytes(space, settings), cost.bytes_for(settings.compare)
    if room is None or needed <= room:
        return
    others = [kind for kind in ("users", "items") if kind != settings.compare]
    instead = "; ".join(
        f"--compare {kind} would need {decimal(cost.bytes_for(kind))}" for kind in others
    )
    raise InputError(
        f"comparing {settings.compare} would need about {decimal(needed)}, "
        f"and Redis has room for {decimal(room)}. Nothing was loaded.\n"
        f"Instead, {instead}. Or give Redis more memory, or pass --force to try anyway."
    )


def _room_bytes(space: Space, settings: Settings) -> int | None:
    """How much a load may take, or `None` if Redis does not say."""
    catalog = space.catalog
    servers = health.inspect_all(catalog.server.links_to_all(catalog.keys.tag))
    rooms = [server.headroom_bytes for server in servers if server.headroom_bytes is not None]
    if not rooms:
        return None
    # A file may repeat what the space holds, as when a load is run again, and that takes no more.
    held = sum(server.used_bytes for server in servers) if space.info()["ratings"] else 0
    return held + min(rooms) * min(len(rooms), settings.shards)


def count_erased(space: Space, ratings: Ratings) -> int:
    """How many of these users and items were once erased."""
    if (definition := space.catalog.read()) is None:
        return 0
    shard = space.catalog.shards(definition)[0]
    marks = scan_hash(shard.link, shard.keys.erased)
    if not marks:
        return 0
    times = (
        erasures.times(definition.secrets, kind, ratings.names(kind), partial(map, marks.get))
        for kind in KINDS
    )
    return sum(int((erased_ms != erasures.NEVER).sum()) for erased_ms in times)


def log(
    space: Space, ratings: Ratings, settings: Settings, on_progress: Callable[[int], None]
) -> str:
    """Log checked ratings, at the pace at which they are applied. Returns the last position."""

    def counted(tables: Iterable[Events]) -> Iterator[Events]:
        done = 0
        for table in tables:
            yield table
            on_progress(done := done + len(table.rows))

    space.catalog.ensure(settings)
    if ratings.count <= space.waiter.tuning.batch_events:  # then nothing would be read twice
        space.waiter.tuning = replace(space.waiter.tuning, cache_bytes=0)
    tables = counted(ratings.tables())
    return space.producer.rate_paced(tables, settings.decimals, space.wait)
