"""Exact, always-current similarity of users and items from a stream of ratings, on Redis.

>>> space = connect("memory://")
>>> _ = space.rate_many([("ann", i, r) for i, r in enumerate([5, 3, 2.5])])
>>> _ = space.rate_many([("bob", i, r) for i, r in enumerate([4, 3, 2])])
>>> space.wait()
>>> round(space.users.similarity("ann", "bob").value, 4)
0.9449
"""

import gc
from importlib import import_module

# Searching the objects that these imports make for garbage would add a fifth to their time.
_was_collecting = gc.isenabled()
gc.disable()
try:
    from streamsim.client.space import Space, connect, spaces
    from streamsim.client.worker import Worker
    from streamsim.errors import InputError, RetryableError, StreamsimError
    from streamsim.measures.sequences import pearson
    from streamsim.query.matrix import Matrix
    from streamsim.query.neighbors import Neighbor
    from streamsim.query.pairs import Similarity, Stats
    from streamsim.query.popular import Popular
    from streamsim.query.predict import Prediction
    from streamsim.query.recommend import Recommendation
    from streamsim.query.related import Related
finally:
    if not gc.get_freeze_count():  # count them as old, or they would all be searched at once
        gc.freeze()
        gc.unfreeze()
    if _was_collecting:
        gc.enable()

__all__ = [
    "InputError",
    "Matrix",
    "Neighbor",
    "Popular",
    "Prediction",
    "Recommendation",
    "Related",
    "RetryableError",
    "Similarity",
    "Space",
    "Stats",
    "StreamsimError",
    "Worker",
    "connect",
    "pearson",
    "spaces",
]


def __getattr__(name: str) -> object:
    """`streamsim.aio` is loaded when it is first used."""
    if name == "aio":
        return import_module("streamsim.aio")
    raise AttributeError(f"module 'streamsim' has no attribute {name!r}")
