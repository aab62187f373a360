"""Any history gives the answers of a fresh computation, after every batch."""

import random
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamsim.engine.protocol import resolve
from streamsim.engine.tuning import Tuning
from tests.support.histories import ITEMS, TINY, USERS, batches, play, random_events, tunings
from tests.support.model import Model, assert_matches, close


def keys(server, space, pattern="*"):
    return sorted(server.client.scan_iter(f"streamsim:{{{space.name}}}:{pattern}", 1000))


@given(history=batches(), tuning=tunings, compare=st.sampled_from(["users", "items", "both"]))
def test_generated_histories(new_space, url, history, tuning, compare):
    space, model = new_space(url, tuning, compare=compare), Model()
    kind, ids = ("items", ITEMS) if compare == "items" else ("users", USERS)
    for events in history:
        play(space, model, events)
        space.wait()
        assert_matches(space, model)
        for a, b in product(ids[:3], ids):
            assert getattr(space, kind).similarity(a, b) == close(model.similarity(kind, a, b))


@pytest.mark.parametrize("tuning", [Tuning(), Tuning(page_cells=150, slice_bytes=50_000)])
def test_rows_with_many_blocks_and_pages(new_space, tuning):
    space, model = new_space(tuning=tuning), Model()
    events = random_events(1, 1500, users=330, items=14)
    for start, stop in (0, 500), (500, 1400), (1400, 1480), (1480, 1499), (1499, 1500):
        play(space, model, events[start:stop])
        space.wait()
        pairs = [("u7", f"u{other}") for other in range(330)]
        assert [space.users.similarity(*pair) for pair in pairs] == space.users.similarities(pairs)
    assert_matches(space, model)


def test_partners_past_sixteen_bits(new_space):
    space = new_space()
    space.wait(space.rate_many([("first", item, item) for item in (1, 2, 3)] + [("b", 1, 1)]))
    space.wait(space.rate_many((user, f"own{user}", 1) for user in range(70_000)))
    assert space.users.similarity("first", 69_999).reason == "no_overlap"
    for item in 1, 2, 3:
        space.wait(space.rate(69_999, item, -item))
    assert space.users.similarity("first", 69_999) == (-1, 3, None)
    assert space.users.similarity("first", 69_999 - 2**16).reason == "no_overlap"


def test_removal_leaves_an_exactly_constant_side(new_space, url):
    space = new_space(url)
    space.rate_many([("a", item, int(item >= 3)) for item in range(7)])
    space.wait(space.rate_many([("b", item, item) for item in range(7)]))
    assert space.users.similarity("a", "b").value == pytest.approx(0.8660254038, abs=1e-10)
    for item in range(3):
        space.wait(space.unrate("a", item))
    assert space.users.similarity("a", "b") == (None, 4, "constant_ratings")


def test_the_order_of_arrival_changes_no_bit(new_space):
    draw = random.Random(3)
    rows = [(u, i, round(draw.uniform(-200, 200), 4), 9) for u in range(9) for i in range(40)]
    fresh, streamed = new_space(), new_space(tuning=TINY)
    fresh.wait(fresh.rate_many(rows))
    noise = [(user, item, 1.5, 2) for user, item, _, _ in rows]
    events = draw.sample(rows * 2 + noise, 3 * len(rows))
    for start in range(0, len(events), 60):
        streamed.wait(streamed.rate_many(events[start : start + 60]))
    pairs = list(product(range(9), repeat=2))
    assert streamed.users.similarities(pairs) == fresh.users.similarities(pairs)


@pytest.mark.parametrize("timestamp", [None, 5])
def test_replaying_does_not_grow_the_store(server, space, timestamp):
    rows = [(*event, timestamp) for event in random_events(2, 300) if event[2]]
    sizes = []
    for replays in 1, 99:
        for _ in range(replays):
            space.wait(space.rate_many(rows))
        sizes.append({key: server.client.strlen(key) for key in keys(server, space, "*:[rbt]:*")})
    assert sizes[-1] == sizes[0]
    assert server.client.xlen(f"streamsim:{{{space.name}}}:events") == 1


def test_removing_every_rating_leaves_no_pages(server, new_space):
    space, model = new_space(tuning=TINY, compare="both"), Model()
    events = random_events(3, 100)
    play(space, model, events)
    space.wait()
    assert keys(server, space, "*:routes")
    for user, item, _ in events:
        space.wait(space.unrate(user, item))
    for pattern in "*:[bt]:*", "*:routes", "*:popular", "*:histogram", "*:journal":
        assert keys(server, space, pattern) == []


def test_an_event_that_would_overflow_is_set_aside(space, monkeypatch):
    monkeypatch.setattr(resolve, "MAX_SQUARES", 50 * 10**8)
    rows = [("a", 1, 5), ("a", 2, 5), ("a", 3, 1), ("a", 2, 4), ("a", 4, 3)]
    space.wait(space.rate_many(rows))
    assert space.users.ratings("a") == {"1": 5, "2": 4, "4": 3}
    assert space.info()["rejected"] == 1
