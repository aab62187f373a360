"""The size and health of a space."""

from dataclasses import asdict
from typing import Any

from streamsim.errors import DamageError, LogLostError, for_space
from streamsim.events.precision import MAX_STEPS
from streamsim.events.times import NO_CUTOFF
from streamsim.format.positions import order
from streamsim.format.ratings import MOST_IDS
from streamsim.format.state import State
from streamsim.query.neighbors import usual_metric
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
    if (issued := max(slowest.issued())) > 0.9 * MOST_IDS:
        problems.append(
            f"the space has had {issued:,} users or items, and new ones are rejected after "
            f"{MOST_IDS:,}; divide it into several, or free erased ids with `streamsim rebuild`"
        )
    waiting, workers = backlog(extent, slowest), len(catalog.workers.alive())
    starting = not workers and bool(catalog.starting.alive())
    if waiting and not workers and not starting and not _is_held(view):
        problems.append(
            f"no worker is running, and the backlog is {waiting:,}; run `streamsim worker`"
        )
    first = view.readers[0]
    steps = first.ask(first.reads.rating_range)
    if view.settings.adds and steps and max(map(abs, steps)) >= MAX_STEPS:
        limit = view.settings.precision.to_rating(float(MAX_STEPS))
        problems.append(
            f"some totals are held at the limit of {limit:,.15g}; for their full sums, run "
            "`streamsim rebuild` with fewer --decimals"
        )
    tightest = min(servers, key=lambda server: server.headroom_bytes or 0)
    return {
        "space": catalog.name,
        "exists": view.exists,
        "format": view.definition.format,
        **asdict(view.settings),
        "usual_metric": usual_metric(view),
        "users": slowest.users,
        "items": slowest.items,
        "ratings": slowest.ratings,
        "rating_range": [view.settings.precision.to_rating(s) for s in steps] if steps else None,
        **_wide(states),
        "events": slowest.events,
        "rejected": slowest.rejected,
        "outdated": slowest.outdated,
        "duplicates": slowest.duplicates,
        "cutoff": None if slowest.cutoff_ms == NO_CUTOFF else slowest.cutoff_ms / 1000,
        "position": slowest.position,
        "backlog": waiting,
        "lag_seconds": extent.waiting_ms / 1000,
        "workers": workers,
        "worker_starting": starting,
        "server": catalog.server.where,
        "persistence": tightest.persistence,
        "memory_used_bytes": sum(server.used_bytes for server in servers),
        "memory_headroom_bytes": tightest.headroom_bytes,
        "problems": [for_space(problem, catalog.name) for problem in problems],
    }


def _wide(states: list[State]) -> dict[str, Any]:
    """Each shard chooses for itself, so these are of the one that has the most."""
    state = max(states, key=lambda each: each.wide_users + each.wide_items)
    count = state.wide_users + state.wide_items
    reason = "memory" if any(each.short_of_memory for each in states) else "size"
    return {
        "wide": count,
        "wide_users": state.wide_users,
        "wide_items": state.wide_items,
        "wide_reason": reason if count else None,
    }


def _is_held(view: View) -> bool:
    """Whether someone's `wait` is applying the log."""
    return any(reader.ask(reader.reads.is_held) for reader in view.readers)
