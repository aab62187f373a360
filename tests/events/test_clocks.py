"""Which of two events counts, when clocks disagree or the log does not tell the time."""

import time

import pytest

import streamsim
from streamsim.store.positions import order


@pytest.fixture(params=["rate", "rate_many", "XADD"])
def send(request, server, space):
    def send(user, item, rating, timestamp=None):
        if request.param == "rate":
            return space.rate(user, item, rating, timestamp)
        if request.param == "rate_many":
            return space.rate_many([(user, item, rating, timestamp)])
        fields = {"user": user, "item": item, "rating": rating, "timestamp": timestamp or ""}
        return server.client.xadd(space.catalog.keys.log, fields).decode()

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
    own = server.client.xadd(space.catalog.keys.log, {"user": "a", "item": "x", "rating": 1}, id)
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


def test_the_last_id_that_there_is(server, space, tmp_path):
    last = f"{2**64 - 1}-{2**64 - 1}"
    server.client.xadd(space.catalog.keys.log, {"user": "a", "item": "x", "rating": 1}, last)
    space.wait()
    with pytest.raises(streamsim.StreamsimError, match=r"last possible id.*backup"):
        space.rate("a", "y", 1)
    assert space.backup(tmp_path / "backup") == space.info()["ratings"] == 1
    space.drop()
    space.restore(tmp_path / "backup")
    space.wait(space.rate("a", "y", 1))
    assert space.users.ratings("a") == {"x": 1, "y": 1}
