"""Finding the server that holds a hash tag: one Redis, a cluster, or what Sentinel names."""

from collections.abc import Callable
from copy import copy
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import redis
from redis.sentinel import MasterNotFoundError

from streamsim.errors import UnavailableError
from streamsim.format.keys import slot
from streamsim.store import urls
from streamsim.store.link import Connection, Link, call_once
from streamsim.store.local import LocalConnection, LocalServer, folder_behind
from streamsim.store.urls import Address, Url, dial

_FAILOVER_SECONDS = 30.0
_BRIEFLY: dict[str, Any] = {"socket_timeout": 2, "socket_connect_timeout": 2}


class Server:
    """One Redis."""

    patience_seconds = 0.5
    """How long a call keeps trying before it reports that Redis cannot be reached."""
    trim_grace_seconds = 0.0
    """How long applied events stay in the log. One server can only lose both, or neither."""
    private = False
    """Whether this is a private server, whose files and settings are ours to manage."""
    divided = False
    """Whether keys with different hash tags may be on different servers."""
    primaries = 1
    """How many servers hold keys, as far as is known."""

    def __init__(
        self, dial_tag: Callable[[str], Connection], where: str, replicas: int = 0
    ) -> None:
        self.where = where
        """The address, without credentials."""
        self.replicas = replicas
        """How many must have a write before it is acknowledged."""
        self._dial_tag = dial_tag
        self._links: dict[str, Link] = {}
        self._link_class = Link

    def with_links(self, link_class: type[Link]) -> "Server":
        """The same server, over connections of their own."""
        twin = copy(self)
        twin._links, twin._link_class = {}, link_class
        return twin

    def link(self, tag: str) -> Link:
        """The link for the keys with this hash tag."""
        tag = tag if self.divided else ""
        if tag not in self._links:
            self._links[tag] = self._link_class(
                partial(self._dial_tag, tag), self.where, self.patience_seconds, self.replicas
            )
        return self._links[tag]

    def links_to_all(self, tag: str) -> list[Link]:
        """A link to each server that may hold keys."""
        return [self.link(tag)]

    def problems(self) -> list[str]:
        """What is wrong that Redis itself does not report."""
        return []

    def links(self) -> list[Link]:
        """Those that have been used."""
        return list(self._links.values())

    def close(self) -> None:
        for link in self.links():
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


class Cluster(Server):
    """Each new connection asks where to go, and links reconnect whenever they are redirected."""

    patience_seconds = _FAILOVER_SECONDS
    # A shard's node can fail over to a replica that is behind, and must then read events again.
    trim_grace_seconds = 60.0
    divided = True

    def __init__(self, address: Address) -> None:
        super().__init__(self._dial_owner, address.where, address.replicas)
        self._guides = address.nodes
        self._answered = False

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
        guide, reply = self._ask_for_slots()

        def node(host: bytes | None, port: int, *_: object) -> dict[str, Any]:
            return guide | {"host": host.decode() if host else guide["host"], "port": port}

        # Next time, start with another, in case this one is out of date.
        known = [each for each in self._guides if each is not guide]
        known += [guide, *(node(*each) for entry in reply for each in entry[2:])]
        self._guides = list({(each["host"], each["port"]): each for each in known}.values())
        self.primaries = len({tuple(primary[:2]) for _, _, primary, *_ in reply})
        return [(range(first, last + 1), node(*primary)) for first, last, primary, *_ in reply]

    def _ask_for_slots(self) -> tuple[dict[str, Any], Any]:
        """The first of the guides that answers, and its answer."""
        cause = "it has no slots"
        for guide in self._guides:
            try:
                if reply := call_once(dial(**guide | _BRIEFLY), "CLUSTER", "SLOTS"):
                    self._answered = True
                    return guide, reply
            except redis.AuthenticationError:
                raise
            except redis.ResponseError as error:
                message = f"Redis at {self.where} does not act as a cluster ({error})"
                raise UnavailableError(message) from None
            except (redis.ConnectionError, redis.TimeoutError) as error:
                cause = str(error).rstrip(". ")
        raise _undiscovered(self.where, cause, self._answered)


class _Sentinels(redis.Sentinel):
    def check_master_state(self, state: Any, service_name: str) -> bool:
        return True  # a primary that is down is worth waiting for, unlike a service that is unknown


class Sentinel(Server):
    """Each new connection asks the sentinels which server is the primary."""

    patience_seconds = _FAILOVER_SECONDS

    def __init__(self, address: Address) -> None:
        super().__init__(self._dial_primary, address.where, address.replicas)
        self._address, self._answered = address, False
        options: Any = _BRIEFLY | address.sentinel_login | {"db": 0, "protocol": 2}
        pools = (redis.ConnectionPool(**node | options) for node in address.nodes)
        self._sentinels: Any = _Sentinels([])
        self._sentinels.sentinels = [redis.Redis(connection_pool=pool) for pool in pools]

    def _dial_primary(self, _: str) -> Connection:
        first, *others = self._sentinels.sentinels
        self._sentinels.sentinels = [*others, first]  # in turn, since one may be out of date
        try:
            host, port = self._sentinels.discover_master(self._address.service)
        except MasterNotFoundError:  # its text may hold a password
            cause = "no sentinel that took the login knows the service"
            raise _undiscovered(self.where, cause, self._answered) from None
        self._answered = True
        connection = dial(**self._address.nodes[0] | {"host": host, "port": port})
        connection.send_command("ROLE")
        if connection.read_response()[0] != b"master":
            connection.disconnect()
            raise redis.ConnectionError("a failover is in progress")
        return connection


def _undiscovered(where: str, cause: str, ever_answered: bool) -> Exception:
    """A failover is worth waiting for, and a wrong URL is not."""
    if ever_answered:
        return redis.ConnectionError(cause)
    return UnavailableError(f"cannot reach Redis at {where} ({cause}); check the URL")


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
