"""What the release 0.1.0 stored opens whole, with no manual step."""

from pathlib import Path

import pytest

import streamsim
from tests.releases import dumps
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
