"""Times whichever streamsim is on the path, through its public interface.

Each line of input is JSON that names a call and gives the arguments for each time that it is made.
The answer is the mean number of seconds.
"""

import json
import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any

import streamsim


def main(url: str, name: str, compare: str, home: str) -> None:
    if not streamsim.__file__.startswith(home):
        raise SystemExit(f"This should time {home}, not {streamsim.__file__}.")
    space = streamsim.connect(url, name)
    side = getattr(space, compare)

    def send(*events: Any) -> None:
        space.wait(space.rate_many(events), apply=False)

    def recommend_anew(user: str, item: str, rating: float) -> None:
        space.wait(space.rate(user, item, rating), apply=False)
        space.recommend(user)

    calls: dict[str, Callable[..., Any]] = {
        "rate": lambda *event: space.wait(space.rate(*event), apply=False),
        "batch": send,
        "backlog": send,
        "similarity": side.similarity,
        "similarities": lambda *pairs: side.similarities(pairs),
        "neighbors": side.neighbors,
        "predict": space.predict,
        "recommend": space.recommend,
        "recommend anew": recommend_anew,
    }
    for call, each_time in map(json.loads, sys.stdin):
        start = perf_counter()
        for arguments in each_time:
            calls[call](*arguments)
        print((perf_counter() - start) / len(each_time), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
