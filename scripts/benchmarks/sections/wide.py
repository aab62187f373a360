"""Data whose pairs would fill Redis. Each case is streamed and loaded, and checked with SciPy."""

from collections.abc import Iterator
from functools import partial
from statistics import median

from benchmarks import generate, ours
from benchmarks.filling import ROUNDS, WAYS, Filled, filled
from benchmarks.ratings import Ratings
from benchmarks.report import Result, at_most
from benchmarks.timing import seconds, take_turns

SINGLES_A_ROUND = 40


def run(scale: float, durable: bool) -> Iterator[Result]:
    usual = generate.dense(0.1 * scale)
    viral = generate.with_crowd(usual, round(200_000 * scale))
    bot = generate.with_crowd(usual.transposed(), round(40_000 * scale)).transposed()
    survey = generate.matrix(round(25_000 * scale), 100, share=0.72)
    for way in WAYS:
        with filled(way, viral, "users", durable) as done:
            yield from done.memory(f"A viral item, {way}", at_most(200, absolute=True))
        with filled(way, bot, "items", durable) as done:
            yield from done.memory(f"A bot, {way}", at_most(150, absolute=True))
        with filled(way, survey, "users", durable) as done:
            yield from done.memory(f"A survey, {way}", at_most(500, absolute=True))
            yield done.pair(f"A survey, {way}", at_most(2.5))
            yield done.top_ten(f"A survey, {way}", at_most(2))
        with filled(way, generate.dense(scale), "users", durable, 250_000_000) as done:
            yield from done.memory(f"dense in 250 MB, {way}", at_most(250, absolute=True))
        yield _series(way, scale, durable)
    yield _beside_a_viral_item(usual, durable)


def _series(way: str, scale: float, durable: bool) -> Result:
    long, short = (generate.matrix(round(5000 * scale), ticks) for ticks in (600, 60))
    with filled(way, long, "users", durable) as a, filled(way, short, "users", durable) as b:
        times = take_turns(a.pair_microseconds, b.pair_microseconds, rounds=ROUNDS)
    return Result(f"600 ticks, {way}: one pair", "µs", times[0], "60", times[1], at_most(1.1))


def _beside_a_viral_item(usual: Ratings, durable: bool) -> Result:
    """In one of two spaces, each timed event comes right after one more rating of that item."""
    past, coming = usual.split(ROUNDS * SINGLES_A_ROUND)

    def single_ms(done: Filled, viral: bool, rounds: Iterator[int]) -> float:
        times: list[float] = []
        for event in coming[(at := next(rounds)) : at + SINGLES_A_ROUND].events():
            if viral:
                done.space.rate(f"late{at + len(times)}", "hub", 5)
            times.append(seconds(ours.send, done.space, [event]))
        return 1e3 * median(times)

    with (
        filled("stream", generate.with_crowd(past, 2 * len(usual)), "users", durable) as after,
        filled("stream", past, "users", durable) as before,
    ):
        starts = range(0, len(coming), SINGLES_A_ROUND)
        timers = (partial(single_ms, d, d is after, iter(starts)) for d in (after, before))
        after_ms, before_ms = take_turns(*timers, rounds=len(starts))
    return Result("Beside a viral item: one event", "ms", after_ms, "before", before_ms, at_most(3))
