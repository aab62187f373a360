import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamsim.measures.sums import Sums, comoments, squared_distance
from tests.support.model import close

steps = st.sampled_from([-2_000_000, -1, 0, 1_999_999, 2_000_000])


@given(st.lists(st.tuples(st.integers(1, 700_000), steps, steps), min_size=1, max_size=3))
def test_arrays_agree_with_exact_integers_past_64_bits(groups):
    cells = [(n, n * x, n * y, n * x * x, n * y * y, n * x * y) for n, x, y in groups]
    exact = Sums(*map(sum, zip(*cells, strict=True)))
    row = Sums(*(np.array([field]) for field in exact))
    for one, many in zip(comoments(exact), comoments(row), strict=True):
        assert many[0] == close(one)
        assert (many[0] == 0) == (one == 0)
    assert squared_distance(row)[0] == close(squared_distance(exact))
