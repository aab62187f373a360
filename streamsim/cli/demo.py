"""The demo."""

import sys
import time
from itertools import islice

from streamsim import sample
from streamsim.cli.app import command
from streamsim.cli.output import show
from streamsim.query.pairs import Similarity
from streamsim.throwaway import throwaway_space

_PAIRS = [("ann", "bob"), ("ann", "cy"), ("ann", "dee")]
_ROUNDS, _ROUND_EVENTS = 10, 150


@command(reports=False)
def demo() -> None:
    """Stream made-up ratings and watch similarities change.

    It runs on a throwaway server, whatever --url and --space say, so your data is not touched.
    """
    ratings = sample.stream()
    with throwaway_space("demo", compare="both") as space:
        show("Streaming film ratings. bob shares ann's tastes, and cy has the opposite ones.", "")
        show("ratings" + "".join(f"{a} ~ {b}".rjust(24) for a, b in _PAIRS))
        for done in range(1, _ROUNDS + 1):
            space.wait(space.rate_many(islice(ratings, _ROUND_EVENTS)))
            cells = "".join(map(_cell, space.users.similarities(_PAIRS)))
            show(f"{done * _ROUND_EVENTS:7,}{cells}")
            time.sleep(0.3 if sys.stdout.isatty() else 0)
        show(
            "",
            "Each figure is the exact Pearson correlation over the films both have rated so far.",
        )
        show("Next, with your own ratings:  streamsim load ratings.csv && streamsim similarity A B")


def _cell(similarity: Similarity) -> str:
    value = "undefined" if similarity.value is None else f"{similarity.value:+.3f}"
    return f"{value} ({similarity.overlap:2} shared)".rjust(24)
