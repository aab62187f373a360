"""Reading a large hash without holding up other clients."""

from collections.abc import Iterator, Sequence

from streamsim.errors import ServerError
from streamsim.store.link import Link
from streamsim.store.shard import pairs

_FIELDS_A_READ = 2000


def read_fields(link: Link, key: bytes, fields: Sequence[object]) -> Iterator[bytes | None]:
    for at in range(0, len(fields), _FIELDS_A_READ):
        yield from link.call("HMGET", key, *fields[at : at + _FIELDS_A_READ])


def scan(link: Link, key: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Its fields and values. A field may come twice."""
    cursor = None
    while cursor != b"0":
        cursor, flat = link.call("HSCAN", key, cursor or 0, "COUNT", _FIELDS_A_READ)
        yield from zip(flat[::2], flat[1::2], strict=True)


def scan_hash(link: Link, key: bytes) -> dict[bytes, bytes]:
    try:
        return dict(scan(link, key))
    except ServerError:  # a worker's ACL need not have HSCAN, and it must be able to upgrade
        return pairs(link.call("HGETALL", key))
