import math
import random
from statistics import fmean, pvariance

import pandas as pd
import pytest
import surprise

from tests.support.model import Model, close


@pytest.mark.parametrize("by", ["users", "items"])
@pytest.mark.parametrize("k", [3, 40])
def test_means_equals_surprise(new_space, by, k):
    draw = random.Random(5)
    cells = [(f"u{u}", f"i{i}") for u in range(30) for i in range(30)]
    rows = [(*cell, round(draw.uniform(1, 5), 2)) for cell in draw.sample(cells, 600)]
    rows += [("flat", "i1", 2), ("flat", "i2", 2), ("u1", "lonely", 5)]
    data = surprise.Dataset.load_from_df(pd.DataFrame(rows), surprise.Reader(rating_scale=(1, 5)))
    options = {"name": "pearson", "user_based": by == "users"}
    theirs = surprise.KNNWithMeans(k, sim_options=options, verbose=False).fit(
        data.build_full_trainset()
    )
    space = new_space(compare=by, scale=(1, 5))
    space.wait(space.rate_many(rows))
    for user, item in [
        *draw.sample(cells, 150),
        ("flat", "i3"),
        ("u2", "lonely"),
        ("?", "i1"),
        ("u1", "?"),
    ]:
        ours = space.predict(user, item, method="means", k=k, shrinkage=0)
        assert ours.value == pytest.approx(theirs.predict(user, item).est, abs=1e-9)


def by_the_manual(model, by, user, item):
    """The `baseline` method, from the ratings alone, with the constants of `query/predict.py`."""
    tables = {
        kind: {id: {k: float(v) for k, v in r.items()} for id, r in model.by(kind).items()}
        for kind in ("users", "items")
    }
    everything = [rating for ratings in tables["users"].values() for rating in ratings.values()]
    overall = fmean(everything)

    def bias(own, others):
        def rough(other):
            return sum(r - overall for r in others[other].values()) / (len(others[other]) + 20)

        return sum(r - overall - rough(other) for other, r in own.items()) / (len(own) + 3)

    of_user, of_item = tables["users"][user], tables["items"][item]
    baseline = overall + bias(of_user, tables["items"]) + bias(of_item, tables["users"])
    variance = pvariance([*of_user.values(), *of_item.values()])
    id, own, raters = (user, of_user, of_item) if by == "users" else (item, of_item, of_user)
    total, weights = 0.75 * baseline, 0.75
    for neighbor, rating in raters.items():
        r, n, _ = model.similarity(by, id, neighbor)
        if r is None or r <= 0:
            continue
        theirs = tables[by][neighbor]
        x, y = zip(*((own[k], theirs[k]) for k in own.keys() & theirs.keys()), strict=True)
        spreads = [n * pvariance(each) + 5 * variance for each in (x, y)]
        estimate = fmean(x) + math.sqrt(spreads[0] / spreads[1]) * (rating - fmean(y))
        usual, differences = 1.2 * variance, [p - q for p, q in zip(x, y, strict=True)]
        disagreement = (n * pvariance(differences) + 5 * usual) / (n - 1 + 5)
        weight = r * n / (n + 100) * usual / disagreement
        total, weights = total + weight * estimate, weights + weight
    return min(max(total / weights, min(everything)), max(everything))


@pytest.mark.parametrize("by", ["users", "items"])
def test_the_default_equals_a_plain_reference(new_space, by):
    draw = random.Random(6)
    cells = draw.sample([(f"u{u}", f"i{i}") for u in range(25) for i in range(25)], 440)
    rows = [(*cell, draw.randint(1, 10) / 2) for cell in cells[:400]]
    space, model = new_space(compare=by), Model(rows)
    space.wait(space.rate_many(rows))
    for user, item in cells[400:]:
        found = space.predict(user, item)
        assert found.neighbors
        assert found.value == pytest.approx(by_the_manual(model, by, user, item), abs=1e-9)


def test_both_kinds_are_blended(five_users):
    by_users, by_items = (five_users.predict(1, 104, by=by) for by in ("users", "items"))
    blend = five_users.predict(1, 104)
    assert blend.value == close((by_users.value + by_items.value) / 2)
    assert blend[1:] == (by_users.neighbors + by_items.neighbors, False, None)


def test_a_close_neighbour_outweighs_the_baseline(new_space):
    space = new_space()
    rows = [
        (user, item, item % 5 + lift) for user, lift in [("a", 1), ("b", 0)] for item in range(400)
    ]
    space.wait(space.rate_many([*rows, ("b", "new", 4)]))
    assert space.predict("a", "new").value == pytest.approx(5, abs=0.05)


def test_fallbacks_are_marked(five_users, new_space):
    assert new_space().predict(1, 1) == (None, 0, True, "unknown_id")
    assert five_users.predict("?", "?") == (close(75 / 21), 0, True, "unknown_id")
    assert five_users.predict("?", 107).value > 75 / 21 > five_users.predict("?", 102).value
    assert five_users.predict(1, 107, by="users")[1:] == (0, True, "no_neighbors")


def test_predictions_are_clipped_to_the_ratings_that_there_are(new_space):
    space = new_space()
    space.rate_many([("a", 1, 4), ("a", 2, 5), ("b", 1, 1), ("b", 2, 2), ("b", 3, 5), ("c", 9, 50)])
    space.wait()
    assert space.predict("a", 3, method="means").value == close(4.5 + 5 - 8 / 3)
    space.wait(space.unrate("c", 9))
    assert space.predict("a", 3, method="means").value == 5
