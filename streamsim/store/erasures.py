"""What remains of an erased id: a keyed hash of it, and the time."""

from hashlib import blake2b

from streamsim.store.definition import Definition


def mark(definition: Definition, kind: int, name: bytes) -> str:
    """The id's field in a shard's `erased` hash."""
    key = definition.secrets[0].encode()
    return blake2b(b"%d%b" % (kind, name), key=key, digest_size=16).hexdigest()
