"""Ratings from one generation's precision in another's."""

from typing import NamedTuple

import numpy as np

from streamsim.errors import SettingsError
from streamsim.events.precision import Precision
from streamsim.events.table import REMOVED, Events


class Conversion(NamedTuple):
    old: Precision
    new: Precision

    def apply(self, events: Events) -> Events:
        """The same ratings in other steps, or an error if any would change."""
        if self.old == self.new:
            return events
        steps = events.rows["steps"]
        rated = steps != REMOVED
        values, codes = np.unique(steps[rated], return_inverse=True)
        converted = list(map(self.to_steps, values.tolist()))
        steps[rated] = np.array(converted, np.int32)[codes]
        return events

    def to_steps(self, steps: int) -> int:
        rating, unscaled = self.old.to_rating(float(steps)), Precision(self.new.decimals)
        if unscaled.objection(rating) or unscaled.to_rating(unscaled.to_steps(rating)) != rating:
            raise SettingsError(
                f"nothing was changed, since decimals={self.new.decimals} cannot hold the stored "
                f"rating {rating}. If new ratings need that setting, then no decimals holds them "
                "all: export the ratings, rescale or round them, and load them into a new space"
            )
        if objection := self.new.objection(rating):
            raise SettingsError(f"nothing was changed, since a rating would be lost: {objection}")
        return self.new.to_steps(rating)
