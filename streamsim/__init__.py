"""Exact, always-current similarity of users and items from a stream of ratings, on Redis.

>>> space = connect("memory://")
>>> _ = space.rate_many([("ann", i, r) for i, r in enumerate([5, 3, 2.5])])
>>> _ = space.rate_many([("bob", i, r) for i, r in enumerate([4, 3, 2])])
>>> space.wait()
>>> round(space.users.similarity("ann", "bob").value, 4)
0.9449
"""

from streamsim.client.space import Space, connect
from streamsim.client.worker import Worker
from streamsim.errors import InputError, RetryableError, StreamsimError
from streamsim.measures.sequences import pearson
from streamsim.query.neighbors import Neighbor
from streamsim.query.pairs import Similarity, Stats
from streamsim.query.popular import Popular
from streamsim.query.predict import Prediction
from streamsim.query.recommend import Recommendation
from streamsim.query.related import Related

__all__ = [
    "InputError",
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
]
