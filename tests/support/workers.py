"""Workers in threads and in processes. Run as a module, this is a worker with tiny slices,
which moves some features every second.
"""

import logging
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import streamsim
from streamsim.engine.tuning import Tuning
from streamsim.service.signals import stop_on_signal
from tests.support.histories import random_events
from tests.support.model import Model
from tests.support.moves import wanting
from tests.support.servers import until

SMALL = Tuning(page_cells=8, slice_bytes=8000, least_tail=6)


@contextmanager
def running(worker):
    """Yields a list that receives whatever ends the worker."""
    errors = []

    def run():
        try:
            worker.run()
        except streamsim.StreamsimError as error:
            errors.append(error)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield errors
    finally:
        worker.stop()
        thread.join()


class Processes:
    """Worker processes, all ended on the way out."""

    def __init__(self, url, space):
        self._command = [sys.executable, "-m", __name__, str(url), space]
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.wait()

    def start(self, **options):
        self._started.append(
            subprocess.Popen(self._command, cwd=Path(__file__).parents[2], **options)
        )
        return self._started[-1]


class Load:
    """A producer that keeps a model of all that was acknowledged, and resends what was not."""

    def __init__(self, space, users=25, items=25, pause=0.01, model=None):
        """With a model of its own, the items change as time goes on."""
        self.model, self.retries, self.events = model or Model(), 0, 0
        self.second, self._drifts = 1, model is not None
        self._space, self._shape, self._pause = space, (users, items), pause
        self._stop, self._error = threading.Event(), None
        self._thread = threading.Thread(target=self._produce)
        self.held = threading.Lock()
        """Whoever has this keeps the producer waiting, with all that it sent acknowledged."""

    def __enter__(self):
        self._thread.start()
        until(lambda: self.events or self._error)
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        if self._error:
            raise self._error

    def _produce(self):
        try:
            for second in count(1):
                events = [(*event, second) for event in random_events(second, 20, *self._shape)]
                if self._drifts:
                    events = [(u, f"i{int(i[1:]) + second // 20}", *rest) for u, i, *rest in events]
                rated = [event for event in events if event[2] is not None]
                with self.held:
                    self._send(rated, self._space.rate_many, rated)
                    for user, item, _, _ in (event for event in events if event[2] is None):
                        removal = user, item, None, second
                        self._send([removal], self._space.unrate, user, item, second)
                    self.second = second
                if self._stop.wait(self._pause):
                    return
        except BaseException as error:
            self._error = error

    def _send(self, events, call, *arguments):
        deadline = time.monotonic() + 60
        while True:
            try:
                call(*arguments, key=self.events)
                break
            except streamsim.RetryableError:
                assert time.monotonic() < deadline
                self.retries += 1
                time.sleep(0.02)
        for event in events:
            self.model.rate(*event)
        self.events += len(events)


def mid_batch(space):
    """Whether a batch is partly written."""
    shards = space._catalog.shards(space._catalog.existing())
    return any(int(shard.link.call("HGET", shard.keys.state, "step") or 0) for shard in shards)


def lease_holders(space):
    shards = space._catalog.shards(space._catalog.existing())
    return [shard.link.call("GET", shard.keys.lease) for shard in shards]


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    worker = streamsim.Worker(streamsim.connect(*sys.argv[1:]), tuning=SMALL)
    stop_on_signal(worker.stop)
    with wanting(lambda ordinal: (ordinal + int(time.time())) % 5 == 0):
        worker.run()
