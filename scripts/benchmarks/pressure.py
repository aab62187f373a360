"""The latency of lookups while a worker is kept busy.

The batches come from a process of their own, so that they do not take the reader's GIL. That is
this module as a program. Arguments: FILE, and a Redis URL or the API's port.
"""

import json
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np

import streamsim
from benchmarks import ours, web
from benchmarks.processes import dialogue, python
from benchmarks.ratings import Ratings
from benchmarks.timing import seconds

# Back to back, most samples would fall between the worker's writes, and hide the stalls.
PAUSE_SECONDS = 0.001


def p99_ms(
    target: str | int,
    coming: Ratings,
    folder: Path,
    calls: Sequence[tuple[object, ...]],
    *contenders: Callable[..., object],
) -> list[float]:
    """Each contender's p99 over `calls`, repeated for as long as `coming` is being sent."""
    file = folder / "batches.json"
    file.write_text(json.dumps(list(coming.batches())))
    taken: list[list[float]] = [[] for _ in contenders]
    with ThreadPoolExecutor(1) as pool, dialogue(python("-m", __name__, file, target)) as ask:
        ask("ready")
        for arguments in calls:
            contenders[0](*arguments)
        sending = pool.submit(ask, "send")
        for arguments in cycle(calls):
            for contender, samples in zip(contenders, taken, strict=True):
                time.sleep(PAUSE_SECONDS)
                samples.append(seconds(contender, *arguments))
            if sending.done():
                break
        sending.result()
    return [1e3 * float(np.percentile(samples, 99)) for samples in taken]


def _sender(file: Path, target: str) -> Callable[[], object]:
    batches = [[tuple(event) for event in batch] for batch in json.loads(file.read_text())]
    if target.isdigit():
        client, bodies = web.Client(int(target)), list(map(web.ratings_body, batches))
        return lambda: list(map(client.post_ratings, bodies))
    space = streamsim.connect(target, space=ours.SPACE)
    return lambda: list(map(partial(ours.send, space), batches))


if __name__ == "__main__":
    send = _sender(Path(sys.argv[1]), sys.argv[2])
    for line in sys.stdin:
        if line.strip() == "send":
            send()
        print("done", flush=True)
