"""What a server says of its memory and persistence."""

from collections.abc import Iterable
from typing import NamedTuple

from streamsim.errors import ServerError
from streamsim.store.link import Link

_NEARLY_FULL_BYTES = 4_000_000  # a commit needs room for a slice, and for Redis's copy of it
_EVICTION = (
    "Redis has maxmemory-policy {}, which can silently drop stored data; "
    "set maxmemory-policy to noeviction"
)


class Health(NamedTuple):
    identity: str
    used_bytes: int
    headroom_bytes: int | None
    """To `maxmemory`, or else to the machine's memory. `None` if the server does not say."""
    eviction: str | None
    """The `maxmemory-policy`, if it can evict keys that have no expiry."""
    persistence: str

    def problems(self) -> list[str]:
        found = [_EVICTION.format(self.eviction)] if self.eviction else []
        if self.headroom_bytes is not None and self.headroom_bytes < _NEARLY_FULL_BYTES:
            found.append(
                "Redis's memory is full, or nearly: new events are refused and workers wait; "
                "raise its maxmemory or drop a space"
            )
        return found


def require_safe(link: Link) -> None:
    """Raise if the server could evict what is written to it."""
    if policy := _evicting(_info(link, "memory")):
        raise ServerError(_EVICTION.format(policy))


def inspect(link: Link) -> Health:
    info = _info(link, "server", "memory", "persistence")
    used = int(info.get("used_memory", 0))
    limit = int(info.get("maxmemory", 0)) or int(info.get("total_system_memory", 0))
    counted = used - int(info.get("mem_not_counted_for_evict", 0))
    return Health(
        info.get("run_id", ""),
        used,
        max(0, limit - counted) if limit else None,
        _evicting(info),
        _persistence(link, info),
    )


def inspect_all(links: Iterable[Link]) -> list[Health]:
    """Each server behind these links, once."""
    return list({health.identity: health for health in map(inspect, dict.fromkeys(links))}.values())


def _evicting(info: dict[str, str]) -> str | None:
    """A volatile-* policy takes only keys with an expiry. Of ours, those are mere timers."""
    policy = info.get("maxmemory_policy", "")
    return policy if policy.startswith("allkeys") else None


def _info(link: Link, *sections: str) -> dict[str, str]:
    try:
        text = link.call("INFO", *sections).decode(errors="replace")
    except ServerError:  # not allowed, or not a real server
        return {}
    return dict(line.split(":", 1) for line in text.splitlines() if ":" in line)


def _persistence(link: Link, info: dict[str, str]) -> str:
    if "aof_enabled" not in info:
        return "unknown"
    aof = info["aof_enabled"] == "1"
    try:
        _, setting = link.call("CONFIG", "GET", "appendfsync" if aof else "save")
    except (ServerError, ValueError):  # managed services refuse CONFIG
        return "append-only file" if aof else "snapshots or none"
    if aof:
        return f"append-only file, appendfsync {setting.decode()}"
    return "snapshots" if setting else "none"
