import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamsim import InputError, pearson
from tests.support.cases import CASES
from tests.support.model import close, two_pass_pearson


@pytest.mark.parametrize("case", [case for case in CASES if case.metric == "pearson"])
def test_known_answers(case):
    assert pearson(case.x, case.y) == close(case.expected)


@pytest.mark.parametrize("a", [5e-324, 1e-200, 1, 1e200, 2e307])
@pytest.mark.parametrize("b", [1e-200, 1e200])
def test_any_magnitude(a, b):
    assert pearson([a, 2 * a, 4 * a], [4 * b, 2 * b, b]) == close(-13 / 14)


def test_a_large_offset_loses_nothing():
    assert pearson([1e15, 1e15 + 1, 1e15 + 3], [1, 2, 4]) == 1


@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(-9, 9)), min_size=2))
def test_equals_two_passes(pairs):
    x, y = zip(*pairs, strict=True)
    assert pearson(x, y) == close(two_pass_pearson(list(map(Fraction, x)), list(map(Fraction, y))))


def test_mappings_arrays_and_missing_values():
    assert pearson({"a": 1, "b": 2, "c": 3, "d": 9}, {"c": 1, "b": 2, "a": 3, "e": 0}) == -1
    assert pearson(np.array([1, 2, math.nan, 4], "f4"), [Decimal(2), np.int8(4), 0, 8]) == 1
    assert pearson([], []) is None
    series = pd.Series({"a": 1, "b": 2, "c": 4, "d": None}, dtype="Int64")
    assert pearson(series, series[::-1]) == 1


@pytest.mark.parametrize(
    ("x", "y"), [([1, 2], [1]), ([1, math.inf], [1, 2]), ("12", [1, 2]), ({1: 1}, [1]), (1, 2)]
)
def test_bad_input(x, y):
    with pytest.raises(InputError):
        pearson(x, y)
