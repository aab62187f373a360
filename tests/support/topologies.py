"""A real cluster and a real Sentinel group, on loopback."""

from contextlib import ExitStack, contextmanager, suppress

import redis

from streamsim.format.keys import slot
from tests.support.servers import RedisServer, free_port, until

QUICK_SYNC = "--repl-diskless-sync-delay", 0


def in_sync(replica):
    return replica.client.info("replication").get("master_link_status") == "up"


def command(node, *words):
    return node.client.execute_command(*words)


class Cluster:
    def __init__(self, nodes):
        self.nodes = nodes
        self.url = "redis+cluster://" + ",".join(f"127.0.0.1:{node.port}" for node in nodes[:2])

    def primaries(self):
        alive = (node for node in self.nodes if node.process.poll() is None)
        return [node for node in alive if node.client.role()[0] == b"master"]

    def owner(self, tag):
        ranges = command(self.primaries()[0], "CLUSTER", "SLOTS")
        port = next(entry[2][1] for entry in ranges if entry[0] <= slot(tag) <= entry[1])
        return next(node for node in self.nodes if node.port == port)

    def settle(self):
        """Until every node knows of three primaries that each have a replica in step."""

        def settled(node):
            ranges = command(node, "CLUSTER", "SLOTS")
            replicated = all(len(entry) == 4 for entry in ranges)
            healthy = b"cluster_state:ok" in command(node, "CLUSTER", "INFO")
            return healthy and replicated and (node in self.primaries() or in_sync(node))

        for node in self.primaries():  # a replica is listed only once it has been sent something
            with suppress(redis.RedisError):
                node.client.publish("settle", "")
        until(lambda: all(map(settled, self.nodes)), what="the cluster to settle")

    def migrate(self, tag, halfway):
        """Move a tag's slot to another primary, calling `halfway` while both hold keys."""
        number, source = slot(tag), self.owner(tag)
        target = next(node for node in self.primaries() if node is not source)
        ids = [command(node, "CLUSTER", "MYID") for node in (source, target)]
        command(target, "CLUSTER", "SETSLOT", number, "IMPORTING", ids[0])
        command(source, "CLUSTER", "SETSLOT", number, "MIGRATING", ids[1])
        moved = 0
        while keys := command(source, "CLUSTER", "GETKEYSINSLOT", number, 20):
            command(source, "MIGRATE", "127.0.0.1", target.port, "", 0, 5000, "KEYS", *keys)
            if (moved := moved + 1) == 1:
                halfway()
        for node in target, source:
            command(node, "CLUSTER", "SETSLOT", number, "NODE", ids[1])
        until(lambda: self.owner(tag) is target)
        return moved


@contextmanager
def cluster():
    with ExitStack() as stack:
        nodes, buses = [], [free_port() for _ in range(6)]
        for bus in buses:
            options = (
                "--cluster-enabled",
                "yes",
                "--cluster-port",
                bus,
                "--cluster-node-timeout",
                1500,
            )
            options += "--repl-ping-replica-period", 1, *QUICK_SYNC
            nodes.append(stack.enter_context(RedisServer(*options, port=free_port())))
        for at, node in enumerate(nodes):
            command(node, "CLUSTER", "SET-CONFIG-EPOCH", at + 1)
            if at < 3:
                command(
                    node, "CLUSTER", "ADDSLOTSRANGE", 16384 * at // 3, 16384 * (at + 1) // 3 - 1
                )
        for at, node in enumerate(nodes):
            for other, bus in zip(nodes[:at], buses, strict=False):
                command(node, "CLUSTER", "MEET", "127.0.0.1", other.port, bus)
        for primary, replica in zip(nodes[:3], nodes[3:], strict=True):
            id = command(primary, "CLUSTER", "MYID")
            until(lambda id=id, replica=replica: id in command(replica, "CLUSTER", "NODES"))
            command(replica, "CLUSTER", "REPLICATE", id)
        (found := Cluster(nodes)).settle()
        yield found


@contextmanager
def sentinel_group(replicas):
    """Yields the URL, the primary and its replicas."""
    with ExitStack() as stack:
        primary = stack.enter_context(RedisServer(*QUICK_SYNC, port=free_port()))
        following = "--replicaof", "127.0.0.1", primary.port, *QUICK_SYNC
        others = [
            stack.enter_context(RedisServer(*following, port=free_port())) for _ in range(replicas)
        ]
        until(lambda: all(map(in_sync, others)))
        # A replica's link is up before the primary starts streaming to it.
        primary.client.set("streaming", 1)
        until(lambda: all(other.client.get("streaming") for other in others))
        config = f"sentinel monitor main 127.0.0.1 {primary.port} 1\n"
        config += "sentinel down-after-milliseconds main 700\n"
        sentinel = stack.enter_context(RedisServer("--sentinel", port=free_port(), config=config))

        def usable():
            found = (
                dict(zip(r[::2], r[1::2], strict=True))
                for r in command(sentinel, "SENTINEL", "REPLICAS", "main")
            )
            return sum(each[b"master-link-status"] == b"ok" for each in found) == replicas

        until(usable)
        yield f"redis+sentinel://127.0.0.1:{sentinel.port}/main", primary, others
