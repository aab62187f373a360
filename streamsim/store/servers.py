"""From a URL to the server that it names."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import redis
from redis.connection import parse_url

from streamsim.errors import InputError, quote
from streamsim.store.link import Connection, Link
from streamsim.store.local import LocalServer

Url: TypeAlias = str | os.PathLike[str] | None

_OPTIONS: dict[str, Any] = {
    "driver_info": None,
    "socket_connect_timeout": 5,
    "socket_read_size": 256 * 1024,
    "socket_timeout": 15,
}
_HOST_AND_PORT = re.compile(r"([^/]*@)?([\w.-]*|\[[\da-fA-F:]+\]):\d+(/\d*)?|localhost|[\d.]{7,15}")
_ADDRESS = re.compile(r"unix://.*/.+|rediss?://([^/?#]*@)?[^/?#@:][^/?#@]*(/\d*)?(\?[^=@]*=.*)?")


class Server:
    """One Redis."""

    patience_seconds = 0.5
    """How long a call keeps trying before it reports that Redis cannot be reached."""
    trim_grace_seconds = 0.0
    """How long applied events stay in the log. One server can only lose both, or neither."""

    def __init__(self, dial: Callable[[], Connection], where: str) -> None:
        self._dial = dial
        self.where = where
        """The address, without credentials."""
        self._links: dict[str, Link] = {}

    def link(self, tag: str) -> Link:
        """The link for the keys with this hash tag."""
        if tag not in self._links:
            self._links[tag] = Link(partial(self.dial, tag), self.where, self.patience_seconds)
        return self._links[tag]

    def links_to_all(self, tag: str) -> list[Link]:
        """A link to each server that may hold keys."""
        return [self.link(tag)]

    def dial(self, tag: str) -> Connection:
        return self._dial()

    def close(self) -> None:
        for link in list(self._links.values()):
            link.close()


def open_server(url: Url) -> Server:
    if folder := folder_of(url):
        local = LocalServer(folder)
        return Server(
            partial(local.connect, lambda path: dial(redis.UnixDomainSocketConnection, path=path)),
            str(local.folder),
        )
    url = _or_default(url)
    scheme = url.partition("://")[0]
    if scheme == "memory":
        import fakeredis

        fake = partial(dial, fakeredis.FakeRedisConnection, server=fakeredis.FakeServer())
        return Server(fake, "memory://")
    if scheme not in ("redis", "rediss", "unix"):
        raise InputError(
            f"the URL scheme {quote(scheme)} is not known; use redis://, rediss://, unix://, "
            "memory:// or a folder"
        )
    options = url_options(url)
    where = options.get("path") or f"{options.get('host', 'localhost')}:{options.get('port', 6379)}"
    return Server(partial(dial, **options), where)


def folder_of(url: Url) -> Path | None:
    """The private server's folder, if that is what `url` names."""
    text = _or_default(url)
    if "://" in text:
        return None
    if not isinstance(url, os.PathLike) and (
        _HOST_AND_PORT.fullmatch(text) or re.match(r"(rediss?|unix|memory):", text)
    ):
        raise InputError(
            "that looks like a server's address, but is not a URL; write redis://HOST:PORT, "
            "or start with ./ if it is a folder"
        )
    return Path(os.path.expanduser(text))  # noqa: PTH111  (leaves an unknown ~name as it is)


def url_options(url: str) -> dict[str, Any]:
    """The arguments for `dial` that a URL holds. No message repeats it: it may hold a password."""
    try:
        options: dict[str, Any] = {"connection_class": redis.Connection, **parse_url(url)}  # type: ignore[no-untyped-call]
        _connection(**options)
        # redis-py would take a missing host for localhost, and a path that is no number for 0.
        # An unescaped / ? or # in a password is caught here too, as it ends the address early.
        timeouts = (value for name, value in options.items() if name.endswith("timeout"))
        if _ADDRESS.fullmatch(url) and min(timeouts, default=1) > 0:
            return options
    except (ValueError, TypeError, redis.RedisError):
        pass
    raise InputError(
        "the Redis URL is not valid; write redis://[USER:PASSWORD@]HOST[:PORT][/DB], "
        "with any of / ? # @ in the password percent-encoded"
    )


def dial(connection_class: Any, **options: Any) -> Connection:
    connection = _connection(connection_class, **options)
    connection.connect()
    return connection


def _connection(connection_class: Any, **options: Any) -> Connection:
    return connection_class(**(_OPTIONS | options | {"protocol": 2, "decode_responses": False}))


def _or_default(url: Url) -> str:
    if url is not None and not isinstance(url, str | os.PathLike):
        raise InputError(f"url must be text or a path, not a {type(url).__name__}")
    if url == "":
        raise InputError("the URL is empty; give one, or leave it out for the default folder")
    if text := os.fspath(url or os.environ.get("STREAMSIM_URL", "")):
        return text.strip() if "://" in text else text
    from platformdirs import user_data_dir

    return user_data_dir("streamsim")
