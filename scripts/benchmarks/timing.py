"""Timing on a noisy machine: contenders take turns, and the median counts."""

import math
from collections.abc import Callable, Sequence
from statistics import median
from time import perf_counter
from typing import ParamSpec

P = ParamSpec("P")


def seconds(action: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> float:
    start = perf_counter()
    action(*args, **kwargs)
    return perf_counter() - start


def microseconds_each(call: Callable[..., object], calls: Sequence[tuple[object, ...]]) -> float:
    """The mean over calls with each of these tuples of arguments."""
    return 1e6 * seconds(lambda: [call(*arguments) for arguments in calls]) / len(calls)


def take_turns(
    *contenders: Callable[[], float], rounds: int, budget_seconds: float = math.inf
) -> list[float]:
    """The median of each contender's measurements. No round starts once the budget is spent."""
    deadline = perf_counter() + budget_seconds
    measured = []
    for _ in range(rounds):
        measured.append([measure() for measure in contenders])
        if perf_counter() > deadline:
            break
    return [median(column) for column in zip(*measured, strict=True)]
