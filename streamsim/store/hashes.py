"""Reading a large hash without holding up other clients."""

from collections.abc import Iterator

from streamsim.errors import ServerError
from streamsim.store.link import Link
from streamsim.store.requests import pairs


def scan(link: Link, key: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Its fields and values. A field may come twice."""
    cursor = None
    while cursor != b"0":
        cursor, flat = link.call("HSCAN", key, cursor or 0, "COUNT", 2000)
        yield from zip(flat[::2], flat[1::2], strict=True)


def scan_hash(link: Link, key: bytes) -> dict[bytes, bytes]:
    try:
        return dict(scan(link, key))
    except ServerError:  # a worker's ACL need not have HSCAN, and it must be able to upgrade
        return pairs(link.call("HGETALL", key))
