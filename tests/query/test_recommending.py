"""What a site relies on in `recommend`, `related` and `popular`."""

import math
from itertools import product

import pytest
from hypothesis import given

import streamsim
from tests.support.histories import TINY, batches, play, random_events
from tests.support.model import Model, close

WAYS = pytest.mark.parametrize(
    ("compare", "by"), [("users", None), ("items", None), ("both", "users"), ("both", "items")]
)
DAY = 86_400
START = 1_600_000_000


def ids(ranking):
    return [each.id for each in ranking]


def filled(new_space, rows, **settings):
    space = new_space(**settings)
    space.wait(space.rate_many(rows))
    return space


def bought(**baskets):
    return [(user, item, 1) for user, basket in baskets.items() for item in basket]


def varied(seed=4):
    return list({e[:2]: e for e in random_events(seed, 1500, 80, 90) if e[2]}.values())


@WAYS
def test_dislikes_are_not_votes(new_space, compare, by):
    def first(user, rows):
        return filled(new_space, rows, compare=compare).recommend(user, by=by)[0].id

    shared = [(user, item, 5) for user in ["me", *"abcdef"] for item in "xy"]
    hated = [(user, "awful", 1) for user in "abcdef"]
    assert first("me", [*shared, *hated, ("a", "great", 5)]) == "great"
    thumbs = [*bought(a=["x", "y", "good"], b="xy"), ("a", "bad", -1)]
    assert first("b", thumbs) == "good"
    comedies = bought(**{user: ["comedy1", "comedy2"] for user in "abc"})
    horror = bought(**{user: ["horror1", "horror2"] for user in "de"})
    assert first("me", [*comedies, *horror, ("me", "horror1", -1)]) == "comedy1"


@WAYS
def test_a_visitor_does_not_get_the_chart(new_space, compare, by):
    everyone = bought(**{f"u{n}": ["hit"] for n in range(100)})
    fans = bought(**{f"u{n}": ["seed", "sequel"] for n in range(8)})
    space = filled(new_space, everyone + fans, compare=compare)
    assert ids(space.recommend(ratings={"seed": 1}, by=by)) == ["sequel", "hit"]
    assert ids(space.items.related("seed")) == ["sequel", "hit"]


@WAYS
@pytest.mark.parametrize("newest", [0, 7, 39])
def test_the_newest_purchase_counts_most(new_space, compare, by, newest):
    others = bought(**{f"u{n}": [f"had{n}", f"next{n}"] for n in range(40)})
    space = filled(new_space, [(*row, START) for row in others], compare=compare)
    own = [("me", f"had{n}", 1, START + DAY * (50 if n == newest else n)) for n in range(40)]
    space.wait(space.rate_many(own))
    best = space.recommend("me", by=by)[0]
    assert (best.id, best.because) == (f"next{newest}", [f"had{newest}"])


@given(history=batches([1, 2, 3.5, 5, 0], most=3))
def test_a_list_has_all_that_is_unrated_and_only_liked_reasons(new_space, history):
    space, model = new_space(tuning=TINY, compare="both"), Model()
    for events in history:
        play(space, model, events)
        space.wait()
    mine = model.by("users").get("a", {})
    for by in None, "users", "items":
        found = space.recommend("a", 100, by=by)
        assert sorted(ids(found)) == sorted(model.by("items").keys() - mine.keys())
        assert [each.score for each in found] == sorted((e.score for e in found), reverse=True)
        for each in found:
            assert (each.source == "popular") == (each.score == 0)
            assert all(mine[reason] > 0 for reason in each.because)
        assert space.recommend("a", 2, offset=1, by=by) == found[1:3]


@pytest.mark.parametrize("compare", ["users", "items"])
def test_related_follows_its_formula(new_space, compare):
    rows = [(user, item, 1) for user, item, *_ in varied()]
    raters = {item: {u for u, i, _ in rows if i == item} for _, item, _ in rows}
    own, users = raters["i1"], len({user for user, *_ in rows})
    expected = {}
    for item, theirs in raters.items():
        n = len(own & theirs)
        excess = n - 0.9 * len(own) * len(theirs) / users
        if item != "i1" and excess > 0:
            size = math.pow(len(own), 0.4) * math.pow(len(theirs), 0.6)
            expected[item] = close(excess * n / (n + 5) / size)
    found = filled(new_space, rows, compare=compare).items.related("i1", 1000)
    assert len(expected) > 10
    assert {each.id: each.score for each in found} == expected


def test_neighbors_of_purchases_need_no_option(new_space):
    space = filled(new_space, bought(a="xy", b="xyz", c="z"))
    assert [(n.id, n.metric) for n in space.users.neighbors("a")] == [("b", "binary_cosine")]


def test_a_rare_tag_still_gives_a_full_list(server, new_space):
    rare = [(f"alone{n}", f"rare{n}", 4) for n in range(5)]
    space = filled(new_space, varied() + rare, compare="both")
    reader = streamsim.connect(server.url, space.name)
    assert reader.recommend("u1", tags="Rare") == []
    space.items.tag({f"rare{n}": ["Rare", "Odd"] if n % 2 else "Rare" for n in range(5)})
    for rank in (
        lambda **tags: reader.recommend("u1", 3, **tags),
        lambda **tags: reader.recommend("new", 3, **tags),
        lambda **tags: reader.items.related("i1", 3, **tags),
        lambda **tags: reader.items.popular(3, **tags),
    ):
        assert ids(rank(tags="Rare")) == ["rare0", "rare1", "rare2"]
        assert ids(rank(tags=["Rare", "Odd"])) == ["rare1", "rare3"]
        assert ids(rank(tags="Rare", without_tags="Odd")) == ["rare0", "rare2", "rare4"]
    nearest = ids(reader.items.neighbors("i1", 3))
    space.items.tag({nearest[0]: "Odd", "rare1": None})
    assert ids(reader.items.neighbors("i1", 2, without_tags="Odd")) == nearest[1:]
    assert ids(reader.items.popular(tags=["Rare", "Odd"])) == ["rare3"]


def test_tags_are_backed_up_and_erased(five_users, new_space, tmp_path):
    five_users.items.tag({101: ["Drama", "a:b|c"], 102: "Drama"})
    five_users.wait(five_users.erase_item(102))
    five_users.backup(tmp_path / "backup")
    restored = new_space()
    restored.restore(tmp_path / "backup")
    for space in five_users, restored:
        assert space.items.tags([101, 102]) == {"101": ["Drama", "a:b|c"]}
        assert ids(space.items.popular(tags="Drama")) == ["101"]


def test_popular_ever_and_lately(new_space):
    old = [(f"u{n}", "classic", 1, START + n) for n in range(9)]
    new = [(f"v{n}", "fresh", 1, START + 400 * DAY + n) for n in range(4)]
    space = filled(new_space, old + new)
    assert space.items.popular() == [("classic", 9, None), ("fresh", 4, None)]
    assert space.items.popular(since="7d") == [("fresh", 4, None)]
    assert ids(space.recommend("newcomer")) == ["fresh", "classic"]


def test_a_reused_filling_still_leaves_out_what_it_must(new_space, monkeypatch):
    monkeypatch.setattr("streamsim.query.popular._MANY_TO_FILL", 1)
    monkeypatch.setattr("streamsim.query.popular._REUSE_FACTOR", 10**6)
    space = filled(
        new_space, [(f"{i}{n}", i, 1) for at, i in enumerate("dcba") for n in range(at + 1)]
    )
    assert ids(space.recommend("me")) == ["a", "b", "c", "d"]
    space.wait(space.rate_many([("me", "a", 1), *((n, "d", 1) for n in range(9))]))
    assert ids(space.recommend("me")) == ["b", "c", "d"]  # in the order from before
    space.items.hide("b")
    space.wait(space.erase_item("c"))
    assert ids(space.recommend("me")) == ["d"]


def test_a_cart_and_repurchases(new_space):
    space = filled(new_space, bought(me="a", x="ab", y="cd", p="e", q="e", r="e"))
    assert ids(space.recommend("me", ratings={"c": 1})) == ["d", "b", "e"]
    assert set(ids(space.recommend("me", 2, include_rated=True))) == {"a", "b"}
    assert space.users.ratings("me") == {"a": 1}


@pytest.mark.parametrize("compare", ["users", "both"])
def test_shards_and_all_at_once_give_the_same_lists(new_space, compare):
    one, three = (filled(new_space, varied(), compare=compare, shards=n) for n in (1, 3))
    expected = {user: [each[:2] for each in one.recommend(user)] for user in one.users.ids()}
    assert dict(one.all_recommendations()) == dict(three.all_recommendations()) == expected
    for n, by in product(range(10), [None, "users", "items"]):
        assert three.recommend(f"u{n}", by=by) == one.recommend(f"u{n}", by=by)
        assert three.items.related(f"i{n}") == one.items.related(f"i{n}")
