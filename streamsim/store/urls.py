"""Reading URLs. No message repeats one, since it may hold a password."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import unquote

import redis
from redis.connection import parse_url

from streamsim.errors import InputError, quote
from streamsim.store.link import Connection

Url: TypeAlias = str | os.PathLike[str] | None

_DEFAULTS: dict[str, Any] = {
    "driver_info": None,
    "socket_connect_timeout": 5,
    "socket_read_size": 256 * 1024,
    "socket_timeout": 15,
}
_FIXED = {"protocol": 2, "decode_responses": False}
_BARE_ADDRESS = re.compile(r"([^/]*@)?([\w.-]*|\[[\da-fA-F:]+\]):\d+(/\d*)?|localhost|[\d.]{7,15}")
# redis-py would take a missing host for localhost, and a path that is no number for database 0.
# An unescaped / ? or # in a password fails here too, as it ends the address early.
_NETWORK_URL = re.compile(
    r"(?P<scheme>rediss?)(?:\+(?P<topology>cluster|sentinel))?://(?P<login>[^/?#]*@)?"
    r"(?P<hosts>[^/?#@:][^/?#@]*)(?:/(?P<service>[^/?#@]+)(?=$|[/?]))??(?P<rest>(?:/\d*)?(?:\?[^=@]*=.*)?)"
)
_FORMS = {
    None: "redis://[USER:PASSWORD@]HOST[:PORT][/DB]",
    "cluster": "redis+cluster://[USER:PASSWORD@]HOST:PORT[,HOST:PORT]",
    "sentinel": "redis+sentinel://[USER:PASSWORD@]HOST:PORT[,HOST:PORT]/SERVICE[/DB]",
}


class Address(NamedTuple):
    topology: str | None
    nodes: list[dict[str, Any]]
    """For each host, the arguments for `dial`."""
    service: str
    replicas: int
    sentinel_login: dict[str, Any]

    @property
    def where(self) -> str:
        return ",".join(node.get("path") or f"{node['host']}:{node['port']}" for node in self.nodes)


def resolve(url: Url) -> str | Path:
    """A URL, or the private server's folder."""
    if url is not None and not isinstance(url, str | os.PathLike):
        raise InputError(f"url must be text or a path, not a {type(url).__name__}")
    if url == "":
        raise InputError("the URL is empty; give one, or leave it out for the default folder")
    text = os.fspath(url or os.environ.get("STREAMSIM_URL", ""))
    if not text:
        from platformdirs import user_data_path

        return user_data_path("streamsim")
    if "://" in text:
        return text.strip()
    looks_like_url = _BARE_ADDRESS.fullmatch(text) or re.match(r"(rediss?|unix|memory):", text)
    if looks_like_url and not isinstance(url, os.PathLike):
        raise InputError(
            "that looks like a server's address, but is not a URL; write redis://HOST:PORT, "
            "or start with ./ if it is a folder"
        )
    return Path(os.path.expanduser(text))  # noqa: PTH111  (leaves an unknown ~name as it is)


def parse(url: str) -> Address:
    scheme = url.partition("://")[0]
    if not (known := re.fullmatch(r"unix|rediss?(?:\+(cluster|sentinel))?", scheme)):
        raise InputError(
            f"the URL scheme {quote(scheme.rpartition('@')[2])} is not known; use redis://, "
            "rediss://, unix://, redis+cluster://, redis+sentinel://, memory:// or a folder"
        )
    try:
        return _parse(url, known[1])
    except (ValueError, TypeError, redis.RedisError):
        raise InputError(
            f"the Redis URL is not valid; write {_FORMS[known[1]]}, "
            "with any of / ? # @ in the password percent-encoded, and check its options"
        ) from None


def _parse(url: str, topology: str | None) -> Address:
    urls, service = [url], ""
    if not re.fullmatch(r"unix://.*/.+", url):
        match = _NETWORK_URL.fullmatch(url)
        if not match or bool(match["service"]) != (topology == "sentinel"):
            raise ValueError
        hosts = match["hosts"].split(",") if topology else [match["hosts"]]
        urls = [
            f"{match['scheme']}://{match['login'] or ''}{host}{match['rest']}" for host in hosts
        ]
        service = unquote(match["service"] or "")
    nodes = []
    for each in urls:
        node: dict[str, Any] = {"connection_class": redis.Connection, **parse_url(each)}  # type: ignore[no-untyped-call]
        replicas = int(node.pop("replicas", 0))
        login = {name: node.pop(f"sentinel_{name}", None) for name in ("username", "password")}
        if "path" not in node:
            node = {"port": 26379 if topology == "sentinel" else 6379, "host": "", **node}
        timeouts = [value for name, value in node.items() if name.endswith("timeout")]
        if topology == "cluster" and node.get("db"):
            raise ValueError
        if replicas < 0 or min(timeouts, default=1) <= 0 or node.get("host") == "":
            raise ValueError
        _connection(**node)
        nodes.append(node)
    return Address(topology, nodes, service, replicas, login)


def dial(connection_class: Any, **options: Any) -> Connection:
    connection = _connection(connection_class, **options)
    connection.connect()
    connection.options = _DEFAULTS | options | _FIXED  # for `LoopLink` to open others like it
    return connection


def _connection(connection_class: Any, **options: Any) -> Connection:
    return connection_class(**(_DEFAULTS | options | _FIXED))
