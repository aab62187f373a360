"""A *receipt* records that a write's key was used. A shard keeps them in a hash for each day."""

from hashlib import blake2b
from typing import NamedTuple

DAY_MS = 86_400_000
"""How long a receipt counts."""

DAYS_KEPT = 3
_GRACE_MS = 3_600_000  # for a replay of the log that is a little behind the shard


class Key(NamedTuple):
    """As an entry carries it. A large write takes several entries, and says so in each."""

    text: bytes
    first_row: int = 0
    rows: int = 0
    """Of the whole write, or 0 if this entry is all of it."""

    def digests(self) -> list[tuple[str, int]]:
        """That of the write, with its rows, and that of this part of it, with 0."""
        found = [(_digest(self.text), self.rows)]
        if self.rows:
            found.append((_digest(b"%b\xff%d" % (self.text, self.first_row)), 0))
        return found


class Receipt(NamedTuple):
    digest: str
    """Its field in the hash."""
    ms: int
    position: str
    """These two are of the entry that used the key."""
    rows: int

    @property
    def day(self) -> int:
        return self.ms // DAY_MS

    def dump(self) -> str:
        return f"{self.ms} {self.position} {self.rows}"

    @classmethod
    def parse(cls, digest: str, stored: bytes) -> "Receipt":
        ms, position, rows = stored.decode().split()
        return cls(digest, int(ms), position, int(rows))


def first_day(logged_ms: int) -> int:
    """The first whose receipts are kept, once an entry of this time has been applied."""
    return (logged_ms - DAY_MS - _GRACE_MS) // DAY_MS


def _digest(text: bytes) -> str:
    return blake2b(text, digest_size=12).hexdigest()
