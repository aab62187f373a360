"""Which of two events counts, when clocks disagree or the log does not tell the time."""

import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import streamsim
from streamsim.engine.kernels.changes import NEVER, time_after
from streamsim.events.table import EVENT
from streamsim.events.times import UNTIMED
from streamsim.format.positions import order
from streamsim.operations.reference import _latest


@pytest.fixture(params=["rate", "rate_many", "XADD"])
def send(request, server, space):
    def send(user, item, rating, timestamp=None):
        if request.param == "rate":
            return space.rate(user, item, rating, timestamp)
        if request.param == "rate_many":
            return space.rate_many([(user, item, rating, timestamp)])
        fields = {"user": user, "item": item, "rating": rating, "timestamp": timestamp or ""}
        return server.client.xadd(space._catalog.keys.log, fields).decode()

    return send


def second_of(position):
    return order(position)[0] // 1000


def test_a_timestamp_ahead_of_the_server_still_orders(space, send):
    now = time.time()
    send("a", "x", 1, now + 31)
    space.wait(send("a", "x", 2, now + 30))
    assert (space.rating("a", "x"), space.info()["outdated"]) == (1, 1)


def test_an_untimed_event_beats_all_before_it(space, send):
    now = time.time()
    send("a", "x", 1, now + 3600)
    send("a", "x", 2)
    space.wait(send("a", "x", 3, now + 1800))
    assert (space.rating("a", "x"), space.info()["outdated"]) == (2, 1)
    space.rebuild()
    assert (space.rating("a", "x"), space.info()["outdated"]) == (2, 1)


def test_an_untimed_event_ties_with_its_whole_second(space, send):
    second = second_of(send("a", "x", 1))
    send("a", "x", 2, second)
    space.wait(send("a", "x", 3, second - 0.001))
    assert (space.rating("a", "x"), space.info()["outdated"]) == (2, 1)


def test_but_beats_an_earlier_part_of_that_second(space, send):
    while (ms := order(send("a", "x", 1))[0]) % 1000 < 2:
        pass
    space.wait()
    space.rebuild()
    space.wait(send("a", "x", 2, (ms - 1) / 1000))
    assert space.rating("a", "x") == 1
    space.wait(send("a", "x", 3, ms // 1000))
    assert space.rating("a", "x") == 3


def test_a_timestamp_does_not_tie_with_its_whole_second(space, send):
    second = int(time.time())
    send("a", "x", 1, second + 0.5)
    space.wait(send("a", "x", 2, second))
    assert space.rating("a", "x") == 1


times = st.sampled_from([9999, 10_000, 10_200, 10_700, 11_000, UNTIMED + 10_500, UNTIMED + 11_000])


@settings(max_examples=150)
@given(st.lists(times, min_size=1, max_size=6), st.data())
def test_replaying_over_a_later_copy_changes_nothing(history, data):
    """`rebuild` and `verify` rely on it. The worker and the reference must also agree."""

    def play(stored, events):
        for steps, ms in events:
            if (after := time_after.py_func(ms, stored[1])) != NEVER:
                stored = steps, after
        return stored

    events, nothing = list(enumerate(history)), (None, NEVER)
    start = data.draw(st.integers(0, len(events)))
    copy = play(nothing, events[: data.draw(st.integers(start, len(events)))])
    assert play(copy, events[start:]) == play(nothing, events)
    (latest,) = _latest(np.array([(0, 0, *event) for event in events], EVENT)).tolist()
    assert latest[2:] == play(nothing, events)


def test_what_loses_to_an_erasure_or_a_removal_is_counted(space, send):
    space.rate("a", "x", 1)
    second = second_of(space.erase_user("a"))
    send("a", "slow", 1, second - 2)
    send("a", "tied", 1, second)
    space.unrate("b", "x")
    space.wait(send("b", "x", 1, second - 2))
    assert (space.users.ratings("a"), space.info()["outdated"]) == ({"tied": 1}, 2)


@pytest.mark.parametrize(
    "id",
    ["{us}-0", "{ns}-0", "{ms}-18446744073709551000", "18446744073709551000-0", "{year}-0", "1-1"],
)
def test_a_producer_that_chooses_its_entrys_id(server, new_space, tmp_path, id):
    space, ns = new_space(shards=2), time.time_ns()
    id = id.format(ns=ns, us=ns // 10**3, ms=ns // 10**6 + 1000, year=ns // 10**6 + 31 * 10**9)
    own = server.client.xadd(space._catalog.keys.log, {"user": "a", "item": "x", "rating": 1}, id)
    space.wait(own.decode())
    space.rate_many([("a", "y", 1), ("erased", "x", 1)])
    space.erase_user("erased")
    space.wait(space.rate("a", "z", 1))
    later = time.time() + 20
    space.wait(
        space.rate_many([("a", "x", 2, later), ("a", "y", 2, later), ("erased", "y", 3, later)])
    )

    copy = new_space()
    assert space.backup(tmp_path / "backup") == 4
    copy.restore(tmp_path / "backup")
    space.rebuild()
    for each in space, copy:
        assert each.users.ratings("a") == {"x": 2, "y": 2, "z": 1}
        assert each.users.ratings("erased") == {"y": 3}
        assert (each.verify().examples, each.info()["problems"]) == ([], [])


def test_an_untimed_rating_after_an_erasure_from_the_future(server, space, new_space, tmp_path):
    space.wait(space.rate("a", "x", 1))
    space.wait(space.erase_user("a"))
    (key,) = server.client.keys(f"streamsim:{{{space.name}}}:*:erased")
    server.client.hset(key, server.client.hkeys(key)[0], int(time.time() + 600) * 1000)
    space.wait(space.rate("a", "x", 2))
    space.backup(tmp_path / "backup")
    (copy := new_space()).restore(tmp_path / "backup")
    assert (copy.rating("a", "x"), space.verify().examples) == (2, [])


def test_the_last_id_that_there_is(server, space, tmp_path):
    last = f"{2**64 - 1}-{2**64 - 1}"
    server.client.xadd(space._catalog.keys.log, {"user": "a", "item": "x", "rating": 1}, last)
    space.wait()
    with pytest.raises(streamsim.StreamsimError, match=r"last possible id.*backup"):
        space.rate("a", "y", 1)
    assert space.backup(tmp_path / "backup") == space.info()["ratings"] == 1
    space.drop()
    space.restore(tmp_path / "backup")
    space.wait(space.rate("a", "y", 1))
    assert space.users.ratings("a") == {"x": 1, "y": 1}
