"""The demo."""

import sys
import threading
import time
from itertools import islice
from typing import Annotated

from typer import Option

from streamsim.cli.options import Host, Port
from streamsim.cli.output import show
from streamsim.client.space import Space, connect
from streamsim.query.pairs import Similarity
from streamsim.trials import sample
from streamsim.trials.throwaway import throwaway_url

_PAIRS = [("ann", "bob"), ("ann", "cy"), ("ann", "dee")]
_ROUNDS = 10
_ROUND_EVENTS = 150
_PAUSE_SECONDS = 0.3  # between rounds, for someone who is watching
_CELL_WIDTH = 24


def demo(
    serve: Annotated[
        bool, Option("--serve", help="Show it on the dashboard, until stopped.")
    ] = False,
    host: Host = "127.0.0.1",
    port: Port = 8000,
) -> None:
    """Stream made-up ratings and watch similarities change.

    It runs on a throwaway server, whatever --url and --space say, so your data is not touched.
    """
    with throwaway_url() as url, connect(url, "demo", compare="both", scale=(0.5, 5)) as space:
        if serve:
            _serve(space, url, host, port)
        else:
            _show(space)


def _serve(space: Space, url: str, host: str, port: int) -> None:
    from streamsim.web.serving import serve

    done = threading.Event()
    feeder = threading.Thread(target=sample.feed, args=(space, done))
    space.expect_worker()
    feeder.start()
    try:
        serve(space, url, host, port, processes=1, with_worker=True, create=True)
    finally:
        done.set()
        feeder.join()


def _show(space: Space) -> None:
    ratings = sample.stream()
    show("Streaming film ratings. bob shares ann's tastes, and cy has the opposite ones.", "")
    show("ratings" + "".join(f"{a} ~ {b}".rjust(_CELL_WIDTH) for a, b in _PAIRS))
    for done in range(1, _ROUNDS + 1):
        space.wait(space.rate_many(islice(ratings, _ROUND_EVENTS)))
        cells = "".join(map(_cell, space.users.similarities(_PAIRS)))
        show(f"{done * _ROUND_EVENTS:7,}{cells}")
        if sys.stdout.isatty():
            time.sleep(_PAUSE_SECONDS)
    show("", "Each figure is the exact Pearson correlation over the films both have rated so far.")
    show("Next, with your own ratings:  streamsim load ratings.csv && streamsim similarity A B")


def _cell(similarity: Similarity) -> str:
    value = "undefined" if similarity.value is None else f"{similarity.value:+.3f}"
    return f"{value} ({similarity.overlap:2} shared)".rjust(_CELL_WIDTH)
