"""Made-up viewers rating made-up films, for the demo."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from streamsim.errors import RetryableError
from streamsim.space import Space, connect
from streamsim.worker import Worker

_NAMES = ["ann", "bob", "cy", "dee", "eli", "fay", "gus", "hal", "ida", "jo", "kit", "lou"]
_GENRES = {
    "Orbit": [
        "Last",
        "Silent",
        "Broken",
        "Red",
        "Outer",
        "Zero",
        "Frozen",
        "Second",
        "Dark",
        "Lost",
    ],
    "Wedding": [
        "Summer",
        "Paris",
        "Secret",
        "Rainy",
        "Royal",
        "Tiny",
        "Late",
        "Wrong",
        "June",
        "Our",
    ],
    "Alibi": [
        "Perfect",
        "Midnight",
        "Double",
        "Cold",
        "Thin",
        "False",
        "Final",
        "Iron",
        "Old",
        "No",
    ],
    "Canyon": ["Dusty", "Outlaw", "Copper", "High", "Dry", "Lonely", "Wild", "Gold", "Far", "Echo"],
}
FILMS = [f"{word} {noun}" for noun, words in _GENRES.items() for word in words]
VIEWERS = [*_NAMES, *(f"{name}{number}" for number in range(2, 11) for name in _NAMES)]


def stream(seed: int = 0) -> Iterator[tuple[str, str, float]]:
    """Endless ratings, in half stars. bob shares ann's tastes, and cy has the opposite ones."""
    random = np.random.default_rng(seed)
    tastes = random.normal(size=(len(VIEWERS), len(_GENRES)))
    tastes[0] = tastes[1] = 1.4, -1.2, 0.5, -0.7
    tastes[2] = -tastes[0]
    liking = (
        3.1 + tastes.repeat(len(FILMS) // len(_GENRES), axis=1) + random.normal(0, 0.3, len(FILMS))
    )
    liking[random.random(liking.shape) < 0.3] = np.nan  # so that there is something to recommend
    while True:
        # The first four are keen, so that their pairs soon have something to show.
        when = random.random(liking.shape) / np.where(np.arange(len(VIEWERS)) < 4, 3, 1)[:, None]
        for cell in when.argsort(axis=None).tolist():
            viewer, film = divmod(cell, len(FILMS))
            if np.isnan(liking[viewer, film]):
                continue
            stars = round(2 * (liking[viewer, film] + random.normal(0, 0.4))) / 2
            yield VIEWERS[viewer], FILMS[film], min(5.0, max(0.5, stars))


def feed(space: Space, done: threading.Event) -> None:
    """Fill a space, and then keep rating at a rate that rises and falls, until `done`."""
    ratings, count = stream(), len(VIEWERS) * len(FILMS) // 3
    while not done.is_set():
        with suppress(RetryableError):
            space.rate_many(islice(ratings, count))
        count = round(2.5 + 2 * math.sin(time.time() / 5))
        done.wait(0.2)


if __name__ == "__main__":  # the producer in docker-compose.yml
    demo = connect(space="demo", compare="both")
    threading.Thread(target=Worker(demo).run, daemon=True).start()
    feed(demo, threading.Event())
