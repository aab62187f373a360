"""Costs that must not grow: with ten times the ratings, and with many more ids."""

from collections.abc import Iterator
from itertools import islice
from statistics import median

from benchmarks import generate, metered, ours, server
from benchmarks.ratings import Event
from benchmarks.report import Result, at_most, note
from benchmarks.timing import seconds, take_turns
from streamsim import Space

FACTOR = 10
STREAMED_EVENTS = 20_000
ROUNDS = 7
SINGLES_A_ROUND = 40
FAN_OUT = 20
PROBED_ITEMS = 200
FIGURES = (
    ("Load, a pair update", "ns"),
    ("Batches of 1,000, a pair update", "ns"),
    ("Worker's peak memory a rating", "B"),
)


def run(scale: float, durable: bool) -> Iterator[Result]:
    small, large = _costs(scale, durable), _costs(FACTOR * scale, durable)
    for (what, unit), before, after in zip(FIGURES, small, large, strict=True):
        peer = f"scale {scale:g}"
        yield Result(f"{what}, scale {FACTOR * scale:g}", unit, after, peer, before, at_most(1.5))
    yield _among_many_ids(scale, durable)


def _costs(scale: float, durable: bool) -> tuple[float, float, float]:
    """A value for each of `FIGURES`. The worker's start-up is left out of all."""
    ratings = generate.dense(scale)
    note(f"Scale {scale:g}: {len(ratings):,} ratings, {ratings.pair_updates:,} pair updates")
    past, coming = ratings.split(STREAMED_EVENTS)
    with (
        server.start(durable=durable) as redis,
        metered.after_loading(redis, past) as (space, usage),
    ):
        load_seconds = usage().seconds
        batch_seconds = sum(seconds(ours.send, space, batch) for batch in coming.batches())
        return (
            1e9 * load_seconds / past.pair_updates,
            1e9 * batch_seconds / (ratings.pair_updates - past.pair_updates),
            usage().peak_bytes / len(ratings),
        )


def _among_many_ids(scale: float, durable: bool) -> Result:
    """Send the same events to two spaces, one of which also holds a crowd of other ids."""
    crowd = generate.long_tailed(scale)
    users = range(ROUNDS * SINGLES_A_ROUND)
    history = [_probe(user, nth) for user in users for nth in range(FAN_OUT)]
    timed = [_probe(user, FAN_OUT) for user in users]
    with (
        server.start(durable=durable) as crowded_server,
        server.start(durable=durable) as quiet_server,
        ours.with_worker(crowded_server) as crowded,
        ours.with_worker(quiet_server) as quiet,
    ):
        ours.send(crowded, crowd.events() + history)
        ours.send(quiet, history)
        for_crowded, for_quiet = iter(timed), iter(timed)
        crowded_ms, quiet_ms = take_turns(
            lambda: _single_ms(crowded, for_crowded),
            lambda: _single_ms(quiet, for_quiet),
            rounds=ROUNDS,
        )
        what = f"One event of fan-out {FAN_OUT}, {_ids(crowded)}"
        return Result(what, "ms", crowded_ms, _ids(quiet), quiet_ms, at_most(1.5))


def _probe(user: int, nth: int) -> Event:
    return f"u{user}", f"i{(user + 7 * nth) % PROBED_ITEMS}", 1 + (user + nth) % 5


def _single_ms(space: Space, events: Iterator[Event]) -> float:
    return 1e3 * median(seconds(ours.send, space, [e]) for e in islice(events, SINGLES_A_ROUND))


def _ids(space: Space) -> str:
    info = space.info()
    return f"{info['users'] + info['items']:,} ids"
