"""The names that `streamsim` exports."""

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
