"""What the release 0.1.0 stored opens whole, with no manual step."""

import time
from pathlib import Path
from unittest.mock import Mock

import pytest

import streamsim
from streamsim.errors import OverloadedError
from tests.releases import dumps
from tests.scaling.test_security import documented_acls
from tests.support.histories import play, random_events
from tests.support.model import Model, assert_matches

FOLDER = Path(__file__).with_name("format-1")
INTERRUPTED = [
    *(f"interrupted-events-{step}" for step in range(8)),
    *(f"interrupted-erasure-{step}" for step in (0, 3, 4, 5, 6, 7)),
]


def thaw(server, name):
    """Returns a model of the ratings that the space should hold."""
    return Model(dumps.load(server.client, FOLDER / f"{name}.json.gz")["ratings"])


def assert_whole(space, model):
    assert_matches(space, model)
    assert space.items.labels(["i1", "i2"]) == {"i1": "Dune", "i2": "Léon"}
    assert "u2" in space.users.hidden()
    # The erasure, the removals and the times are all remembered.
    late = [("u8", "i1", 1, 999), *((*pair, 1, 999) for pair in model.latest if pair[0][0] == "u")]
    space.wait(space.rate_many(late))
    assert_matches(space, model)
    play(space, model, random_events(9, 20, users=7))
    space.wait()
    assert_matches(space, model)
    assert space.verify().examples == []
    assert space.info()["problems"] == []


@pytest.mark.parametrize("name", ["one-shard", "three-shards", "unapplied", *INTERRUPTED])
def test_a_space_opens(own_server, name):
    model = thaw(own_server, name)
    space = streamsim.connect(own_server.url)
    space.wait()
    assert_whole(space, model)
    assert [rejection.fields for rejection in space.rejected()] == [{"user": "malformed"}]
    assert own_server.client.xlen("streamsim:{default}:events") == 1


@pytest.mark.parametrize("name", ["three-shards", "unapplied", "interrupted-events-5"])
def test_a_space_can_be_rebuilt_before_anything_else(own_server, name):
    model = thaw(own_server, name)
    space = streamsim.connect(own_server.url)
    assert space.rebuild(shards=1).shards == 1
    assert_whole(space, model)


def test_a_backup_opens(own_server, new_space):
    space = new_space()
    space.restore(FOLDER / "backup.gz")
    assert (space.settings.decimals, space.settings.scale) == (1, (0, 5))
    assert_whole(space, thaw(own_server, "one-shard"))


@pytest.mark.parametrize("source", ["space", "backup"])
def test_spellings_of_one_id_are_merged(own_server, new_space, source):
    model = thaw(own_server, "spellings")
    if source == "space":
        space = streamsim.connect(own_server.url)
    else:
        (space := new_space()).restore(FOLDER / "backup-of-spellings.gz")
    assert space.items.ratings("Am\u00e9lie") == {"ann": 5, "bob": 4, "cy": 2}
    assert space.items.labels("Am\u00e9lie") == {"Am\u00e9lie": "A film"}
    assert space.users.hidden() == ["Ren\u00e9", "u2"]
    # Whichever spelling was erased, it was this one person.
    space.wait(space.rate_many((f"{name}\u00e9", "i2", 1, 10) for name in ("Zo", "Chlo", "No")))
    assert_whole(space, model)


def test_a_worker_merges_them_under_the_documented_acls(own_server):
    model = thaw(own_server, "spellings")
    for rule in documented_acls():
        own_server.client.execute_command(*rule.replace("movies", "default").split())
    reader, _ = (
        streamsim.connect(own_server.url.replace("//", f"//{user}:PASSWORD@"))
        for user in ("reader", "worker")
    )
    assert reader.items.ratings("Am\u00e9lie") == {"ann": 5, "bob": 4, "cy": 2}
    assert reader.info()["ratings"] == sum(map(len, model.by("users").values()))
    assert reader.users.hidden() == ["Ren\u00e9", "u2"]
    assert reader.info()["problems"] == []


def test_with_no_room_to_merge_them_it_says_so_and_still_erases(own_server, monkeypatch):
    thaw(own_server, "spellings")
    with monkeypatch.context() as patch:
        patch.setattr(
            "streamsim.operations.building.Build.add", Mock(side_effect=OverloadedError("full"))
        )
        space = streamsim.connect(own_server.url)
    assert "rebuild" in space.info()["problems"][0]
    space.wait(space.erase_user("Ren\u00e9"))
    assert not any(user.startswith("Ren") for user in space.items.ratings("i1"))
    space.rebuild()
    assert (space.items.ratings("Am\u00e9lie")["bob"], space.info()["problems"]) == (4, [])


def test_only_a_writer_changes_the_format(own_server):
    thaw(own_server, "one-shard")
    space = streamsim.connect(own_server.url)
    position = space.rate("a", "x", 1)
    assert space.info()["format"] == 1
    space.wait(position)
    assert space.info()["format"] == 2


def test_times_that_were_taken_from_a_producers_own_id(own_server, tmp_path):
    model = thaw(own_server, "microseconds")
    space = streamsim.connect(own_server.url)
    space.rate("u0", "x", 5, time.time() + 1)
    space.wait(space.rate("u7", "x", 5))
    for user in "u0", "u7":
        model.rate(user, "x", 5)
    assert space.backup(tmp_path / "backup") == space.info()["ratings"]
    assert_whole(space, model)


def test_a_space_goes_on_rounding_as_it_did(own_server):
    thaw(own_server, "one-shard")
    space = streamsim.connect(own_server.url)
    space.wait(space.rate("a", "x", 0.14))
    assert space.rating("a", "x") == 0.1
    with pytest.raises(streamsim.InputError, match="round to zero"):
        space.rate("a", "x", 0.04)


def test_what_an_old_worker_would_reject_is_refused_while_it_runs(own_server):
    thaw(own_server, "one-shard")
    space = streamsim.connect(own_server.url)
    writes = [
        lambda: space.rate("a", "b", 1, key="one"),
        lambda: space.rate_many([("a", "c", 1)], key="many"),
        lambda: space.expire(1),
    ]
    with space._catalog.workers.member("of 0.1.0"):
        last = space.rate("a", "plain", 1)
        for write in writes:
            with pytest.raises(streamsim.RetryableError, match="upgrade the workers"):
                write()
        assert space.last_position() == last
    space.wait([write() for write in writes][-1])
    assert list(space.users.ratings("a")) == ["b", "c", "plain"]
