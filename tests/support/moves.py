"""Making features turn wide, and narrow again, far more often than real data does."""

import random
from contextlib import contextmanager
from unittest import mock

import numpy as np

from streamsim.engine import choice
from streamsim.engine.protocol import review


@contextmanager
def restless():
    """Every batch is reviewed, and so is every pause between two."""
    with (
        mock.patch.multiple(review, _REST_SECONDS=0, _REST_FACTOR=0),
        mock.patch.object(review.Reviewer, "_stands_out", return_value=True),
    ):
        yield


@contextmanager
def wanting(wanted):
    """`wanted` says, from a feature's ordinal, whether it should be wide."""

    def by_size(outlook, _):
        return np.array([wanted(each) for each in range(len(outlook.wide))], bool)

    with restless(), mock.patch.object(choice, "by_size", by_size):
        yield


def fickle(seed):
    """Features move at random, with batches and between them."""
    draw = random.Random(seed)
    return wanting(lambda _: draw.random() < 0.2)
