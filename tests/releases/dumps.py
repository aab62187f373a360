"""A server's keys as a file that any Redis can load. Its own snapshots are not that portable."""

import gzip
import json


def save(client, path, **notes):
    keys = {key: _read(client, key) for key in sorted(client.keys()) if client.pttl(key) < 0}
    dump = {"keys": [[key, *held] for key, held in keys.items()], **notes}
    text = json.dumps(dump, default=lambda data: data.decode("latin-1"))
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


def load(client, path):
    """Returns the notes that were saved with the keys."""
    dump = json.loads(gzip.decompress(path.read_bytes()))
    for key, kind, value in _as_bytes(dump.pop("keys")):
        if kind == b"stream":
            entries, last, added = value
            for position, fields in entries:
                client.execute_command("XADD", key, position, *fields)
            client.execute_command("XSETID", key, last, "ENTRIESADDED", added)
        else:
            client.execute_command(_WRITE[kind], key, *value)
    return dump


_WRITE = {b"string": "SET", b"hash": "HSET", b"set": "SADD", b"list": "RPUSH", b"zset": "ZADD"}


def _read(client, key):
    """A key's type, and the arguments that write it again."""
    match kind := client.type(key):
        case b"string":
            return kind, [client.get(key)]
        case b"hash":
            return kind, _flat(client.hgetall(key).items())
        case b"set":
            return kind, sorted(client.smembers(key))
        case b"list":
            return kind, client.lrange(key, 0, -1)
        case b"zset":
            return kind, _flat(each[::-1] for each in client.zrange(key, 0, -1, withscores=True))
    info = client.xinfo_stream(key)
    entries = [(position, _flat(fields.items())) for position, fields in client.xrange(key)]
    return kind, [entries, info["last-generated-id"], info["entries-added"]]


def _flat(pairs):
    return [word for pair in pairs for word in pair]


def _as_bytes(value):
    if isinstance(value, list):
        return list(map(_as_bytes, value))
    return value.encode("latin-1") if isinstance(value, str) else value
