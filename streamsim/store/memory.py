"""How much memory a server has left."""

from typing import NamedTuple

_RESERVE, _MACHINE_RESERVE = 0.05, 0.2
_OVERDRAFT, _LEAST_OVERDRAFT_BYTES = 0.25, 64_000_000


class Memory(NamedTuple):
    used_bytes: int
    """As they count against the limit."""
    limit_bytes: int
    """`maxmemory`, or else the machine's memory."""
    reserve_bytes: int
    """Kept for commits in progress and for erasures, and for whatever else is on the machine."""

    @classmethod
    def parse(cls, info: dict[str, str]) -> "Memory | None":
        """From the `memory` section of INFO, if that gives a limit."""
        used = int(info.get("used_memory", 0)) - int(info.get("mem_not_counted_for_evict", 0))
        if limit := int(info.get("maxmemory", 0)):
            return cls(used, limit, int(limit * _RESERVE))
        if limit := int(info.get("total_system_memory", 0)):
            return cls(used, limit, int(limit * _MACHINE_RESERVE))
        return None

    @property
    def headroom_bytes(self) -> int:
        return max(0, self.limit_bytes - self.used_bytes)

    @property
    def free_bytes(self) -> int:
        """What ratings and pairs may still take. It is negative once they are into the reserve."""
        return self.limit_bytes - self.reserve_bytes - self.used_bytes

    @property
    def overdraft_bytes(self) -> int:
        """How far past the limit a worker may go, to finish a batch or to reach an erasure."""
        return max(int(self.limit_bytes * _OVERDRAFT), _LEAST_OVERDRAFT_BYTES)
