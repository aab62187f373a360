"""The size and health of a space."""

from dataclasses import asdict
from typing import Any

from streamsim.errors import DamageError, LogLostError
from streamsim.format.positions import order
from streamsim.query.view import View
from streamsim.store import generations, health
from streamsim.store.log import Log, backlog


def info(view: View) -> dict[str, Any]:
    catalog, log = view.catalog, Log(view.catalog)
    states = [reader.ask(reader.reads.checkpoint).state for reader in view.readers]
    slowest = min(states, key=lambda state: order(state.position))
    behind = view.readers[states.index(slowest)].shard
    extent = log.extent(slowest.position)
    servers = health.inspect_all([catalog.link, *(reader.shard.link for reader in view.readers)])
    problems = [problem for server in servers for problem in server.problems()]
    problems += catalog.server.problems()
    try:
        for state in states:
            log.require_running(state)
        log.check(behind)
    except (LogLostError, DamageError) as error:
        problems.append(str(error))
    if generations.abandoned(catalog):
        problems.append("an interrupted rebuild or restore left a copy behind; run it again")
    if cause := catalog.note("unmerged"):
        problems.append(
            f"some ids or times from an older release need `streamsim rebuild`: {cause}"
        )
    waiting, workers = backlog(extent, slowest), len(catalog.workers.alive())
    if waiting and not workers and not _is_held(view):
        problems.append(
            f"no worker is running, and the backlog is {waiting:,}; "
            f"run `streamsim worker --space {catalog.name}`"
        )
    first = view.readers[0]
    steps = first.ask(first.reads.rating_range)
    tightest = min(servers, key=lambda server: server.headroom_bytes or 0)
    return {
        "space": catalog.name,
        "exists": view.exists,
        "format": view.definition.format,
        **asdict(view.settings),
        "users": slowest.users,
        "items": slowest.items,
        "ratings": slowest.ratings,
        "rating_range": [view.settings.precision.to_rating(s) for s in steps] if steps else None,
        "events": slowest.events,
        "rejected": slowest.rejected,
        "outdated": slowest.outdated,
        "position": slowest.position,
        "backlog": waiting,
        "lag_seconds": extent.waiting_ms / 1000,
        "workers": workers,
        "server": catalog.server.where,
        "persistence": tightest.persistence,
        "memory_used_bytes": sum(server.used_bytes for server in servers),
        "memory_headroom_bytes": tightest.headroom_bytes,
        "problems": problems,
    }


def _is_held(view: View) -> bool:
    """Whether someone's `wait` is applying the log."""
    return any(reader.ask(reader.reads.is_held) for reader in view.readers)
