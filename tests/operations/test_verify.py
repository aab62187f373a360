import random

import pytest

import streamsim
from streamsim import Worker
from streamsim.errors import DamageError
from tests.support.commands import run, run_json
from tests.support.histories import TINY, play, random_events
from tests.support.model import Model, assert_matches
from tests.support.workers import SMALL, Load, running


@pytest.fixture
def stocked(own_server):
    space, model = streamsim.connect(own_server.url, compare="both"), Model()
    for seed, count in (1, 500), (2, 20):
        play(space, model, random_events(seed, count, users=90, items=6))
        space.wait()
    return space, model


@pytest.mark.parametrize("pattern", ["*:u:b:*", "*:u:t:*", "*:i:b:*", "*:u:totals", "*:i:r:*"])
def test_a_changed_byte_is_caught(own_server, stocked, pattern):
    (space, _), client, draw = stocked, own_server.client, random.Random(1)
    key = max(client.scan_iter(pattern, 10_000), key=client.strlen)
    good = client.get(key)
    # In a list, only the last record is sure to count. In totals, bytes 4 to 7 are not data.
    places = {"*:i:r:*": [len(good) - 16, len(good) - 12], "*:u:totals": [0, 8, 16]}.get(
        pattern, [0, 4, 8, min(22, len(good) - 1), len(good) - 1, *draw.sample(range(len(good)), 4)]
    )
    for at in places:
        client.set(key, good[:at] + bytes([good[at] ^ 5]) + good[at + 1 :])
        assert not space.verify().ok, at
    client.set(key, good)
    assert space.verify().ok


@pytest.mark.parametrize(
    "pattern",
    ["*:u:b:*", "*:u:r:*", "*:i:r:*", "*:totals", "*:popular", "*:histogram", "*:ids", "*:names"],
)
def test_a_lost_key_is_caught_and_repaired(own_server, stocked, pattern):
    space, model = stocked
    own_server.client.delete(min(own_server.client.scan_iter(pattern, 10_000)))
    assert "rebuild" in run("verify", "--url", own_server.url, expect=1).stdout
    run("rebuild", "--url", own_server.url)
    assert run_json("verify", "--url", own_server.url)["differences"] == 0
    assert_matches(space, model)


def test_a_worker_does_not_build_on_a_damaged_page(own_server, stocked):
    for key in own_server.client.scan_iter("*:u:b:*", 10_000):
        own_server.client.append(key, b"x")
    assert "damaged" in run("rate", "u1", "i1", 2.25, "--url", own_server.url, expect=1).stderr


def test_ratings_that_cannot_be_read_are_not_dropped_silently(own_server, stocked, tmp_path):
    space, client = stocked[0], own_server.client
    space.backup(tmp_path / "good")
    good = (tmp_path / "good").read_bytes()
    lost = len(
        space.users.ratings(client.hget(min(client.scan_iter("*:u:names", 10_000)), 1).decode())
    )
    client.delete(*client.scan_iter("*:u:r:1", 10_000), *client.scan_iter("*:i:r:*", 10_000))
    with pytest.raises(DamageError):
        space.backup(tmp_path / "good")
    assert (tmp_path / "good").read_bytes() == good
    with pytest.raises(streamsim.InputError, match="--force"):
        space.rebuild()
    before = space.info()["ratings"]
    space.rebuild(force=True)
    assert space.info()["ratings"] == before - lost


def test_a_sample(stocked):
    assert stocked[0].verify(sample=3).ids == 6


def test_no_false_alarm_while_events_flow(new_space, monkeypatch):
    monkeypatch.setattr("streamsim.operations.verify._IDS_A_PIECE", 10)
    space = new_space(tuning=TINY, compare="both", shards=2)
    space.create()
    with running(Worker(space, tuning=SMALL)), Load(space, pause=0.002):
        space.wait(apply=False)
        before = space.info()["events"]
        for _ in range(3):
            space.erase_item("i3")
            assert space.verify().examples == []
        assert space.info()["events"] > before + 20
