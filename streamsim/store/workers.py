"""Which workers are alive: a sorted set, scored by when each one's registration runs out."""

from streamsim.store.catalog import Catalog
from streamsim.store.lease import LEASE_MS


def alive(catalog: Catalog, renewing: str | None = None) -> list[str]:
    """The live workers' names in order, after registering the one that is `renewing`."""
    key = catalog.keys.workers
    seconds, micros = catalog.link.call("TIME")
    now_ms = int(seconds) * 1000 + int(micros) // 1000
    renewal = [
        ("ZREMRANGEBYSCORE", key, "-inf", now_ms),
        ("ZADD", key, now_ms + LEASE_MS, renewing),
        ("PEXPIRE", key, LEASE_MS),
    ]
    replies = catalog.link.batch(
        [*(renewal if renewing else []), ("ZRANGEBYSCORE", key, now_ms, "+inf")]
    )
    return sorted(name.decode() for name in replies[-1])


def leave(catalog: Catalog, name: str) -> None:
    catalog.link.call("ZREM", catalog.keys.workers, name)
