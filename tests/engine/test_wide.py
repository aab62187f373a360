"""Which features are wide changes no answer."""

import random
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamsim
from streamsim.engine.tuning import Tuning
from streamsim.events.ids import Kind
from streamsim.query import raters
from tests.support.histories import ITEMS, TINY, USERS, batches, play, random_events, tunings
from tests.support.model import Model, assert_matches, close
from tests.support.moves import fickle, wanting

erasures = st.lists(
    st.sampled_from([None, None, None, ("users", "a"), ("items", "1")]), min_size=6, max_size=6
)


def keys(server, space, pattern):
    return sorted(server.client.scan_iter(f"streamsim:{{{space.name}}}:{pattern}", 1000))


def erase(space, model, kind, id):
    (space.erase_user if kind == "users" else space.erase_item)(id)
    model.erase(kind, id)


@given(batches(), erasures, tunings, st.integers(1, 2), st.integers(0, 99))
def test_generated_histories(new_space, history, erased, tuning, shards, seed):
    space, model = new_space(tuning=tuning, compare="both", shards=shards), Model()
    with fickle(seed):
        for events, erasure in zip(history, erased, strict=False):
            play(space, model, events)
            if erasure:
                erase(space, model, *erasure)
            space.wait()
            assert_matches(space, model)
            for kind, ids in ("users", USERS), ("items", ITEMS):
                for a, b in product(ids[:2], ids):
                    expected = model.similarity(kind, a, b)
                    assert getattr(space, kind).similarity(a, b) == close(expected)
        assert space.verify().ok


def answers(space):
    users, items = [f"u{n}" for n in range(30)], [f"i{n}" for n in range(20)]
    found = []
    for side, ids in (space.users, users), (space.items, items):
        for metric in "pearson", "jaccard", "adjusted_cosine":
            found.append(side.similarities(list(product(ids, repeat=2)), metric))
            found += [side.neighbors(id, 50, metric=metric) for id in ids[:8]]
        found += [side.stats(ids[0], id) for id in ids]
    for by in "users", "items":
        found += [space.recommend(user, by=by) for user in users[:8]]
        found.append(space.recommend(ratings={"i1": 5, "i2": 1, "i7": 4}, by=by))
        found += [space.predict(user, item, by) for user in users[:4] for item in items[:4]]
    return found


@pytest.mark.parametrize("every", [1, 3])
@pytest.mark.parametrize("pairs_a_row", [0, 300])
def test_every_query_gives_the_same_bits(new_space, monkeypatch, every, pairs_a_row):
    monkeypatch.setattr("streamsim.query.reader._PAIRS_A_WIDE_ROW", pairs_a_row)
    plain, wide = new_space(compare="both"), new_space(tuning=TINY, compare="both")
    for seed in 1, 2:  # the second time, lists that the reader has kept have been rewritten
        events = random_events(seed, 400, users=30, items=20)
        # Recommendations depend on times, so both get the same ones.
        events = [(*event, 1000 * seed + at) for at, event in enumerate(events)]
        for space in plain, wide:
            play(space, Model(), events)
        plain.wait()
        with wanting(lambda ordinal: ordinal % every == 0):
            wide.wait()
        assert (plain.info()["wide"], wide.info()["wide"] > 10) == (0, True)
        assert answers(wide) == answers(plain)


def test_a_short_row_among_many_ids(new_space):
    space = new_space()
    space.wait(space.rate_many([("a", "x", 1), ("a", "y", 2), *((n, n, 1) for n in range(99))]))
    with wanting(lambda ordinal: ordinal == 0):
        space.wait(space.rate_many([("b", "x", 3), ("b", "y", 5), ("c", "x", 4)]))
    assert space.info()["wide_items"] == 1
    found = space.users.neighbors("a", metric="jaccard")
    assert [(each.id, each.overlap) for each in found] == [("b", 2), ("c", 1)]


def test_a_reader_fetches_only_what_was_appended(own_server, monkeypatch):
    space, client = streamsim.connect(own_server.url), own_server.client

    def bytes_read():
        before = client.info("stats")["total_net_output_bytes"]
        overlaps = space._viewer.run(lambda view: next(view.readers[0].rows(Kind.USER, [0])).sums.n)
        return overlaps.sum(), client.info("stats")["total_net_output_bytes"] - before

    space.wait(space.rate_many((user, item, 1) for user in range(6000) for item in "xy"))
    overlap, first = bytes_read()
    assert (overlap, first > 2 * 6000 * 16) == (2 * 5999, True)
    space.rate("new", "x", 2)
    space.wait(space.unrate(5, "y"))
    overlap, second = bytes_read()
    assert (overlap, second < 10_000) == (2 * 5999, True)

    monkeypatch.setattr(raters, "_KEPT_RATINGS", 0)
    space.wait(space.rate("new", "y", 2))
    assert bytes_read()[0] == bytes_read()[0] == 2 * 5999 + 1
    assert len(space._viewer._view.readers[0]._raters[Kind.ITEM]._kept) == 1


def test_old_ratings_are_found_in_the_raters_own_lists(own_server):
    space, draw = streamsim.connect(own_server.url), random.Random(1)
    space._waiter.tuning = Tuning(cache_bytes=0)
    space.wait(space.rate_many((user, "viral", 1, 5) for user in range(6000)))
    before = own_server.client.info("stats")["total_net_output_bytes"]
    events = [(draw.randrange(6), draw.choice(["viral", "other"]), n, n) for n in range(1, 12)]
    space.wait(space.rate_many(events))
    read = own_server.client.info("stats")["total_net_output_bytes"] - before
    assert read < 6000 * 16 + 400_000  # the first table of the log is read again, as its anchor
    before += read
    space.wait(space.rate_many(events := [*events, (1, "viral", 2, 99), (7, "viral", 3, 4)]))
    assert own_server.client.info("stats")["total_net_output_bytes"] - before < 6000 * 16 / 2
    model = Model([*((user, "viral", 1, 5) for user in range(8)), *events])
    for user, ratings in model.by("users").items():
        assert space.users.ratings(user) == ratings
    assert space.verify(sample=50).ok


def test_nothing_is_left_of_what_is_removed(server, new_space):
    space, events = new_space(tuning=TINY, compare="both"), random_events(3, 100)
    with fickle(1):
        play(space, Model(), events)
        space.wait()
        assert keys(server, space, "*:w:*")
        for user, item, _ in events:
            space.wait(space.unrate(user, item))
    with wanting(lambda _: False):
        space.wait(space.unrate("u1", "i1"))
    assert keys(server, space, "*:[btw]:*") == keys(server, space, "*:wide") == []
    assert (space.info()["wide"], space.info()["wide_reason"]) == (0, None)


def test_an_erasure_leaves_no_trace_of_a_rating_removed_before_the_move(server, new_space):
    space = new_space()
    space.wait(space.rate_many([(user, item, 1) for user in "abc" for item in "xy"]))
    space.wait(space.rate("gone", "x", 1))
    space.wait(space.unrate("gone", "x"))
    assert keys(server, space, "*:t:*")
    with wanting(lambda ordinal: ordinal == 0):
        space.wait(space.rate("d", "x", 1))
        space.wait(space.erase_user("gone"))
    assert keys(server, space, "*:t:*") == []


@pytest.mark.parametrize("pattern", ["*:u:w:*", "*:i:wide"])
def test_verify_and_rebuild_see_to_wide_keys(server, new_space, pattern):
    space, model = new_space(), Model()
    play(space, model, random_events(1, 100))
    with wanting(lambda ordinal: ordinal < 3):
        space.wait()
    assert space.verify().ok
    assert server.client.delete(keys(server, space, pattern)[0])
    assert not space.verify().ok
    space.rebuild()
    assert (space.verify().ok, space.info()["wide"]) == (True, 0)
    assert_matches(space, model)
