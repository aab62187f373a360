"""The demo."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from streamsim import sample
from streamsim.cli.app import command
from streamsim.cli.output import note, show
from streamsim.query.pairs import Similarity
from streamsim.space import Space, connect
from streamsim.store.local import INSTALL_HINT, LocalServer, find_binary

_PAIRS = [("ann", "bob"), ("ann", "cy"), ("ann", "dee")]
_ROUNDS, _ROUND_EVENTS = 10, 150


@command(reports=False)
def demo() -> None:
    """Stream made-up ratings and watch similarities change.

    It runs on a throwaway server, whatever --url and --space say, so your data is not touched.
    """
    ratings = sample.stream()
    with _throwaway_space() as space:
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


@contextmanager
def _throwaway_space() -> Iterator[Space]:
    if not find_binary():
        note(f"No Redis server is on PATH, so this runs in memory. For real use, {INSTALL_HINT}.")
        yield connect("memory://", "demo", compare="both")
        return
    with TemporaryDirectory(prefix="streamsim-demo-") as folder:
        try:
            yield connect(Path(folder), "demo", compare="both")
        finally:
            LocalServer(Path(folder)).stop()
