import pytest

import streamsim
from streamsim import Worker
from streamsim.errors import SettingsError
from streamsim.operations.building import ConflictError
from streamsim.store import generations
from streamsim.store.shard import Shard
from tests.conftest import FIVE_USERS
from tests.support.commands import run, run_json
from tests.support.model import Model, assert_matches
from tests.support.workers import SMALL, Load, running


def test_settings_change_while_reads_and_writes_go_on(server, new_space):
    space = new_space(compare="users")
    with running(Worker(space, tuning=SMALL)) as errors:
        with Load(streamsim.connect(server.url, space.create() and space.name)) as load:
            for changes in (
                {"compare": "both", "shards": 3},
                {"decimals": 1, "scale": (1, 5), "shards": 1},
            ):
                before = load.events
                space.rebuild(**changes, on_progress=lambda _: space.users.neighbors("u1"))
                assert load.events > before
        space.wait(apply=False, timeout=60)
    assert errors == []
    assert space.settings == streamsim.events.settings.Settings("both", 1, (1, 5), 1)
    assert_matches(space, load.model)
    assert space.info()["events"] == load.events
    assert len(generations.find(space._catalog)) == 1


def test_all_that_a_space_remembers_is_carried_over(server, url, new_space):
    space = new_space(url, scale=(1, 5))
    space.rate_many(FIVE_USERS)
    space.unrate(1, 101)
    space.erase_user(2)
    space._producer._log.append([b"user", b"x"])
    space.users.label({5: "Eve"})
    space.users.hide(4)
    space.wait()
    space.rebuild(compare="both", scale=())
    space.wait(space.rate_many([(1, 101, 1, 1000), (2, 101, 1, 1000), (3, 101, 9)]))
    assert (space.rating(1, 101), space.rating(2, 101), space.rating(3, 101)) == (None, None, 9)
    assert [n.label for n in space.users.neighbors(1, metric="jaccard")] == ["Eve"]
    assert len(space.rejected()) == space.info()["rejected"] == 1


@pytest.mark.parametrize("applied", [True, False])
@pytest.mark.parametrize("changes", [{"decimals": 0}, {"decimals": 6}, {"scale": (3, 5)}])
def test_a_change_that_loses_something_is_refused(space, changes, applied):
    position = space.rate_many(FIVE_USERS)
    if applied:
        space.wait(position)
    with pytest.raises(SettingsError, match="nothing was changed"):
        space.rebuild(**changes)
    space.wait()
    assert_matches(space, Model(FIVE_USERS))
    assert len(generations.find(space._catalog)) == 1


def test_dying_right_after_the_switch_leaves_no_reader_behind(server, five_users, monkeypatch):
    reader = streamsim.connect(server.url, five_users.name)
    assert reader.rating(1, 101) == 5
    with monkeypatch.context() as patch:
        patch.setattr(Shard, "retire", lambda _: (_ for _ in ()).throw(SystemError))
        with pytest.raises(SystemError):
            five_users.rebuild(shards=2)
    assert len(generations.find(five_users._catalog)) == 2
    writer = streamsim.connect(server.url, five_users.name)
    writer.wait(writer.rate(1, 101, 1))
    assert reader.rating(1, 101) == 1
    five_users.rebuild()
    assert len(generations.find(five_users._catalog)) == 1


def test_one_at_a_time(five_users, monkeypatch):
    monkeypatch.setattr("streamsim.operations.building.LIFE_MS", 0)
    with five_users._catalog.pins.member("build:other"), pytest.raises(ConflictError):
        five_users.rebuild()


def test_the_command(cli):
    assert "no space" in run("rebuild", expect=2).stderr
    run("rate", "a", "b", 1.5)
    assert run_json("rebuild", "--compare", "items", "--decimals", 1)["compare"] == "items"
    assert run_json("ratings", "b") == {"a": 1.5}
