"""Streams with windows, amounts and keys, and what they should come to."""

import math
import random
from collections import defaultdict
from fractions import Fraction

from hypothesis import strategies as st

from tests.support.model import NOW, Model


class StreamModel(Model):
    """It keeps every event, and works each rating out afresh."""

    def __init__(self, window=None, repeats="replace", scale=(-math.inf, math.inf)):
        self.erased, self.history, self.keys = {}, defaultdict(list), set()
        self.cutoff = -math.inf
        self._window, self._adds, self._scale = window, repeats == "add", scale

    @property
    def latest(self):
        return {pair: (self._rating(events), None) for pair, events in self.history.items()}

    def _rating(self, events):
        rating = None
        for time, value in sorted(events, key=lambda event: event[0]):
            if time >= self.cutoff:
                rating = value + (rating or 0) if self._adds and value is not None else value
        return rating if rating is None else min(max(rating, self._scale[0]), self._scale[1])

    def rate(self, user, item, rating, timestamp=None):
        user, item, time = str(user), str(item), NOW if timestamp is None else timestamp
        if self._window:
            self.expire(time - self._window + Fraction(1, 1000))
        if all(time >= self.erased.get(id, time) for id in [("users", user), ("items", item)]):
            self.history[user, item].append((time, rating and Fraction(str(rating))))

    def expire(self, before):
        self.cutoff = max(self.cutoff, before)

    def erase(self, kind, id):
        self.erased[kind, id] = NOW
        for pair, events in self.history.items():
            if pair[kind == "items"] == id:
                events.clear()

    def is_new(self, key):
        new = key is None or key not in self.keys
        self.keys.add(key)
        return new


def random_writes(seed, count, start=0, untimed=0.0):
    """Time moves on by 100 s every few writes. Some are late, and ids come and go with it."""
    draw = random.Random(seed)

    def event(now):
        ids = (f"{name}{now // 700 + draw.randrange(4)}" for name in "ui")
        late = draw.choice([0, 0, 0, 100, 300, 900, 2000])
        return (
            *ids,
            draw.choice([1, 1, 2, 3, -2, 0]),
            None if draw.random() < untimed else now - late,
        )

    for at in range(start, start + count):
        now, key = 100 * (at // 3), draw.choice([None, None, None, f"k{draw.randrange(at + 1)}"])
        (what,) = draw.choices(
            ["rate", "rate_many", "unrate", "expire", "erase"], [9, 6, 4, 1, 0.4]
        )
        user, item, rating, time = event(now)
        yield {
            "rate": ("rate", key, (user, item, rating, time)),
            "rate_many": ("rate_many", key, [event(now) for _ in range(draw.randint(1, 8))]),
            "unrate": ("unrate", key, (user, item, time)),
            "expire": ("expire", None, now - 800),
            "erase": ("erase", None, draw.choice([("users", user), ("items", item)])),
        }[what]


def write(space, model, what, key, given):
    if what == "expire":
        space.expire(given)
        model.expire(given)
    elif what == "erase":
        (space.erase_user if given[0] == "users" else space.erase_item)(given[1])
        model.erase(*given)
    else:
        getattr(space, what)(*([given] if what == "rate_many" else given), key=key)
        if what == "unrate":
            given = *given[:2], None, given[2]
        for row in (given if what == "rate_many" else [given]) * model.is_new(key):
            model.rate(*row)


def write_all(space, model, writes):
    for each in writes:
        write(space, model, *each)


time_settings = st.fixed_dictionaries(
    {
        "window": st.sampled_from([None, 500, 1500]),
        "repeats": st.sampled_from(["replace", "add"]),
        "scale": st.sampled_from([(-3, 6), (-100, 100)]),
    }
)
