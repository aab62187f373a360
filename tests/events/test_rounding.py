"""Rounding that nobody asked for never changes a rating by more than 1%."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamsim
from streamsim import InputError
from tests.support.commands import run, run_json

draw = np.random.default_rng(1)
A = (0.00031 + draw.normal(0, 0.00002, 50)).round(8)
B = (A + draw.normal(0, 0.00001, 50)).round(8)
SERIES = [
    (name, tick, value) for name, each in (("a", A), ("b", B)) for tick, value in enumerate(each)
]


def as_file(tmp_path, *ratings):
    lines = (f"u{at},x,{rating}\n" for at, rating in enumerate(ratings))
    (tmp_path / "file").write_text("user,item,rating\n" + "".join(lines))
    return tmp_path / "file"


@pytest.mark.parametrize(
    "form", [iter, lambda rows: pd.DataFrame(rows, columns=["user", "item", "rating"])]
)
def test_the_first_table_chooses_decimals(space, form):
    space.wait(space.rate_many(form(SERIES)))
    assert space.settings.decimals == 8
    assert space.users.similarity("a", "b").value == pytest.approx(pd.Series(A).corr(pd.Series(B)))


def test_a_later_rating_that_would_lose_more_is_refused(server, space, tmp_path):
    space.rate_many([("a", "x", 4.5)])
    space.rate("a", "slight", 0.01234)
    message = r"0\.00031 would round to 0\.0003 .* decimals=5 holds it, with a range of -20 to 20"
    with pytest.raises(InputError, match=message):
        space.rate("a", "y", 0.00031)
    with pytest.raises(InputError, match=message):
        space.rate_many([("a", "y", 0.00031)])
    where = "--url", server.url, "--space", space.name
    assert "0.0003 " in run("load", as_file(tmp_path, 1, 0.00031), *where, expect=2).stderr
    server.client.xadd(space._catalog.keys.log, {"user": "a", "item": "y", "rating": "0.00031"})
    space.wait()
    assert space.users.ratings("a") == {"x": 4.5, "slight": 0.0123}
    assert "would round to 0.0003" in space.rejected()[0].reason


@pytest.mark.parametrize("named_at_creation", [True, False])
def test_named_decimals_round(server, new_space, named_at_creation):
    created = new_space(decimals=4 if named_at_creation else None)
    created.create()
    space = streamsim.connect(server.url, created.name, decimals=None if named_at_creation else 4)
    space.rate("a", "x", 0.00031)
    space.wait(space.rate_many([("a", "y", 0.00015), ("a", "z", 0.00001)]))
    assert space.users.ratings("a") == {"x": 0.0003, "y": 0.0002, "z": 0}


@pytest.mark.parametrize(
    ("ratings", "harm", "decimals"),
    [
        ([0.00031, 150_000], "change 0.00031", 1),
        ([1_000_000.001, 1_000_000.002], "hide the differences", 0),
        ([1, 30_000_001], "change 1.0", -2),
    ],
)
def test_where_no_decimals_holds_the_data(cli, space, tmp_path, ratings, harm, decimals):
    with pytest.raises(InputError, match=f"no decimals holds .*{harm}.*Rescale"):
        space.rate_many((user, "x", rating) for user, rating in enumerate(ratings))
    file = as_file(tmp_path, *ratings)
    assert f"name decimals={decimals} to have" in run("load", file, expect=2).stderr
    assert run_json("load", file, f"--decimals={decimals}")["ratings"] == 2


def test_advice_does_not_lead_back_to_where_it_began(space):
    space.wait(space.rate("a", "x", 0.0001))
    with pytest.raises(InputError, match=r"holds -200 to 200\. decimals=2 holds it"):
        space.rate("a", "y", 5000)
    with pytest.raises(InputError, match="no decimals holds them all"):
        space.rebuild(decimals=2)


@given(st.lists(st.floats(-1e7, 1e7) | st.floats(-1e-3, 1e-3), min_size=1, max_size=4))
def test_what_is_accepted_is_within_one_percent(new_space, ratings):
    space = new_space()
    try:
        space.wait(space.rate_many(("a", at, rating) for at, rating in enumerate(ratings)))
    except InputError:
        assert not space.info()["exists"]
    else:
        assert list(space.users.ratings("a").values()) == pytest.approx(ratings, 0.010001, 0)
