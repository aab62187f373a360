"""Events a second, from 60% of the stream on, beside the textbook layout."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from statistics import median

from benchmarks import ours, server
from benchmarks.datasets import Dataset
from benchmarks.peers.textbook import Textbook
from benchmarks.ratings import BATCH, Event, Ratings
from benchmarks.report import Result, at_least, at_most, note
from benchmarks.timing import seconds, take_turns

HISTORY_SHARE = 0.6
ROUNDS = 5
SINGLES_A_ROUND = 60
BATCHES_A_ROUND = 10
BACKLOG = 100_000
TEXTBOOK_EVENTS = ROUNDS * (SINGLES_A_ROUND + BATCH)
CHECKED_PAIRS = 50


class Feed:
    """Hands one contender the next events of the stream, and times each batch."""

    def __init__(self, send: Callable[[list[Event]], None], events: list[Event]) -> None:
        self._send = send
        self._events = iter(events)
        self.batch_seconds: list[float] = []

    def events_a_second(self, batch_size: int, batches: int = 1) -> float:
        prepared = [list(islice(self._events, batch_size)) for _ in range(batches)]
        taken = [seconds(self._send, batch) for batch in prepared]
        self.batch_seconds += taken
        return sum(map(len, prepared)) / sum(taken)


def run(data: Dataset, durable: bool) -> Iterator[Result]:
    start = int(len(data.ratings) * HISTORY_SHARE)
    past, coming = data.ratings[:start], data.ratings[start:]
    # A small data set spends at most half of what is left on batches, and the rest on the backlog.
    batches = min(BATCHES_A_ROUND, len(coming) // (2 * ROUNDS * BATCH))
    if not batches:
        note(f"Skipping ingest: {data.name} is too small.")
        return
    backlog = min(BACKLOG, len(coming) - ROUNDS * (SINGLES_A_ROUND + batches * BATCH))
    events = coming[: ROUNDS * (SINGLES_A_ROUND + batches * BATCH) + backlog].events()
    their_past, their_coming = data.as_items(past), data.as_items(coming[:TEXTBOOK_EVENTS])
    note(
        f"The textbook holds only the pairs that its {TEXTBOOK_EVENTS:,} timed events touch. "
        f"It pipelines a backlog as it does a batch, so its rate at {BATCH:,} stands for both."
    )

    with (
        server.start(durable=durable) as our_server,
        server.start(durable=durable) as their_server,
        ours.with_worker(our_server, data.compare) as space,
    ):
        ours.send(space, past.events())
        textbook = Textbook(their_server.client)
        textbook.seed(their_past, their_coming)
        us, them = (
            Feed(partial(ours.send, space), events),
            Feed(textbook.send, their_coming.events()),
        )

        our_rate, their_rate = take_turns(
            lambda: us.events_a_second(1, SINGLES_A_ROUND),
            lambda: them.events_a_second(1, SINGLES_A_ROUND),
            rounds=ROUNDS,
        )
        yield Result("1 event a batch", "events/s", our_rate, "textbook", their_rate, at_least(1))
        our_ms, their_ms = (1e3 * median(feed.batch_seconds) for feed in (us, them))
        target = at_most(5, absolute=True)
        yield Result("1 event, until visible", "ms", our_ms, "textbook", their_ms, target)

        # Only here have both applied the same events.
        side = ours.side(space, data.compare)
        for a, b in _changed_pairs(their_past, their_coming[: ROUNDS * SINGLES_A_ROUND]):
            _check(a, b, side.similarity(a, b).value, textbook.pearson(a, b))

        our_rate, their_rate = take_turns(
            lambda: us.events_a_second(BATCH, batches),
            lambda: them.events_a_second(BATCH),
            rounds=ROUNDS,
        )
        what = f"{BATCH:,} a batch, {ROUNDS * batches} batches"
        yield Result(what, "events/s", our_rate, "textbook", their_rate, at_least(20))

        our_rate = us.events_a_second(backlog)
        what = f"Backlog of {backlog:,}"
        yield Result(what, "events/s", our_rate, "textbook", their_rate, at_least(100))


def _changed_pairs(past: Ratings, applied: Ratings) -> list[tuple[str, str]]:
    """Some pairs of an item just rated with one that the same user had rated before."""
    pairs = []
    for user, item in zip(applied.users, applied.items, strict=True):
        for other in past.items[past.users == user][:1]:
            pairs.append((past.item_ids[item], past.item_ids[other]))
    return pairs[:CHECKED_PAIRS]


def _check(a: str, b: str, our_value: float | None, their_value: float | None) -> None:
    if our_value is None or their_value is None:
        agree = our_value is their_value
    else:
        agree = math.isclose(our_value, their_value, abs_tol=1e-9)
    if not agree:
        raise SystemExit(f"Pearson of {a} and {b}: ours {our_value}, the textbook's {their_value}")
