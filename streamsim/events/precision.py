"""Ratings as fixed-point integers, called *steps*, so that every sum of them is exact."""

import re
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from streamsim.errors import InputError, quote
from streamsim.events.columns import Column, as_numbers, check_distinct, check_row

MAX_STEPS = 2_000_000
DECIMALS = range(-9, 16)
DEFAULT_DECIMALS = 4
SLIGHT_SHARE = 0.01
NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,4})?", re.ASCII)

_MAX_TEXT = 400
_EXACT = Context(prec=_MAX_TEXT, rounding=ROUND_HALF_UP)
_Numbers = TypeVar("_Numbers", float, NDArray[Any])


class Rounding(StrEnum):
    """How far rounding may change a rating before the rating is refused."""

    ANY = "any"
    """`decimals` was named, so rounding was asked for."""
    SLIGHT = "slight"
    """By `SLIGHT_SHARE` of it."""
    NOT_TO_ZERO = "not to zero"
    """Where it is not known whether `decimals` was named."""


@dataclass(frozen=True)
class Precision:
    """Which ratings a space holds: how many decimal places, and optionally the valid range.

    >>> Precision(decimals=2).to_steps(1.005), Precision(decimals=2).to_steps("-0.125")
    (101, -13)
    """

    decimals: int
    scale: tuple[float, float] | None = None
    rounding: Rounding = Rounding.NOT_TO_ZERO
    adds: bool = False
    """Ratings are summed, so they need room to grow."""

    @cached_property
    def bounds(self) -> tuple[int, int]:
        """The lowest and highest valid number of steps."""
        if self.scale is None:
            return -MAX_STEPS, MAX_STEPS
        low, high = map(Precision(self.decimals).to_steps, self.scale)
        return low, high

    @cached_property
    def step(self) -> float:
        """The smallest rating above zero."""
        return self.to_rating(1.0)

    def to_steps(self, rating: object) -> int:
        """Round a rating's decimal text half away from zero."""
        steps = _text_to_steps(_text(rating), self.decimals, self.rounding)
        if self.scale and not self.bounds[0] <= steps <= self.bounds[1]:
            raise InputError(
                f"the rating {rating} is outside the space's scale of "
                f"{self.scale[0]:g} to {self.scale[1]:g}; correct it, or rebuild with a wider scale"
            )
        return steps

    def column_to_steps(self, ratings: Column) -> NDArray[np.int32]:
        """`to_steps` for a whole column."""
        numbers = as_numbers(ratings)
        if numbers is None:
            distinct, codes = check_distinct(self.to_steps, ratings)
            return np.array(distinct, np.int32)[codes]
        steps, doubtful = self.round(numbers)
        for row in np.flatnonzero(doubtful).tolist():
            steps[row] = check_row(self.to_steps, ratings, row)
        return steps

    def round(self, numbers: NDArray[Any]) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
        """Steps by binary arithmetic, and which of them `to_steps` might not agree with."""
        epsilon = np.finfo(numbers.dtype if numbers.dtype.kind == "f" else float).eps
        with np.errstate(all="ignore"):
            scaled = numbers.astype(float) * 10.0**self.decimals
            rounded = np.rint(scaled)
            change, size = abs(scaled - rounded), abs(scaled)
            clear_of_half = change < 0.5 - 2 * float(epsilon) * size
            valid = self.holds(rounded)
            if self.rounding is Rounding.SLIGHT:
                valid &= change <= 0.99 * SLIGHT_SHARE * size
            if self.rounding is not Rounding.ANY:
                valid &= (rounded != 0) | (numbers == 0)
            return rounded.astype(np.int32), ~(clear_of_half & valid)

    def objection(self, rating: object) -> str | None:
        """Why a rating cannot be held, if it cannot."""
        try:
            self.to_steps(rating)
        except InputError as error:
            return str(error)
        return None

    def holds(self, steps: NDArray[Any]) -> NDArray[np.bool_]:
        return (steps >= self.bounds[0]) & (steps <= self.bounds[1])

    def to_rating(self, steps: _Numbers) -> _Numbers:
        """The float nearest to a number of steps, or an array of them."""
        unit = float(10 ** abs(self.decimals))
        rating: _Numbers = steps / unit if self.decimals >= 0 else steps * unit
        return rating


def to_decimal(rating: object) -> Decimal:
    """The exact value of a rating's decimal text."""
    return _parse(_text(rating))


def _text(rating: object) -> str:
    if isinstance(rating, int) and rating.bit_length() > _MAX_TEXT:
        return quote(rating)
    if isinstance(rating, str | int | float | np.number | Decimal):
        return str(rating)
    raise InputError(f"the rating {quote(rating)} is not a number; use one such as 4 or 3.5")


def _parse(text: str) -> Decimal:
    if len(text) > _MAX_TEXT or not NUMBER.fullmatch(text.strip()):
        raise InputError(f"the rating {quote(text)} is not a finite number such as 4 or 3.5")
    return Decimal(text)


def _round(value: Decimal, decimals: int) -> Decimal:
    return _EXACT.to_integral_value(_EXACT.scaleb(value, decimals))


def _rounded(value: Decimal, decimals: int) -> Decimal:
    return _EXACT.scaleb(_round(value, decimals), -decimals)


@lru_cache(maxsize=4096)
def _text_to_steps(text: str, decimals: int, rounding: Rounding) -> int:
    value = _parse(text)
    if problem := _problem(value, decimals, rounding):
        raise InputError(f"the rating {text} {problem}. {_remedy(value, decimals)}")
    return int(_round(value, decimals))


def _problem(value: Decimal, decimals: int, rounding: Rounding) -> str | None:
    if _round(value, decimals).copy_abs() > MAX_STEPS:
        return f"is too large for decimals={decimals}, which holds {_range(decimals)}"
    rounded = _rounded(value, decimals)
    if rounded == value or rounding is Rounding.ANY:
        return None
    if not rounded:
        return f"would round to zero with decimals={decimals}"
    if rounding is Rounding.SLIGHT and float(abs(rounded / value - 1)) > SLIGHT_SHARE:
        return f"would round to {rounded:f} with decimals={decimals}"
    return None


def _range(decimals: int) -> str:
    limit = Decimal(MAX_STEPS).scaleb(-decimals).normalize()
    return f"{-limit:,f} to {limit:,f}"


def _remedy(value: Decimal, decimals: int) -> str:
    """It knows of one rating only, so it says what the other setting would cost the rest."""
    holding = [d for d in DECIMALS if not _problem(value, d, Rounding.SLIGHT)]
    if not holding:
        return "No decimals holds it, so rescale the ratings"
    if exact := [d for d in holding if _rounded(value, d) == value]:
        best = min(exact, key=lambda d: abs(d - decimals))
        offer = f"decimals={best} holds it"
    else:
        best = holding[-1]
        offer = (
            f"No decimals holds it exactly; decimals={best} rounds it to {_rounded(value, best):f}"
        )
    return (
        f"{offer}, with a range of {_range(best)}. Create or rebuild the space with that if it "
        "suits all the ratings, or else rescale them"
    )
