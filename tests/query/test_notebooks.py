"""Matrices, Spearman's correlation, results as tables, and one person's data."""

import csv

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from streamsim import InputError
from streamsim.measures.formulas import MEASURES
from tests.support.commands import run, run_json

_random = np.random.default_rng(1)
TABLE = pd.DataFrame(_random.integers(-2, 4, (12, 9)) / 2).add_prefix("i").add_prefix("u", axis=0)
TABLE = TABLE.mask(_random.random(TABLE.shape) < 0.35).assign(constant=1.0).sort_index(axis=1)


@pytest.fixture(params=[1, 3], ids=["one shard", "three"])
def filled(new_space, request):
    space = new_space(compare="both", shards=request.param)
    space.wait(space.rate_many(TABLE.rename_axis("user")))
    return space


@pytest.mark.parametrize("metric", ["pearson", "spearman"])
@pytest.mark.parametrize("least", [1, 4])
def test_the_matrix_is_that_of_pandas(filled, metric, least):
    for side, table in (filled.items, TABLE), (filled.users, TABLE.sort_index().T):
        found = side.matrix(metric=metric, min_overlap=least)
        pd.testing.assert_frame_equal(found.to_pandas(), table.corr(metric, min_periods=least))
        assert (found.overlap == table.notna().T.astype(int) @ table.notna().astype(int)).all(
            axis=None
        )


def test_a_matrix_of_some_ids_has_their_similarities(filled):
    ids = ["i3", "unknown", "i1", "i3", "i7"]
    for metric in MEASURES:
        found = filled.items.matrix(ids, metric)
        each = [[filled.items.similarity(a, b, metric).value for b in ids] for a in ids]
        assert found.ids == ids
        np.testing.assert_allclose(found.values, np.array(each, float), rtol=1e-12)
    assert filled.items.matrix([]).values.shape == (0, 0)


def test_a_matrix_that_cannot_fit_is_refused(five_users):
    with pytest.raises(InputError, match="1,000,000 users would take 12,000"):
        five_users.users.matrix(range(1_000_000))


def test_spearman_is_scipys(filled):
    expected = scipy.stats.spearmanr(TABLE[["i1", "i2"]].dropna()).statistic
    assert filled.items.similarity("i1", "i2", "spearman").value == pytest.approx(expected)
    assert filled.items.similarity("i1", "constant", "spearman").reason == "constant_ratings"
    for near in filled.items.neighbors("i1", metric="spearman"):
        assert near.value == filled.items.similarity("i1", near.id, "spearman").value
    with pytest.raises(InputError, match="use pearson"):
        filled.recommend("u1", metric="spearman")


def test_results_make_tables(five_users):
    users, items = five_users.users, five_users.items
    lists = users.neighbors(1), items.related(101), items.popular(), five_users.recommend(1)
    for found in *lists, users.similarities([(1, 5)]), users.explain(1, 5).shared:
        assert list(pd.DataFrame(found)) == list(found[0]._fields)
    items.label({101: "<b>Up</b>"})
    assert "<tr><td>&lt;b&gt;Up&lt;/b&gt;</td><td>5.0</td>" in users.explain(1, 5)._repr_html_()


def test_all_that_is_held_about_a_user(server, space):
    where = "--url", server.url, "--space", space.name
    space.rate_many([("ann", "up", 4, 1.5), ("ann", "big", 2, 2), ("bob", "up", 1, 3)])
    server.client.xadd(f"streamsim:{{{space.name}}}:events", {"user": "ann", "item": "x"})
    space.wait(space.unrate("ann", "big", 5))
    space.users.label({"ann": "Ann Lee"})
    held = space.users.export("ann")
    assert held[:6] == ("ann", "Ann Lee", [], False, [("up", 4, 1.5)], [("big", None, 5)])
    done = run("export", "--user", "ann", *where)
    assert list(csv.reader(done.stdout.splitlines())) == [
        ["user", "item", "rating", "timestamp", "label"],
        ["ann", "up", "4.0", "1.5", "Ann Lee"],
    ]
    assert "removal of 'big'" in done.stderr
    assert "rejected event" in done.stderr
    assert run_json("matrix", "ann", "bob", *where)["overlap"] == [[1, 1], [1, 1]]
