"""Random faults under load, ending in a comparison with a fresh computation.

`scripts/soak` runs this.
"""

import argparse
import itertools
import random
import shutil
import signal
import time
from collections import Counter

import streamsim
from streamsim import RetryableError
from streamsim.events.settings import Settings
from streamsim.format.positions import order
from streamsim.store import generations
from streamsim.store.log import Log
from tests.support.model import assert_matches
from tests.support.proxy import Proxy
from tests.support.servers import RedisServer, until
from tests.support.stalls import REBUILD_POINTS, VERIFY_POINTS, stalled
from tests.support.streams import StreamModel
from tests.support.workers import Load, Processes


class Faults:
    """Each public method causes one fault, and checks that it happened."""

    def __init__(self, server, proxy, processes, space, reader, load, draw):
        self._server, self._proxy, self._processes = server, proxy, processes
        self._space, self._load, self._draw = space, load, draw
        self._reader, self._numbers = reader, itertools.count()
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
        command = self._draw.choice([b"EXEC\r", b"APPEND\r", b"lane:", b"SETRANGE\r"])
        self._proxy.lose_reply_to = b"\n" + command
        until(lambda: self._proxy.lost > lost)

    def flush_the_scripts(self):
        def misses():
            return self._server.client.info("errorstats").get("errorstat_NOSCRIPT", {}).get("count")

        before = misses()
        self._server.client.script_flush()
        until(lambda: misses() != before)

    def fill_the_memory(self):
        retries = self._load.retries
        self._server.client.config_set("maxmemory", 1)
        until(lambda: self._load.retries > retries + 5)
        self._server.client.config_set("maxmemory", 0)

    def rebuild(self):
        before = self._space._catalog.read()
        self._space.rebuild(shards=self._draw.randint(1, 3))
        assert self._space._catalog.read() != before

    def kill_a_rebuild(self):
        with self._stalled("rebuild", before=self._draw.choice(REBUILD_POINTS[2:])) as rebuild:
            rebuild.kill()
        self._await_lapse()
        assert generations.abandoned(self._space._catalog)

    def overlap_two_rebuilds(self):
        with self._stalled("rebuild", before=self._draw.choice(REBUILD_POINTS)) as first:
            self._await_lapse()
            with self._stalled("rebuild", before=self._draw.choice(REBUILD_POINTS)) as second:
                results = [job.resume() for job in self._draw.sample([first, second], 2)]
        assert all(isinstance(each, Settings | RetryableError) for each in results), results

    def erase_under_a_stalled_rebuild(self):
        user = self._newcomer()
        with self._stalled("rebuild", before=self._draw.choice(REBUILD_POINTS)) as rebuild:
            self._erase(user)
            assert isinstance(result := rebuild.resume(), Settings | RetryableError), result
        self._space.wait(apply=False, timeout=120)
        assert self._reader.users.ratings(user) == {}

    def stall_a_verify(self):
        user = self._newcomer()
        with self._stalled("verify", before=self._draw.choice(VERIFY_POINTS)) as verify:
            log = Log(self._space._catalog)
            reached = order(log.extent().last)
            self._erase(user)
            self._await_lapse()
            until(lambda: order(log.extent().first) > reached, what="the log to be trimmed")
            assert getattr(result := verify.resume(), "ok", False), result

    def overlap_a_backup(self):
        """With an erasure or a rebuild. Either it fails, or it has all that came before it."""
        path, user = self._server.folder / "backup", self._newcomer()
        with self._load.held, self._stalled("backup", path) as backup:
            rebuilt = self._draw.random() < 0.5
            if rebuilt:
                self._space.rebuild()
            self._erase(user)
            result = backup.resume()
            assert isinstance(result, RetryableError if rebuilt else int), result
            if not rebuilt:
                copy = streamsim.connect(self._server.url, "copy")
                copy.restore(path)
                copy.wait(copy.erase_user(user))
                assert_matches(copy, self._load.model)
                copy.drop()

    def roll_redis_back(self):
        """The reader has cached an id that Redis then loses, and that goes to someone else."""
        files, earlier = self._server.folder / "appendonlydir", self._server.folder / "earlier"
        with self._load.held:
            self._space.wait(apply=False, timeout=120)
            self._server.process.send_signal(signal.SIGSTOP)
            shutil.copytree(files, earlier)
            self._server.process.send_signal(signal.SIGCONT)
            lost = self._newcomer()
            self._server.kill()
            shutil.rmtree(files)
            earlier.rename(files)
            self._server.start()
            assert streamsim.connect(self._server.url).users.ratings(lost) == {}
            assert [worker.wait(60) for worker in self.workers] == [1] * len(self.workers)
            assert "rolled back" in self._space.info()["problems"][0]

            if self._draw.random() < 0.5:
                self._space.rebuild()
            else:  # as if no worker had been alive to notice
                for shard in self._space._catalog.shards(self._space._catalog.read()):
                    self._server.client.hdel(shard.keys.state, "lost")
            self.workers = [self._start() for _ in self.workers]
            self._erase(self._newcomer(also_check=lost))

    def _newcomer(self, also_check=None):
        """A user that the model does not have, so it must be erased or lost again."""
        user = f"newcomer {next(self._numbers)}"
        ratings = {f"i{item}": self._draw.randint(1, 5) for item in self._draw.sample(range(9), 3)}
        second = self._load.second
        position = self._space.rate_many((user, *rating, second) for rating in ratings.items())
        self._space.wait(position, apply=False, timeout=120)
        if also_check:
            assert self._reader.users.ratings(also_check) == {}
        assert self._reader.users.ratings(user) == ratings
        return user

    def _erase(self, user):
        self._space.wait(self._space.erase_user(user), apply=False, timeout=120)

    def _stalled(self, *job, **options):
        return stalled(self._server.url, "default", *job, **options)

    def _await_lapse(self):
        until(lambda: not self._space._catalog.pins.alive(), what="a pin to lapse")

    def _start(self):
        """A worker that finds no Redis at its start exits, so let it get past that."""
        with (self._server.folder / "workers.log").open("a") as log:
            worker = self._processes.start(stderr=log)
        until(lambda: self._is_registered(worker))
        return worker

    def _is_registered(self, worker):
        return any(f":{worker.pid}:" in name for name in self._space._catalog.workers.alive())

    def _replace(self, how, outcomes):
        worker = self.workers.pop(0)
        worker.send_signal(how)
        assert worker.wait() in outcomes
        self.workers.append(self._start())


def soak(count, seed, windowed=False, report=print):
    """Returns how often each fault was caused."""
    settings = {"window": 400, "repeats": "add"} if windowed else {}
    model = StreamModel(**settings) if windowed else None
    draw, caused = random.Random(seed), Counter()
    names = [name for name in vars(Faults) if not name.startswith("_")]
    with (
        RedisServer("--appendonly", "yes", "--appendfsync", "always") as server,
        Proxy(server) as proxy,
        Processes(proxy.url, "default") as processes,
    ):
        space = streamsim.connect(server.url, compare="both", shards=2, decimals=4, **settings)
        space.create()
        reader = streamsim.connect(server.url)  # it outlives every fault
        with Load(
            streamsim.connect(proxy.url), users=60, items=40, pause=0.03, model=model
        ) as load:
            faults = Faults(server, proxy, processes, space, reader, load, draw)
            while caused.total() < count:
                for name in draw.sample(names, len(names))[: count - caused.total()]:
                    time.sleep(draw.uniform(0, 0.3))
                    try:
                        getattr(faults, name)()
                        assert all(worker.poll() is None for worker in faults.workers)
                    except Exception as error:
                        log = (server.folder / "workers.log").read_text()[-3000:]
                        error.add_note(f"In {name}. The workers' log ends:\n{log}")
                        raise
                    caused[name] += 1
                verification = space.verify()
                assert verification.ok, verification.examples
                report(f"{caused.total()} faults, {load.events:,} events, verified")
        space.wait(apply=False, timeout=120)
        assert_matches(reader, load.model)
    return caused


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__.splitlines()[0])
    parser.add_argument("faults", type=int, nargs="?", default=200)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--windowed", action="store_true", help="with a window and added repeats")
    arguments = parser.parse_args()
    print(f"seed {arguments.seed}")
    for fault, times in soak(arguments.faults, arguments.seed, arguments.windowed).items():
        print(f"{times:5}  {fault.replace('_', ' ')}")
    print("No difference from a fresh computation.")
