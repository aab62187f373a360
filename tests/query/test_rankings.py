"""Neighbours and recommendations, against brute force."""

import random
from collections import Counter
from itertools import product

import pytest
from hypothesis import given

import streamsim
from streamsim import InputError
from streamsim.measures.formulas import MEASURES
from streamsim.query import affinity, by_items
from tests.conftest import FIVE_USERS
from tests.support.histories import ITEMS, TINY, USERS, batches, play, random_events
from tests.support.model import Model, close, mean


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


@given(history=batches(most=3))
def test_neighbors_equal_brute_force(new_space, history):
    space, model = played(new_space, history)
    for (kind, (id, *others)), metric in product([("users", USERS), ("items", ITEMS)], MEASURES):
        found = ((other, *model.similarity(kind, id, other, metric)) for other in others)
        scores = {other: value * n / (n + 3) for other, value, n, reason in found if not reason}
        ranking = getattr(space, kind).neighbors(id, metric=metric, shrinkage=3)
        assert_ranked(ranking, scores)
        assert getattr(space, kind).neighbors(id, 2, 1, metric, shrinkage=3) == ranking[1:3]


def weight(model, kind, a, b):
    overlap, n, _ = model.similarity(kind, a, b, "binary_cosine")
    if not n or a == b:
        return 0
    table, support = model.by(kind), n / (n + affinity.SHRINKAGE)
    agreement = 1 + support * (model.similarity(kind, a, b)[0] or 0)
    return (overlap * (len(table[a]) / len(table[b])) ** 0.1 * agreement * support) ** 2


def because(model, by, pick):
    """Those of a's better-rated items that speak for a pick."""
    users = model.by("users")
    liked = [item for item, r in users["a"].items() if r > 0 and r >= mean(users["a"].values())]
    if by == "items":
        return [seed for seed in liked if weight(model, "items", seed, pick)]
    fans = [r for other, r in users.items() if weight(model, "users", "a", other) and r.get(pick)]
    return [item for item in liked if any(ratings.get(item) for ratings in fans)]


@given(history=batches([1, 2, 3.5, 5, 0], most=3))
def test_recommendations_equal_brute_force(new_space, history):
    space, model = played(new_space, history)
    users, items = model.by("users"), model.by("items")
    mine, of_users, of_items = users.get("a", {}), Counter(), Counter()
    for other, ratings in users.items():
        for item, rating in ratings.items():
            of_users[item] += (
                weight(model, "users", "a", other) * rating / (max(ratings.values()) or 1)
            )
    for (seed, rating), item in product(mine.items(), items):
        of_items[item] += weight(model, "items", seed, item) * rating / (max(mine.values()) or 1)
    for by, scores in ("users", of_users), ("items", of_items):
        scores = {item: float(s) for item, s in scores.items() if s > 0 and item not in mine}
        found = space.recommend("a", by=by)
        assert_ranked(found[: len(scores)], scores)
        rest = items.keys() - scores.keys() - mine.keys()
        assert ids(found[len(scores) :]) == sorted(rest, key=lambda item: (-len(items[item]), item))
        for at, each in enumerate(found):
            assert each.source == (f"similar_{by}" if at < len(scores) else "popular")
            expected = [] if each.source == "popular" else because(model, by, each.id)
            # Reasons are ordered by rounded strengths, so only their choice is checked.
            assert len(each.because) == min(3, len(expected))
            assert set(each.because) <= set(expected)
        assert space.recommend("a", 2, offset=1, by=by) == found[1:3]


def test_thin_evidence_is_discounted(five_users):
    assert five_users.users.neighbors(1, shrinkage=0)[0] == ("4", 1, 1, 2, None)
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
    assert visited.recommend(ratings=ratings, metric=metric) == stored.recommend(1, metric=metric)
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
        lambda space: space.recommend(1, ratings={101: 5}),
        lambda space: space.recommend(ratings={101: "good"}),
        lambda space: space.predict(1, 101, method="svd"),
    ],
)
def test_bad_options(five_users, call):
    with pytest.raises(InputError):
        call(five_users)


def test_by_items_takes_the_best_seeds_and_their_most_overlapping(new_space, monkeypatch):
    monkeypatch.setattr(by_items, "SEEDS", 1)
    monkeypatch.setattr(by_items, "CANDIDATES", 2)
    space = new_space(compare="items")
    raters = {"best": "abcd", "good": "ae", "often": "bcd", "tied": "bc", "too": "cd"}
    raters |= {"seldom": "b", "beside good": "e"}
    space.rate_many((user, item, 4) for item in raters for user in raters[item])
    space.wait(space.rate("a", "best", 5))

    def similar(**options):
        return {r.id for r in space.recommend("a", **options) if r.source == "similar_items"}

    assert similar() == {"often", "tied", "too"}
    assert similar(among=["seldom", "beside good"]) == {"seldom"}


def test_by_items_looks_past_what_a_keen_user_has_rated(new_space):
    space = new_space(compare="items")
    space.rate_many((user, f"hit{n}", 4) for user in ["keen", *"abc"] for n in range(130))
    space.wait(space.rate_many(("a", f"rare{n}", 4) for n in range(40)))
    found = space.recommend("keen", 40)
    assert [each.source for each in found] == 40 * ["similar_items"]
    assert space.recommend("keen", 5, offset=5) == found[5:10]


@pytest.mark.parametrize("by", ["users", "items"])
def test_an_item_that_has_lost_its_ratings_is_unknown_again(five_users, by):
    ratings = {"gone": 5, 101: 2}
    before = five_users.recommend(ratings=ratings, by=by)
    five_users.wait(five_users.rate(9, "gone", 3))
    five_users.wait(five_users.unrate(9, "gone"))
    assert five_users.recommend(ratings=ratings, by=by) == before
