"""Reading a large hash without holding up other clients."""

from collections.abc import Iterator

from streamsim.store.link import Link


def scan(link: Link, key: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Its fields and values. A field may come twice."""
    cursor = None
    while cursor != b"0":
        cursor, flat = link.call("HSCAN", key, cursor or 0, "COUNT", 2000)
        yield from zip(flat[::2], flat[1::2], strict=True)


def scan_hash(link: Link, key: bytes) -> dict[bytes, bytes]:
    return dict(scan(link, key))
