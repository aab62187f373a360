"""Windows: a tick beside recomputing, the cost of expiry, and whether anything grows."""

from collections.abc import Callable, Iterator
from itertools import count
from statistics import median

import numpy as np
import pandas as pd

import streamsim
from benchmarks import generate, metered, ours, server
from benchmarks.ratings import BATCH
from benchmarks.report import Result, at_least, at_most
from benchmarks.timing import seconds, take_turns

SERIES, WINDOW_TICKS, TICKS = 200, 1000, 100_000
ROUNDS, TICKS_A_ROUND = 9, 20
NEWCOMERS_A_TICK = 50
FLAT = at_most(1.2)

Row = tuple[object, object, float, float]


def run(scale: float, durable: bool) -> Iterator[Result]:
    ticks = max(4 * WINDOW_TICKS, round(TICKS * scale))
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(ticks, SERIES)) + rng.normal(size=(ticks, 1))).round(4)

    def of_series(tick: int) -> list[Row]:
        return [(series, tick, value, tick) for series, value in enumerate(values[tick].tolist())]

    def of_newcomers(tick: int) -> list[Row]:
        users = NEWCOMERS_A_TICK * tick + rng.integers(500, size=SERIES)
        items = 10 * tick + rng.integers(200, size=SERIES)
        return [
            (u, i, 1 + u % 5, tick) for u, i in zip(users.tolist(), items.tolist(), strict=True)
        ]

    yield from _beside_recomputing(values, of_series, durable)
    yield _cost_of_expiry(durable)
    yield from _growth("Series", of_series, ticks, durable, values)
    yield from _growth("Ever-new ids", of_newcomers, max(4 * WINDOW_TICKS, ticks // 5), durable)


def _send(space: streamsim.Space, rows: list[Row]) -> None:
    space.wait(space.rate_many(rows), timeout=ours.WAIT_SECONDS, apply=False)


def _beside_recomputing(
    values: np.ndarray, rows: Callable[[int], list[Row]], durable: bool
) -> Iterator[Result]:
    frame, ticks = pd.DataFrame(values[:WINDOW_TICKS]), count()
    with server.start(durable=durable) as redis:
        space = streamsim.connect(redis.url, ours.SPACE, window=WINDOW_TICKS)
        space.create()
        with metered.worker(redis):
            for _ in range(WINDOW_TICKS):
                _send(space, rows(next(ticks)))
            our_time, pandas_time, numpy_time = take_turns(
                lambda: sum(seconds(_send, space, rows(next(ticks))) for _ in range(TICKS_A_ROUND)),
                lambda: TICKS_A_ROUND * seconds(frame.corr),
                lambda: TICKS_A_ROUND * seconds(np.corrcoef, values[:WINDOW_TICKS].T),
                rounds=ROUNDS,
            )
    what, ms = f"A tick of {SERIES} series, until visible", 1e3 / TICKS_A_ROUND
    yield Result(what, "ms", our_time * ms, "DataFrame.corr", pandas_time * ms, at_most(1 / 5))
    yield Result(what, "ms", our_time * ms, "numpy.corrcoef", numpy_time * ms)


def _cost_of_expiry(durable: bool) -> Result:
    """Both spaces hold the same ratings at first. In one, each event then expires another."""
    events, held = generate.dense().events(), 600_000
    rows: list[Row] = [(*event, second) for second, event in enumerate(events)]
    with server.start(durable=durable) as first, server.start(durable=durable) as second:
        spaces = [
            streamsim.connect(redis.url, ours.SPACE, compare="items", window=window)
            for redis, window in ((first, held), (second, None))
        ]
        for space in spaces:
            space.rate_many(rows[:held])

        def timer(space: streamsim.Space) -> Callable[[], float]:
            starts = count(held, BATCH)
            space.wait(apply=False)
            return lambda: sum(
                seconds(_send, space, rows[(at := next(starts)) : at + BATCH]) for _ in range(5)
            )

        with metered.worker(first), metered.worker(second):
            with_window, without = take_turns(*map(timer, spaces), rounds=2 * ROUNDS)
    ours_rate, their_rate = 5 * BATCH / with_window, 5 * BATCH / without
    return Result("With a full window", "events/s", ours_rate, "none", their_rate, at_least(0.45))


def _growth(
    what: str,
    rows: Callable[[int], list[Row]],
    ticks: int,
    durable: bool,
    values: np.ndarray | None = None,
) -> Iterator[Result]:
    """The last tenth of the windows, and the worst window, against the second."""
    windows = []
    with server.start(durable=durable) as redis:
        space = streamsim.connect(redis.url, ours.SPACE, window=WINDOW_TICKS)
        space.create()
        with metered.worker(redis) as usage:
            for start in range(0, ticks - WINDOW_TICKS + 1, WINDOW_TICKS):
                times, used = [], []
                for tick in range(start, start + WINDOW_TICKS):
                    times.append(seconds(_send, space, rows(tick)))
                    if tick % 50 == 0:
                        used.append(redis.used_bytes())
                gets = median(times) * 1e6 / redis.get_microseconds()
                windows.append((median(used) / 1e6, usage().resident_bytes / 1e6, gets))
                if values is not None:
                    _require_same(space, values[start : start + WINDOW_TICKS])
    figures = np.array(windows[1:]).T
    last = [median(each[-len(each) // 10 :]) for each in figures]
    for name, unit, each, late in zip(
        ("Redis", "the worker", "a tick"), ("MB", "MB", "GETs"), figures, last, strict=True
    ):
        yield Result(f"{what}: {name}, at the end", unit, late, "2nd window", each[0], FLAT)
        yield Result(f"{what}: {name}, at worst", unit, each.max(), "2nd window", each[0])


def _require_same(space: streamsim.Space, window: np.ndarray) -> None:
    frame = pd.DataFrame(window)
    expected = frame.rolling(WINDOW_TICKS).corr(frame[0]).to_numpy()[-1]
    found = [each.value for each in space.users.similarities((0, b) for b in range(SERIES))]
    if not np.allclose(np.array(found, float), expected, 0, 1e-9):
        raise SystemExit("The correlations differ from pandas' rolling ones.")
