"""Appending to the log in a way that can be repeated after a lost reply.

A *lane* is a name under which one process numbers writes that never overlap. The space's meta hash
has each lane's last number, and that is written together with the entries.
"""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from secrets import token_hex

from streamsim.errors import LostReplyError, UnavailableError
from streamsim.format.entries import Fields
from streamsim.store.catalog import Catalog
from streamsim.store.requests import Command, counted_words
from streamsim.store.scripts import Script

_APPEND = Script("log_append")
_PREFIX = b"lane:"
_RETRY_SECONDS, _PAUSE_SECONDS = 10.0, 0.05
_USED_SECONDS, _KEPT_SECONDS = 600, 3600


@dataclass
class _Lane:
    opened: float = field(default_factory=time.time)
    number: int = 0

    def __post_init__(self) -> None:
        self.name = b"%b%d:%b" % (_PREFIX, self.opened, token_hex(8).encode())


_idle: list[_Lane] = []
os.register_at_fork(after_in_child=_idle.clear)


def append(catalog: Catalog, entries: Sequence[Fields], packed: int) -> str:
    """Returns a position by which they are all logged."""
    lane, keys = _take(), catalog.keys
    lane.number += 1
    words = counted_words(entries)
    command = (
        b"EVALSHA",
        _APPEND.sha,
        2,
        keys.log,
        keys.meta,
        lane.name,
        lane.number,
        packed,
        *words,
    )
    try:
        return _send(catalog, command)
    except LostReplyError:
        deadline = time.monotonic() + _RETRY_SECONDS
        while time.monotonic() < deadline:
            with suppress(UnavailableError):
                return _send(catalog, command)
            catalog.link.pause(_PAUSE_SECONDS)
        raise
    finally:
        _idle.append(lane)


def forget_old(catalog: Catalog) -> None:
    """Those that nobody can be retrying in."""
    oldest = catalog.link.now_ms() // 1000 - _KEPT_SECONDS
    lanes = catalog.fields_under(_PREFIX)
    catalog.remove_fields([name for name in lanes if int(name.split(b":")[1]) < oldest])


def _take() -> _Lane:
    with suppress(IndexError):
        while True:
            if (lane := _idle.pop()).opened > time.time() - _USED_SECONDS:
                return lane
    return _Lane()


def _send(catalog: Catalog, command: Command) -> str:
    (position,) = catalog.link.write([command], once=True)
    return str(position, "ascii")
