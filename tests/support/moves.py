"""Making features turn wide, and narrow again, far more often than real data does."""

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


@contextmanager
def fickle(seed):
    """Which should be wide is drawn afresh whenever the number of ratings changes."""

    def by_size(outlook, _):
        draw = np.random.default_rng([seed, int(outlook.after.degrees.sum())])
        return draw.random(len(outlook.wide)) < 0.35

    with restless(), mock.patch.object(choice, "by_size", by_size):
        yield
