import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from streamsim import InputError
from tests.conftest import FIVE_USERS
from tests.support.model import Model, assert_matches

FRAME = pd.DataFrame(FIVE_USERS, columns=["userId", "movieId", "rating"])


@pytest.mark.parametrize(
    "table",
    [
        FRAME,
        FRAME[["rating", "movieId", "userId"]].astype(
            {"userId": float, "movieId": "category", "rating": "f4"}
        ),
        FRAME.assign(timestamp=pd.Timestamp("2020-01-01", tz="Asia/Tokyo")).set_index("userId"),
        FRAME.pivot(index="userId", columns="movieId", values="rating"),
        pd.DataFrame(FIVE_USERS).sample(frac=1, random_state=1),
        FRAME.pivot_table(index="userId", columns="movieId").rename_axis(None),
        FRAME.set_index("userId", drop=False),
        pl.DataFrame(FRAME.to_dict("list")),
        pa.table(FRAME.astype(str).to_dict("list")),
    ],
    ids=[
        "pandas",
        "other types",
        "indexed",
        "matrix",
        "unnamed",
        "bare matrix",
        "index kept",
        "polars",
        "arrow",
    ],
)
def test_tables(space, table):
    space.wait(space.rate_many(table))
    assert_matches(space, Model(FIVE_USERS))


def test_a_missing_rating_is_skipped_and_an_empty_table_is_nothing(space):
    space.rate_many(FRAME[:0])
    space.wait(space.rate_many(pd.DataFrame({"user": [1, 1], "item": [1, 2], "rating": [None, 2]})))
    assert space.users.ratings(1) == {"2": 2}


@pytest.mark.parametrize(
    ("column", "values"),
    [("user", [1, None]), ("user", [1, 1.5]), ("item", ["a", ""]), ("rating", [1, float("inf")])],
)
def test_a_bad_row_logs_nothing(space, column, values):
    with pytest.raises(InputError, match="row 1: "):
        space.rate_many(
            pd.DataFrame({"user": [1, 2], "item": [1, 2], "rating": [1, 2], column: values})
        )
    assert not space.info()["exists"]
