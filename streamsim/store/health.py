"""What a server says of its memory and persistence."""

from collections.abc import Iterable
from typing import NamedTuple

from streamsim.errors import ServerError
from streamsim.store.link import Link

_NEARLY_FULL_BYTES = 4_000_000  # a commit needs room for a slice, and for Redis's copy of it


class Health(NamedTuple):
    identity: str
    used_bytes: int
    headroom_bytes: int | None
    """To `maxmemory`, or else to the machine's memory. `None` if the server does not say."""
    eviction: str | None
    """The `maxmemory-policy`, if it can evict keys that have no expiry."""
    persistence: str

    def problems(self) -> list[str]:
        found = [self.eviction_problem()] if self.eviction else []
        if self.headroom_bytes is not None and self.headroom_bytes < _NEARLY_FULL_BYTES:
            found.append(
                "Redis's memory is full, so new events are refused and workers wait; "
                "raise its maxmemory or drop a space"
            )
        return found

    def eviction_problem(self) -> str:
        return (
            f"Redis has maxmemory-policy {self.eviction}, which can silently drop stored data; "
            "set maxmemory-policy to noeviction"
        )


def inspect(link: Link) -> Health:
    info = _info(link)
    used = int(info.get("used_memory", 0))
    limit = int(info.get("maxmemory", 0)) or int(info.get("total_system_memory", 0))
    counted = used - int(info.get("mem_not_counted_for_evict", 0))
    policy = info.get("maxmemory_policy", "")
    return Health(
        info.get("run_id", ""),
        used,
        max(0, limit - counted) if limit else None,
        policy if policy.startswith("allkeys") and int(info.get("maxmemory", 0)) else None,
        _persistence(link, info),
    )


def inspect_all(links: Iterable[Link]) -> list[Health]:
    """Each server behind these links, once."""
    return list({health.identity: health for health in map(inspect, dict.fromkeys(links))}.values())


def _info(link: Link) -> dict[str, str]:
    try:
        text = link.call("INFO", "server", "memory", "persistence").decode(errors="replace")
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
