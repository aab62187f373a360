"""What a server says of its memory and persistence."""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from streamsim.errors import BusyError, ServerError
from streamsim.store.link import Link
from streamsim.store.memory import Memory

_NEARLY_FULL_BYTES = 4_000_000  # a commit needs room for a slice, and for Redis's copy of it
_DEFAULT_QUERY_BYTES = 2**30
_BUSY_SECONDS = 30
_EVICTION = (
    "Redis has maxmemory-policy {}, which can silently drop stored data; "
    "set maxmemory-policy to noeviction"
)


class Health(NamedTuple):
    identity: str
    used_bytes: int
    memory: Memory | None
    """`None` if the server does not say."""
    eviction: str | None
    """The `maxmemory-policy`, if it can evict keys that have no expiry."""
    persistence: str

    @property
    def headroom_bytes(self) -> int | None:
        return self.memory.headroom_bytes if self.memory else None

    def problems(self) -> list[str]:
        found = [_EVICTION.format(self.eviction)] if self.eviction else []
        memory = self.memory
        if memory and (memory.free_bytes <= 0 or memory.headroom_bytes < _NEARLY_FULL_BYTES):
            found.append(
                "Redis's memory is full, or nearly: new events are refused and workers wait; "
                "raise its maxmemory or drop a space"
            )
        return found


def await_ready(link: Link) -> None:
    """Wait for a while if the server is busy, and check its version."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while time.monotonic() < deadline:
        with suppress(BusyError):
            return _require_version(link)
        time.sleep(0.1)
    return _require_version(link)


def _require_version(link: Link) -> None:
    """An older Redis does not count a stream's entries, so a loss could not be told."""
    version = info(link, "server").get("redis_version", "7")
    if int(version.partition(".")[0]) < 7:
        raise ServerError(
            f"the server is Redis {version}, and streamsim needs Redis 7 or later, or Valkey; "
            "upgrade it, or give the URL of another"
        )


def history(link: Link) -> str:
    """Changes whenever the server may have gone back in time. Empty if it does not say."""
    found = info(link, "server", "replication")
    return found.get("run_id", "") + found.get("master_replid", "")


def write_limit_bytes(link: Link) -> int:
    """How much one transaction may hold, with room to spare, before the server hangs up."""
    try:
        _, limit = link.call("CONFIG", "GET", "client-query-buffer-limit")
    except (ServerError, ValueError):  # managed services refuse CONFIG
        limit = _DEFAULT_QUERY_BYTES
    return int(limit) // 4


def require_safe(link: Link) -> Memory | None:
    """Raise if the server could evict what is written to it. Returns `memory`, which it reads."""
    found = info(link, "memory")
    if policy := _evicting(found):
        raise ServerError(_EVICTION.format(policy))
    return Memory.parse(found)


def memory(link: Link) -> Memory | None:
    return Memory.parse(info(link, "memory"))


def inspect(link: Link) -> Health:
    found = info(link, "server", "memory", "persistence")
    return Health(
        found.get("run_id", ""),
        int(found.get("used_memory", 0)),
        Memory.parse(found),
        _evicting(found),
        _persistence(link, found),
    )


def inspect_all(links: Iterable[Link]) -> list[Health]:
    """Each server behind these links, once."""
    return list({health.identity: health for health in map(inspect, dict.fromkeys(links))}.values())


def _evicting(info: dict[str, str]) -> str | None:
    """A volatile-* policy takes only keys with an expiry. Of ours, those are mere timers."""
    policy = info.get("maxmemory_policy", "")
    return policy if policy.startswith("allkeys") else None


def info(link: Link, *sections: str) -> dict[str, str]:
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
