"""Applies one shard and no other, as a worker with a core to itself would.

Each line of input applies what is waiting, and is answered with the CPU seconds that took.
"""

import sys
import time

import streamsim
from streamsim.engine.protocol.consumer import Consumer
from streamsim.engine.tuning import Tuning
from streamsim.engine.warmup import warm_up


def main(url: str, space: str, index: str) -> None:
    warm_up()
    catalog = streamsim.connect(url, space)._catalog
    definition = catalog.existing()
    consumer = Consumer(catalog, definition, catalog.shards(definition)[int(index)], Tuning())
    with consumer.turn() as turn:
        assert turn
        for _ in sys.stdin:
            started = time.process_time()
            turn.apply_next()
            print(time.process_time() - started, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
