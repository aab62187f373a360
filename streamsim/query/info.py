"""The size and health of a space."""

from dataclasses import asdict
from typing import Any

from streamsim.errors import LogLostError
from streamsim.query.view import View
from streamsim.store import health, ratings, sweep
from streamsim.store.definition import FORMAT
from streamsim.store.log import Log, backlog
from streamsim.store.positions import order
from streamsim.store.shard import State, pairs


def info(view: View) -> dict[str, Any]:
    catalog, log = view.catalog, Log(view.catalog)
    states = [State.parse(pairs(r.read(("HGETALL", r.keys.state))[0])) for r in view.shards]
    slowest = min(states, key=lambda state: order(state.position))
    extent = log.extent(slowest.position)
    servers = health.inspect_all([catalog.link, *(reader.shard.link for reader in view.shards)])
    problems = [problem for server in servers for problem in server.problems()]
    try:
        log.check(view.shards[states.index(slowest)].shard)
    except LogLostError as error:
        problems.append(str(error))
    if sweep.abandoned(catalog):
        problems.append("an interrupted rebuild or restore left a copy behind; run it again")
    first = view.shards[0]
    steps = ratings.parse_range(first.read(*ratings.ask_range(first.keys.histogram)))
    tightest = min(servers, key=lambda server: server.headroom_bytes or 0)
    return {
        "space": catalog.name,
        "exists": view.exists,
        "format": FORMAT,
        **asdict(view.settings),
        "users": slowest.users,
        "items": slowest.items,
        "ratings": slowest.ratings,
        "rating_range": [view.settings.precision.to_rating(s) for s in steps] if steps else None,
        "events": slowest.events,
        "rejected": slowest.rejected,
        "outdated": slowest.outdated,
        "position": slowest.position,
        "backlog": backlog(extent, slowest),
        "lag_seconds": extent.waiting_ms / 1000,
        "workers": len(catalog.workers.alive()),
        "server": catalog.server.where,
        "persistence": tightest.persistence,
        "memory_used_bytes": sum(server.used_bytes for server in servers),
        "memory_headroom_bytes": tightest.headroom_bytes,
        "problems": problems,
    }
