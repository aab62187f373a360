"""Neighbours against brute force, and what all rankings have in common."""

import math
import random
from collections import Counter
from itertools import product

import pytest
from hypothesis import given

import streamsim
from streamsim import InputError
from streamsim.measures.formulas import MEASURES
from tests.conftest import FIVE_USERS
from tests.support.histories import ITEMS, TINY, USERS, batches, play, random_events
from tests.support.model import Model, close


def ids(ranking):
    return [each.id for each in ranking]


def assert_ranked(ranking, scores):
    """It has exactly these scores, best first, and exact ties in order of id."""
    assert {each.id: each.score for each in ranking} == {id: close(s) for id, s in scores.items()}
    assert ranking == sorted(ranking, key=lambda each: (-each.score, each.id))


def played(new_space, history, **settings):
    space, model = new_space(tuning=TINY, compare="both", **settings), Model()
    for events in history:
        play(space, model, events)
        space.wait()
    return space, model


def signed_g(table, a, b):
    everything = set().union(*table.values())
    cells = Counter((each in table[a], each in table[b]) for each in everything)
    total, g = len(everything), 0
    for (in_a, in_b), count in cells.items():
        row, column = (cells[in_a, 0] + cells[in_a, 1]), (cells[0, in_b] + cells[1, in_b])
        g += 2 * count * math.log(count * total / (row * column))
    return g if cells[1, 1] * total >= len(table[a]) * len(table[b]) else -g


@given(history=batches(most=3))
def test_neighbors_equal_brute_force(new_space, history):
    space, model = played(new_space, history)
    for (kind, (id, *others)), metric in product([("users", USERS), ("items", ITEMS)], MEASURES):
        found = ((other, *model.similarity(kind, id, other, metric)) for other in others)
        scores = {other: value * n / (n + 3) for other, value, n, reason in found if not reason}
        if metric == "loglikelihood":
            scores = {other: signed_g(model.by(kind), id, other) for other in scores}
        ranking = getattr(space, kind).neighbors(id, metric=metric, shrinkage=3)
        assert_ranked(ranking, scores)
        assert getattr(space, kind).neighbors(id, 2, 1, metric, shrinkage=3) == ranking[1:3]


def test_thin_evidence_is_discounted(five_users):
    assert five_users.users.neighbors(1, shrinkage=0)[0] == ("4", 1, 1, 2, None, "pearson")
    assert ids(five_users.users.neighbors(1)) == ["5", "4", "2"]


def test_filters(five_users):
    users = five_users.users
    assert ids(users.neighbors(1, min_overlap=3)) == ["5", "2"]
    assert ids(users.neighbors(1, 1, exclude=[5, "nobody"])) == ["4"]
    assert ids(users.neighbors(1, among="2")) == ["2"]
    assert (
        users.neighbors(1, among=[]) == users.neighbors(1, k=0) == users.neighbors("nobody") == []
    )
    for by in "users", "items":
        assert ids(five_users.recommend(1, among=[107, 101, 999], by=by)) == ["107"]
        assert "104" not in ids(five_users.recommend(1, exclude=104, by=by))
    assert ids(five_users.recommend("new", among=[107, 104, 103], exclude=[103])) == ["104", "107"]


def test_hiding_and_labels_reach_other_readers_at_once(server, five_users):
    reader = streamsim.connect(server.url, five_users.name)
    assert reader.users.neighbors(1)[0].label is None
    five_users.users.label({4: "Dee", 5: "Eve"})
    five_users.users.hide(5)
    five_users.items.hide(104)
    assert [(n.id, n.label) for n in reader.users.neighbors(1)] == [("4", "Dee"), ("2", None)]
    assert reader.users.hidden() == ["5"]
    assert reader.users.similarity(1, 5).overlap == 3
    for user, by in product([1, "new"], ["users", "items"]):
        assert "104" not in ids(reader.recommend(user, by=by))
    five_users.users.unhide(5)
    five_users.users.label({5: None})
    assert reader.users.neighbors(1)[0][::4] == ("5", None)


def test_an_id_can_be_hidden_before_it_has_ratings(five_users):
    five_users.items.hide("soon")
    five_users.recommend(1), five_users.items.neighbors(101)
    five_users.wait(five_users.rate_many([(4, "soon", 5), (5, "soon", 4)]))
    for ranking in (
        five_users.recommend(1, by="items"),
        five_users.recommend(1),
        five_users.items.neighbors(101),
    ):
        assert ranking
        assert "soon" not in ids(ranking)


@pytest.mark.parametrize("metric", [None, "adjusted_cosine", "jaccard"])
def test_a_visitor_gets_what_a_stored_user_would(new_space, metric):
    stored, visited = new_space(), new_space()
    stored.wait(stored.rate_many([*FIVE_USERS, (1, "only theirs", 1)]))
    visited.wait(visited.rate_many(row for row in FIVE_USERS if row[0] != 1))
    ratings = stored.users.ratings(1)
    # The scores differ a little, because stored ratings count towards their items' popularity.
    found = visited.recommend(ratings=ratings, metric=metric)
    assert ids(found) == ids(stored.recommend(1, metric=metric))
    assert visited.info()["events"] == 18


@pytest.mark.parametrize("compare", ["users", "items"])
def test_purchases_work_with_default_options(new_space, compare):
    space = new_space(compare=compare)
    baskets = {"a": "xy", "b": "xyz", "c": "pq", "d": "pq", "e": "q"}
    space.wait(space.rate_many((user, item, 1) for user in baskets for item in baskets[user]))
    first, *rest = space.recommend("a")
    assert (first.id, first.because, ids(rest)) == ("z", ["x", "y"], ["q", "p"])


def test_no_answer_depends_on_the_order_of_arrival(new_space):
    rows = list({e[:2]: e for e in random_events(4, 3000, users=150, items=130) if e[2]}.values())
    answers = []
    for seed in 1, 2:
        space = new_space(compare="both")
        space.wait(space.rate_many(random.Random(seed).sample(rows, len(rows))))
        answers.append(
            [
                (
                    space.recommend(f"u{n}", by=by),
                    space.predict(f"u{n}", f"i{n}", k=3, by=by),
                    [getattr(space, by).neighbors(f"{by[0]}{n}", metric=m) for m in MEASURES],
                )
                for n, by in product(range(8), ["users", "items"])
            ]
        )
    assert answers[0] == answers[1]


def test_round_trips_do_not_grow_with_the_data(own_server):
    def trips(size):
        space = streamsim.connect(own_server.url, f"s{size}", compare="both")
        space.wait(space.rate_many(e for e in random_events(1, size**2, size, size) if e[2]))
        for _ in "warming up", "counted":
            before = own_server.client.info("stats")["total_reads_processed"]
            (
                space.predict("u1", "i1"),
                space.recommend("u1", 2),
                space.recommend("u1", 2, by="items"),
            )
        return own_server.client.info("stats")["total_reads_processed"] - before

    assert trips(15) == trips(150)


@pytest.mark.parametrize(
    "call",
    [
        lambda space: space.users.neighbors(1, k=-1),
        lambda space: space.users.neighbors(1, shrinkage=float("nan")),
        lambda space: space.users.label([1]),
        lambda space: space.recommend(1, by="both"),
        lambda space: space.items.popular(since="soon"),
        lambda space: space.items.tag(["Drama"]),
        lambda space: space.recommend(ratings={101: "good"}),
        lambda space: space.predict(1, 101, method="svd"),
    ],
)
def test_bad_options(five_users, call):
    with pytest.raises(InputError):
        call(five_users)


def test_by_items_looks_past_what_a_keen_user_has_rated(new_space):
    space = new_space(compare="items")
    space.rate_many((user, f"hit{n}", 4) for user in ["keen", *"abc"] for n in range(130))
    space.wait(space.rate_many(("a", f"rare{n}", 4) for n in range(40)))
    found = space.recommend("keen", 40, by="items")
    assert [each.source for each in found] == 40 * ["similar_items"]
    assert space.recommend("keen", 5, offset=5, by="items") == found[5:10]


@pytest.mark.parametrize("by", ["users", "items"])
def test_an_item_that_has_lost_its_ratings_is_unknown_again(five_users, by):
    ratings = {"gone": 5, 101: 2}
    before = five_users.recommend(ratings=ratings, by=by)
    five_users.wait(five_users.rate(9, "gone", 3))
    five_users.wait(five_users.unrate(9, "gone"))
    assert five_users.recommend(ratings=ratings, by=by) == before
