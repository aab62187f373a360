"""Choosing `decimals` for a new space, from the first ratings that it is given."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamsim.errors import InputError
from streamsim.events.precision import (
    DECIMALS,
    MAX_STEPS,
    SLIGHT_SHARE,
    Precision,
)

MOST_ADDED_DECIMALS = 2
"""Unless more are named, which would leave totals a range of under 20,000."""


def fitted(precision: Precision, ratings: NDArray[Any]) -> Precision:
    """With the same decimals if that holds the ratings exactly, else the nearest that can.

    >>> fitted(Precision(4), np.array([0.00031, 0.000342])).decimals
    6
    """
    # Those outside the scale will be refused, so they have no say.
    low, high = precision.scale or (-np.inf, np.inf)
    ratings = ratings[np.isfinite(ratings) & (ratings >= low) & (ratings <= high)]
    to_hold = np.append(ratings, precision.scale or ())
    most, exact = most_decimals(to_hold), exact_decimals(to_hold)
    if precision.adds and not precision.scale and exact > MOST_ADDED_DECIMALS <= most:
        return replace(precision, decimals=MOST_ADDED_DECIMALS)  # what that spoils is refused
    if exact > most:
        _require_slight_rounding(ratings, replace(precision, decimals=most))
        return replace(precision, decimals=most)
    # Large values are counts, which may grow: leave them all the room there is.
    least = precision.decimals if most >= precision.decimals else min(most, 0)
    return replace(precision, decimals=max(exact, least))


def most_decimals(ratings: NDArray[Any]) -> int:
    """The most that leave room for the largest."""
    largest = float(abs(ratings).max(initial=0))
    for decimals in reversed(DECIMALS):
        if largest * 10.0**decimals <= MAX_STEPS:
            return decimals
    raise InputError(f"no decimals holds a rating as large as {largest:g}; rescale the ratings")


def exact_decimals(ratings: NDArray[Any]) -> int:
    """The fewest that round none of them, or one more than there can be."""
    for decimals in DECIMALS:
        with np.errstate(all="ignore"):
            scaled = abs(ratings) * 10.0**decimals
            ratings = ratings[abs(scaled - np.rint(scaled)) > 1e-12 * scaled]
        if not len(ratings):
            return decimals
    return DECIMALS.stop


def _require_slight_rounding(ratings: NDArray[Any], precision: Precision) -> None:
    if not len(ratings):
        return
    low, high, decimals = float(ratings.min()), float(ratings.max()), precision.decimals
    _, doubtful = precision.round(ratings)
    changed = next(filter(precision.objection, ratings[doubtful].tolist()), None)
    if changed is not None:
        harm = f"change {changed} by more than {SLIGHT_SHARE:.0%}"
    elif 0 < SLIGHT_SHARE * (high - low) < precision.step / 2:
        harm = "hide the differences between them"
    elif decimals < 0:
        harm = "round whole numbers"
    else:
        return
    raise InputError(
        f"no decimals holds these ratings, which run from {low} to {high}: decimals={decimals} is "
        f"the most that has room for them, and would {harm}. Rescale them, as by taking logarithms "
        f"or subtracting a constant, or name decimals={decimals} to have them rounded"
    )
