"""Finding the server that holds a hash tag: one Redis, a cluster, or what Sentinel names."""

from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import redis

from streamsim.errors import UnavailableError
from streamsim.format.keys import slot
from streamsim.store import urls
from streamsim.store.link import Connection, Link
from streamsim.store.local import LocalConnection, LocalServer, folder_behind
from streamsim.store.urls import Address, Url, dial

_FAILOVER_SECONDS = 30.0


class Server:
    """One Redis."""

    patience_seconds = 0.5
    """How long a call keeps trying before it reports that Redis cannot be reached."""
    trim_grace_seconds = 0.0
    """How long applied events stay in the log. One server can only lose both, or neither."""
    private = False
    """Whether this is a private server, whose files and settings are ours to manage."""

    def __init__(
        self, dial_tag: Callable[[str], Connection], where: str, replicas: int = 0
    ) -> None:
        self.where = where
        """The address, without credentials."""
        self.replicas = replicas
        """How many must have a write before it is acknowledged."""
        self._dial_tag = dial_tag
        self._links: dict[str, Link] = {}

    def link(self, tag: str) -> Link:
        """The link for the keys with this hash tag."""
        if tag not in self._links:
            self._links[tag] = Link(
                partial(self._dial_tag, tag), self.where, self.patience_seconds, self.replicas
            )
        return self._links[tag]

    def links_to_all(self, tag: str) -> list[Link]:
        """A link to each server that may hold keys."""
        return [self.link(tag)]

    def problems(self) -> list[str]:
        """What is wrong that Redis itself does not report."""
        return []

    def close(self) -> None:
        for link in list(self._links.values()):
            link.close()


class _Private(Server):
    private = True

    def __init__(
        self, local: LocalServer, connect: Callable[[], Connection], where: str, replicas: int = 0
    ) -> None:
        super().__init__(lambda _: connect(), where, replicas)
        self._local = local

    def problems(self) -> list[str]:
        return self._local.problems()


class _Discovered(Server):
    """Each new connection asks where to go, and links reconnect whenever they are redirected."""

    patience_seconds = _FAILOVER_SECONDS

    def __init__(self, address: Address, dial_tag: Callable[[str], Connection]) -> None:
        super().__init__(dial_tag, address.where, address.replicas)
        self._address = address
        self._guides = address.nodes
        self._answered = False

    def _ask(self, *command: str, **login: Any) -> tuple[dict[str, Any], Any]:
        """The first of the guides that answers, and its answer."""
        for guide in (guides := self._guides):
            try:
                reply = _call_once(
                    guide | login | {"socket_timeout": 2, "socket_connect_timeout": 2}, *command
                )
            except redis.AuthenticationError:
                raise
            except (redis.ConnectionError, redis.TimeoutError) as error:
                cause = str(error).rstrip(". ")
                continue
            if reply:
                self._answered = True
                # Next time, start with another, in case this one is out of date.
                self._guides = [*(each for each in guides if each is not guide), guide]
                return guide, reply
            cause = f"{' '.join(command)} has no answer"
        if not self._answered:  # a wrong URL, not a failover, so there is no point in waiting
            raise UnavailableError(f"cannot reach Redis at {self.where} ({cause}); check the URL")
        raise redis.ConnectionError(cause)


class Cluster(_Discovered):
    # A shard's node can fail over to a replica that is behind, and must then read events again.
    trim_grace_seconds = 60.0

    def __init__(self, address: Address) -> None:
        super().__init__(address, self._dial_owner)

    def links_to_all(self, tag: str) -> list[Link]:
        ranges = {(node["host"], node["port"]): slots for slots, node in self._layout()}
        return [
            self.link(next(str(n) for n in count() if slot(str(n)) in slots))
            for slots in ranges.values()
        ]

    def _dial_owner(self, tag: str) -> Connection:
        for slots, node in self._layout():
            if slot(tag) in slots:
                return dial(**node)
        raise redis.ConnectionError(f"no node serves slot {slot(tag)}")

    def _layout(self) -> list[tuple[range, dict[str, Any]]]:
        try:
            guide, reply = self._ask("CLUSTER", "SLOTS")
        except redis.ResponseError as error:
            raise UnavailableError(
                f"Redis at {self.where} does not act as a cluster ({error})"
            ) from None

        def node(host: bytes | None, port: int, *_: object) -> dict[str, Any]:
            return guide | {"host": host.decode() if host else guide["host"], "port": port}

        known = [*self._guides, *(node(*each) for entry in reply for each in entry[2:])]
        self._guides = list({(each["host"], each["port"]): each for each in known}.values())
        return [(range(first, last + 1), node(*primary)) for first, last, primary, *_ in reply]


class Sentinel(_Discovered):
    def __init__(self, address: Address) -> None:
        super().__init__(address, self._dial_primary)

    def _dial_primary(self, _: str) -> Connection:
        question = "SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._address.service
        guide, (host, port) = self._ask(*question, db=0, **self._address.sentinel_login)
        connection = dial(**guide | {"host": host.decode(), "port": int(port)})
        connection.send_command("ROLE")
        if connection.read_response()[0] != b"master":
            connection.disconnect()
            raise redis.ConnectionError("a failover is in progress")
        return connection


def _call_once(node: dict[str, Any], *command: str) -> Any:
    connection = dial(**node)
    try:
        connection.send_command(*command)
        return connection.read_response()
    finally:
        connection.disconnect()


def open_server(url: Url) -> Server:
    place = urls.resolve(url)
    if isinstance(place, Path):
        local = LocalServer(place)
        return _Private(local, local.connect, str(local.folder))
    if place.startswith("memory://"):
        import fakeredis

        memory = fakeredis.FakeServer()
        return Server(lambda _: dial(fakeredis.FakeRedisConnection, server=memory), "memory://")
    address = urls.parse(place)
    if address.topology:
        return Cluster(address) if address.topology == "cluster" else Sentinel(address)
    (node,) = address.nodes
    if "path" in node and (folder := folder_behind(node["path"])):
        local = LocalServer(folder)
        connect = partial(dial, **node | {"connection_class": LocalConnection, "local": local})
        return _Private(local, connect, address.where, address.replicas)
    return Server(lambda _: dial(**node), address.where, address.replicas)
