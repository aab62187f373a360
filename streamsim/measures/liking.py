"""How much a rating speaks for an item, from −1 to 1. It is linear, so it works on sums too."""

from typing import NamedTuple

import numpy as np

from streamsim.measures.sums import Number, Sums

_NEUTRAL = 0.3  # of the way up the scale


class Liking(NamedTuple):
    """All is in steps.

    >>> Liking.of(low=1, high=5, mean=3.6).of_steps(np.array([1, 3, 5])).round(2).tolist()
    [-0.43, 0.29, 1.0]
    """

    neutral: float
    unit: float
    """From there to the top of the scale. It is 0 for purchases and counts: any is a liking."""

    @classmethod
    def of(cls, low: int, high: int, mean: float) -> "Liking":
        """From the ends of the scale, and the mean rating."""
        if low < 0 < high:
            return cls(0, high)
        if 0 < high / 5 < low < high:
            low = high // 5  # with only fours and fives so far, a four is no dislike
        neutral = low + _NEUTRAL * (high - low)
        # If most ratings were dislikes, they would not be opinions.
        return cls(neutral, high - neutral) if low < high and mean > neutral else COUNTS

    def of_steps(self, steps: Number) -> Number:
        if not self.unit:
            return np.sign(steps).astype(float)
        return ((steps - self.neutral) / self.unit).clip(-1, 1)

    def shared(self, s: Sums) -> Number:
        """Σ liking × liking over shared ratings, or 0 if on the whole the partner is disliked."""
        if not self.unit:
            return s.n * (s.y > 0)
        neutral, y = self.neutral, s.y - self.neutral * s.n
        return ((s.xy - neutral * s.y - neutral * (s.x - neutral * s.n)) * (y > 0)) / self.unit**2


COUNTS = Liking(0, 0)
