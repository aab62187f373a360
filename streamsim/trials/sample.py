"""Made-up viewers rating made-up films, for the demo."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from streamsim.client.space import Space, connect
from streamsim.errors import RetryableError

_NAMES = ["ann", "bob", "cy", "dee", "eli", "fay", "gus", "hal", "ida", "jo", "kit", "lou"]
_GENRES = {
    "Orbit": "Last Silent Broken Red Outer Zero Frozen Second Dark Lost",
    "Wedding": "Summer Paris Secret Rainy Royal Tiny Late Wrong June Our",
    "Alibi": "Perfect Midnight Double Cold Thin False Final Iron Old No",
    "Canyon": "Dusty Outlaw Copper High Dry Lonely Wild Gold Far Echo",
}
_TAGS = {"Orbit": "Sci-fi", "Wedding": "Romance", "Alibi": "Crime", "Canyon": "Western"}
FILMS = [f"{word} {noun}" for noun, words in _GENRES.items() for word in words.split()]
VIEWERS = [*_NAMES, *(f"{name}{number}" for number in range(2, 11) for name in _NAMES)]

_ANNS_TASTES = 1.4, -1.2, 0.5, -0.7  # stars above the mean, for each genre
_MEAN_STARS = 3.1
_FILM_SPREAD = 0.3
_MOOD_SPREAD = 0.4
_UNSEEN_SHARE = 0.3  # so that there is something to recommend
_KEEN_VIEWERS = 4  # the first few rate early, so that their pairs soon have something to show
_KEEN_PACE = 3
_FILMS_THEY_MISS = 15


def stream(seed: int = 0) -> Iterator[tuple[str, str, float]]:
    """Endless ratings, in half stars. bob shares ann's tastes, and cy has the opposite ones."""
    random = np.random.default_rng(seed)
    tastes = random.normal(size=(len(VIEWERS), len(_GENRES)))
    tastes[0] = tastes[1] = _ANNS_TASTES
    tastes[2] = -tastes[0]
    liking = _MEAN_STARS + tastes.repeat(len(FILMS) // len(_GENRES), axis=1)
    liking += random.normal(0, _FILM_SPREAD, len(FILMS))
    unseen = random.random(liking.shape) < _UNSEEN_SHARE
    unseen[:2, _FILMS_THEY_MISS:] = (
        False  # ann and bob rate the most, so the dashboard opens on them
    )
    liking[unseen] = np.nan
    while True:
        when = random.random(liking.shape)
        when[:_KEEN_VIEWERS] /= _KEEN_PACE
        for cell in when.argsort(axis=None).tolist():
            viewer, film = divmod(cell, len(FILMS))
            if np.isnan(liking[viewer, film]):
                continue
            stars = round(2 * (liking[viewer, film] + random.normal(0, _MOOD_SPREAD))) / 2
            yield VIEWERS[viewer], FILMS[film], min(5.0, max(0.5, stars))


def feed(space: Space, done: threading.Event) -> None:
    """Fill a space, and then keep rating at a rate that rises and falls, until `done`."""
    ratings, count = stream(), len(VIEWERS) * len(FILMS) // 3
    keen = (rating for rating in islice(stream(), count, None) if rating[0] in VIEWERS[:2])
    space.items.tag({film: [_TAGS[film.split()[1]]] for film in FILMS})
    while not done.is_set():
        with suppress(RetryableError):
            space.rate_many([*islice(ratings, count), next(keen)])
        count = round(2.5 + 2 * math.sin(time.time() / 5))
        done.wait(0.2)


if __name__ == "__main__":  # the producer in docker-compose.yml
    feed(connect(space="demo", compare="both"), threading.Event())
