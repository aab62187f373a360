"""Random faults under load, ending in a comparison with a fresh computation.

`scripts/soak` runs this.
"""

import argparse
import random
import signal
import subprocess
import time
from collections import Counter

import streamsim
from tests.support.commands import start
from tests.support.model import assert_matches
from tests.support.proxy import Proxy
from tests.support.servers import RedisServer, until
from tests.support.workers import Load, Processes


class Faults:
    """Each public method causes one fault, and checks that it happened."""

    def __init__(self, server, proxy, processes, space, load, draw):
        self._server, self._proxy, self._processes = server, proxy, processes
        self._space, self._load, self._draw = space, load, draw
        self.workers = [self._start() for _ in range(3)]

    def kill_a_worker(self):
        self._replace(signal.SIGKILL, {-signal.SIGKILL})

    def terminate_a_worker(self):
        self._replace(signal.SIGTERM, {0})

    def freeze_a_worker_past_its_lease(self):
        worker = self._draw.choice(self.workers)
        until(lambda: self._is_registered(worker))
        worker.send_signal(signal.SIGSTOP)
        until(lambda: not self._is_registered(worker))
        time.sleep(0.8)
        worker.send_signal(signal.SIGCONT)

    def kill_redis(self):
        self._server.kill()
        assert self._server.process.returncode == -signal.SIGKILL
        self._server.start()

    def cut_every_connection(self):
        until(lambda: self._server.client.client_kill_filter(_type="normal"))

    def lose_a_reply(self):
        lost = self._proxy.lost
        self._proxy.lose_reply_to = self._draw.choice([b"EXEC", b"APPEND", b"XADD", b"SETRANGE"])
        until(lambda: self._proxy.lost > lost)

    def flush_the_scripts(self):
        assert self._server.client.script_flush()

    def fill_the_memory(self):
        retries = self._load.retries
        self._server.client.config_set("maxmemory", 1)
        until(lambda: self._load.retries > retries + 5)
        self._server.client.config_set("maxmemory", 0)

    def rebuild(self):
        before = self._space.catalog.read()
        self._space.rebuild(shards=self._draw.randint(1, 3))
        assert self._space.catalog.read() != before

    def kill_a_rebuild(self):
        process = start("rebuild", "--url", self._server.url, stdout=subprocess.DEVNULL)
        until(self._space.catalog.pins.alive)
        time.sleep(self._draw.uniform(0, 0.3))
        process.kill()
        assert process.wait() in (0, -signal.SIGKILL)
        until(lambda: not self._space.catalog.pins.alive())

    def _start(self):
        """A worker that finds no Redis at its start exits, so let it get past that."""
        with (self._server.folder / "workers.log").open("a") as log:
            worker = self._processes.start(stderr=log)
        until(lambda: self._is_registered(worker))
        return worker

    def _is_registered(self, worker):
        return any(f":{worker.pid}:" in name for name in self._space.catalog.workers.alive())

    def _replace(self, how, outcomes):
        worker = self.workers.pop(0)
        worker.send_signal(how)
        assert worker.wait() in outcomes
        self.workers.append(self._start())


def soak(count, seed, report=print):
    """Returns how often each fault was caused."""
    draw, caused = random.Random(seed), Counter()
    names = [name for name in vars(Faults) if not name.startswith("_")]
    with (
        RedisServer("--appendonly", "yes", "--appendfsync", "always") as server,
        Proxy(server) as proxy,
        Processes(proxy.url, "default") as processes,
    ):
        space = streamsim.connect(server.url, compare="both", shards=2)
        space.create()
        with Load(streamsim.connect(proxy.url), users=60, items=40, pause=0.03) as load:
            faults = Faults(server, proxy, processes, space, load, draw)
            while caused.total() < count:
                for name in draw.sample(names, len(names))[: count - caused.total()]:
                    time.sleep(draw.uniform(0, 0.3))
                    getattr(faults, name)()
                    caused[name] += 1
                    alive = all(worker.poll() is None for worker in faults.workers)
                    assert alive, (server.folder / "workers.log").read_text()[-3000:]
                verification = space.verify()
                assert verification.ok, verification.examples
                report(f"{caused.total()} faults, {load.events:,} events, verified")
        space.wait(apply=False, timeout=120)
        assert_matches(space, load.model)
    return caused


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__.splitlines()[0])
    parser.add_argument("faults", type=int, nargs="?", default=200)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}")
    for fault, times in soak(arguments.faults, arguments.seed).items():
        print(f"{times:5}  {fault.replace('_', ' ')}")
    print("No difference from a fresh computation.")
