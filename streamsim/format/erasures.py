"""What remains of an erased id: a keyed hash of it, called its *mark*, and the time."""

from collections.abc import Callable, Iterable, Sequence
from hashlib import blake2b
from typing import TypeAlias
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from streamsim.events.ids import KINDS
from streamsim.events.table import Events
from streamsim.events.times import UNTIMED, whole_second

NEVER = -(2**62)
"""In place of a time: the id has not been erased."""

LookUp: TypeAlias = Callable[[list[bytes]], Iterable[bytes | None]]
"""From marks to their values in a shard's `erased` hash, or in a copy of it."""


def mark(secret: str, kind: int, name: bytes) -> bytes:
    """The id's field in a shard's `erased` hash."""
    digest = blake2b(b"%d%b" % (kind, name), key=secret.encode(), digest_size=16)
    return digest.hexdigest().encode()


def times(
    secrets: Sequence[str], kind: int, names: Sequence[bytes], look_up: LookUp
) -> NDArray[np.int64]:
    """When each id was last erased."""
    # Before ids were composed, an erasure could name the decomposed form. Its mark still counts.
    spellings = [*enumerate(names)]
    spellings += ((at, decomposed(name)) for at, name in enumerate(names) if not name.isascii())
    owners = np.array([at for at, _ in spellings], np.intp)
    erased_ms = np.full(len(names), NEVER)
    for secret in secrets:
        found = look_up([mark(secret, kind, name) for _, name in spellings])
        np.maximum.at(erased_ms, owners, [int(ms) if ms else NEVER for ms in found])
    return erased_ms


def decomposed(name: bytes) -> bytes:
    return normalize("NFD", name.decode(errors="replace")).encode()


def outlast(events: Events, secrets: Sequence[str], look_up: LookUp) -> NDArray[np.bool_]:
    """Which events are not older than an erasure of their user or item.

    An erasure has no timestamp, so it ties with a whole-second one, and the later event wins.
    An event with none always counts. Its time is moved up to the erasure's, if that is later.
    """
    rows, kept = events.rows, np.ones(len(events.rows), bool)
    for kind in KINDS:
        erased_ms = times(secrets, kind, events.names[kind], look_up)[rows[kind.noun]]
        np.maximum(rows["ms"], UNTIMED + erased_ms, out=rows["ms"], where=rows["ms"] >= UNTIMED)
        kept &= (rows["ms"] >= erased_ms) | (rows["ms"] == whole_second(erased_ms))
    return kept
