"""Reading a large hash without holding up other clients."""

from streamsim.errors import ServerError
from streamsim.store.link import Link
from streamsim.store.requests import pairs


def scan_hash(link: Link, key: bytes) -> dict[bytes, bytes]:
    found, cursor = {}, None
    try:
        while cursor != b"0":
            cursor, flat = link.call("HSCAN", key, cursor or 0, "COUNT", 2000)
            found.update(pairs(flat))
    except ServerError:  # a worker's ACL need not have HSCAN, and it must be able to upgrade
        return pairs(link.call("HGETALL", key))
    return found
