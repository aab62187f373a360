"""Ranks, for Spearman's correlation."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def centred_ranks(groups: NDArray[Any], values: NDArray[Any]) -> NDArray[np.float64]:
    """Twice each value's rank in its group, less the mean of those. Ties share their mean rank.

    That is how many in the group are below it, less how many are above it.

    >>> centred_ranks(np.array([0, 0, 0, 1]), np.array([5, -1, 5, 2])).tolist()
    [1.0, -2.0, 1.0, 0.0]
    """
    keys = (groups.astype(np.int64) << 32) + values
    _, which, ties = np.unique(keys, return_inverse=True, return_counts=True)
    sizes = np.bincount(groups)
    doubled: NDArray[Any] = (2 * ties.cumsum() - ties)[which] - (2 * sizes.cumsum() - sizes)[groups]
    return doubled.astype(float)
