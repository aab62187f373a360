"""Encoding commands of thousands of keys straight from arrays, with no Python object for each.

A *place* is a row of integers. The last of them fill in the `%d`s of a key's template.
"""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamsim.engine.kernels.intrinsics import inline
from streamsim.engine.kernels.jit import copy_bytes, kernel
from streamsim.events.columns import Array
from streamsim.store.fence import Encoded
from streamsim.store.link import encode
from streamsim.store.requests import Command
from streamsim.store.writes import Arrangement, Bulk

_EACH_ALONE, _KEYS_FIRST = int(Arrangement.EACH_ALONE), int(Arrangement.KEYS_FIRST)
_PERCENT, _DOLLAR, _ZERO, _CR, _LF = b"%$0\r\n"
_MOST_DIGITS = 10
_FRAME_BYTES = 1 + _MOST_DIGITS + 4


class Values(NamedTuple):
    """Strings end to end. The ith is `data[starts[i] : starts[i + 1]]`."""

    data: Array
    starts: Array


NO_VALUES = Values(np.empty(0, np.uint8), np.empty(0, np.int64))


def joined(strings: list[bytes]) -> Values:
    data = np.frombuffer(bytearray().join(strings), np.uint8)
    return Values(data, np.array([0, *map(len, strings)]).cumsum())


def split(values: Values) -> list[bytes]:
    data = values.data.data
    return [bytes(data[start:stop]) for start, stop in pairwise(values.starts.tolist())]


def encode_bulk(
    bulk: Bulk, template: bytes, places: Array, which: Array, values: Values = NO_VALUES
) -> Encoded:
    """For some of these places, with any values that they have."""
    commands = len(which) if bulk.arrangement == _EACH_ALONE else 1
    words = len(which) // commands * (2 if len(values.starts) else 1)
    opening = _opening(bulk.opening, words)
    data = _encode(opening, int(bulk.arrangement), *_parsed(template), places, which, *values)
    return Encoded(data.data, commands, len(which))


@lru_cache(maxsize=1024)
def _opening(start: Command, more_words: int) -> Array:
    data = b"*%d\r\n%b" % (len(start) + more_words, encode(start).partition(b"\n")[2])
    return np.frombuffer(bytearray(data), np.uint8)


@lru_cache(maxsize=1024)
def _parsed(template: bytes) -> tuple[Array, Array]:
    """Its bytes, and where its `%d`s are."""
    data = np.frombuffer(bytearray(template), np.uint8)
    return data, np.flatnonzero(data == _PERCENT)


@kernel
def _encode(
    opening: Array,
    order: int,
    template: Array,
    blanks: Array,
    places: Array,
    which: Array,
    data: Array,
    starts: Array,
) -> Array:
    size = len(opening) * (len(which) if order == _EACH_ALONE else 1)
    for i in which:
        size += len(template) + len(blanks) * _MOST_DIGITS + 2 * _FRAME_BYTES
        size += starts[i + 1] - starts[i] if len(starts) else 0
    out, at = np.empty(size, np.uint8), 0
    for i in which:
        if order == _EACH_ALONE or not at:
            at = _put(out, at, opening, 0, len(opening))
        at = _put_key(out, at, template, blanks, places, i)
        if len(starts) and order != _KEYS_FIRST:
            at = _put_value(out, at, data, starts[i], starts[i + 1])
    if order == _KEYS_FIRST:
        for i in which:
            at = _put_value(out, at, data, starts[i], starts[i + 1])
    return out[:at]


@inline
def _put_value(out: Array, at: int, data: Array, start: int, stop: int) -> int:
    return _end_line(out, _put(out, _put_length(out, at, stop - start), data, start, stop))


@inline
def _put_key(out: Array, at: int, template: Array, blanks: Array, places: Array, i: int) -> int:
    numbers, length = places[i, places.shape[1] - len(blanks) :], len(template)
    for number in numbers:
        length += _digits(number) - 2
    at, done = _put_length(out, at, length), 0
    for k in range(len(blanks)):
        at = _put_number(out, _put(out, at, template, done, blanks[k]), numbers[k])
        done = blanks[k] + 2
    return _end_line(out, _put(out, at, template, done, len(template)))


@inline
def _put(out: Array, at: int, data: Array, start: int, stop: int) -> int:
    copy_bytes(out, at, data, start, stop - start)
    return at + stop - start


@inline
def _put_length(out: Array, at: int, length: int) -> int:
    out[at] = _DOLLAR
    return _end_line(out, _put_number(out, at + 1, length))


@inline
def _put_number(out: Array, at: int, number: int) -> int:
    end = at + _digits(number)
    for digit in range(end - 1, at - 1, -1):
        out[digit], number = _ZERO + number % 10, number // 10
    return end


@inline
def _digits(number: int) -> int:
    digits = 1
    while number >= 10:
        digits, number = digits + 1, number // 10
    return digits


@inline
def _end_line(out: Array, at: int) -> int:
    out[at], out[at + 1] = _CR, _LF
    return at + 2
