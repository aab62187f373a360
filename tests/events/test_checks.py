import math
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamsim import InputError
from streamsim.events.ids import to_name
from streamsim.events.precision import Precision
from streamsim.events.table import from_tuples
from streamsim.events.times import column_to_ms, now_ms, to_ms


@pytest.mark.parametrize("id", [7, 7.0, "7", np.int8(7), np.float32(7)])
def test_a_whole_number_is_its_text(id):
    assert to_name(id) == b"7"


@pytest.mark.parametrize(
    "id", ["", "é" * 129, 7.5, True, np.True_, None, math.nan, b"a", "\ud800", 2.0**60, [1]]
)
def test_bad_ids(id):
    with pytest.raises(InputError):
        to_name(id)
    with pytest.raises(InputError, match="row 1"):
        list(from_tuples([(1, 1, 1), (id, 1, 1)], Precision(4)))


@pytest.mark.parametrize(
    ("rating", "steps"),
    [
        (1.005, 101),
        (-1.005, -101),
        (2.675, 268),
        (" 4.5 ", 450),
        (Decimal("0.005"), 1),
        ("1e2", 10000),
    ],
)
def test_rounding_is_half_away_from_zero(rating, steps):
    assert Precision(2).to_steps(rating) == Precision(2).column_to_steps([rating])[0] == steps


@given(st.integers(-1_999_999, 1_999_999), st.integers(-2, 8), st.sampled_from(["f4", "f8"]))
def test_a_column_rounds_like_one_value(steps, decimals, dtype):
    precision, halves = Precision(decimals), np.array([f"{steps}.5e{-decimals}"]).astype(dtype)
    assert precision.column_to_steps(halves)[0] == precision.to_steps(halves[0])


@pytest.mark.parametrize(
    ("rating", "message"),
    [
        (350_000, "decimals=0"),
        (200.0001, "decimals=3"),
        (0.000012, "decimals=6"),
        (1e300, "rescale"),
        ("1e9999", "rescale"),
        *(
            (bad, "number")
            for bad in [math.nan, math.inf, "four", "", None, True, "1_0", 10**999, 1j]
        ),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_refused_rating_names_its_remedy(rating, message):
    with pytest.raises(InputError, match=message):
        Precision(4).to_steps(rating)
    with pytest.raises(InputError, match=f"row 1.*{message}"):
        Precision(4).column_to_steps([1, rating])


def test_the_scale_is_enforced():
    with pytest.raises(InputError, match="1 to 5"):
        Precision(4, (1, 5)).column_to_steps([1, 5, 5.5])


@pytest.mark.parametrize(
    "timestamp",
    [
        86400,
        "86400.0",
        "1970-01-02T01:00+01:00",
        date(1970, 1, 2),
        datetime(1970, 1, 2),
        datetime(1970, 1, 1, 19, tzinfo=timezone(timedelta(hours=-5))),
        np.datetime64("1970-01-02"),
    ],
)
def test_forms_of_time(timestamp):
    assert to_ms(timestamp, now_ms()) == column_to_ms([timestamp], now_ms())[0] == 86_400_000


@pytest.mark.parametrize(
    "timestamp",
    [now_ms(), datetime.now(UTC) + timedelta(days=2), math.nan, math.inf, -1e18, "soon", True],
    ids=lambda value: type(value).__name__,
)
def test_bad_times(timestamp):
    with pytest.raises(InputError, match="timestamp"):
        to_ms(timestamp, now_ms())
    with pytest.raises(InputError, match="row 1"):
        column_to_ms([1, timestamp], now_ms())


@pytest.mark.parametrize("rows", [5, "abc", ["abc"], [(1, 2)], [(1, 2, 3, 4, 5)], (1, 2, 3)])
def test_bad_rows(rows):
    with pytest.raises(InputError, match="user, item, rating"):
        list(from_tuples(rows, Precision(4)))
