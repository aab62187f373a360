"""A rebuild, restore, verify or backup is suspended for longer than its pin lasts."""

import pytest

import streamsim
from streamsim import InputError, RetryableError
from streamsim.errors import DamageError
from tests.support.histories import play, random_events
from tests.support.model import Model, assert_matches
from tests.support.stalls import COPYING, REBUILD_POINTS, SWITCHING, VERIFY_POINTS, lapse, stalled


@pytest.fixture
def stocked(own_server):
    space, model = streamsim.connect(own_server.url, compare="both"), Model()
    go_on(space, model, 1)
    return space, model


def go_on(space, model, seed):
    """Apply more events, and so trim the log unless it is pinned."""
    play(space, model, random_events(seed, 150, users=30, items=20))
    space.wait()


def generations(server):
    keys = server.client.keys("streamsim:{default}:????????:*")
    return {key.split(b":")[2] for key in keys}


@pytest.mark.parametrize("point", REBUILD_POINTS, ids=lambda point: point.partition(":")[2])
@pytest.mark.parametrize("resumed", ["during", "after"])
def test_two_rebuilds_overlap(own_server, stocked, point, resumed):
    (space, model), where = stocked, (own_server.url, "default")
    with stalled(*where, "rebuild", before=point) as first:
        lapse(own_server)
        go_on(space, model, 2)
        with stalled(*where, "rebuild", before=SWITCHING) as second:
            jobs = (first, second) if resumed == "during" else (second, first)
            results = [job.resume() for job in jobs]
    succeeded = [result == space.settings for result in results]
    assert any(succeeded)
    assert sum(succeeded) + sum(isinstance(each, RetryableError) for each in results) == 2
    go_on(space, model, 3)
    assert_matches(space, model)
    assert (len(generations(own_server)), space.info()["problems"]) == (1, [])


def test_a_rebuild_that_wakes_during_another_deletes_nothing_of_it(own_server, stocked):
    space, model = stocked
    with stalled(own_server.url, "default", "rebuild") as first:
        lapse(own_server)
        woken = []
        space.rebuild(on_progress=lambda _: woken or woken.append(first.resume()))
    assert isinstance(woken[0], RetryableError)
    assert_matches(space, model)


@pytest.mark.parametrize("point", [COPYING, SWITCHING], ids=["copying", "switching"])
def test_a_rebuild_does_not_switch_once_the_log_has_moved_on(own_server, stocked, point):
    space, model = stocked
    with stalled(own_server.url, "default", "rebuild", before=point, shards=2) as rebuild:
        lapse(own_server)
        go_on(space, model, 2)
        assert "stalled" in str(rebuild.resume())
    go_on(space, model, 3)
    assert_matches(space, model)
    assert (space.settings.shards, len(own_server.client.keys("*:stamp"))) == (1, 1)


def test_a_restore_that_is_overtaken_leaves_the_labels(own_server, stocked, tmp_path):
    space, model = stocked
    space.items.label({"i1": "Old"})
    space.backup(tmp_path / "backup")
    space.items.label({"i1": "New"})
    arguments = "restore", tmp_path / "backup", True
    with stalled(own_server.url, "default", *arguments, before=SWITCHING) as restore:
        lapse(own_server)
        space.rebuild()
        assert isinstance(restore.resume(), RetryableError)
    assert space.items.labels("i1") == {"i1": "New"}
    assert_matches(space, model)


def test_a_rebuild_refuses_when_a_whole_generation_is_gone(own_server, stocked, tmp_path):
    space, model = stocked
    space.rate("only", "in the log", 1)
    own_server.client.delete(*own_server.client.keys("streamsim:{default}:????????:*"))
    with pytest.raises(InputError, match="--force"):
        space.rebuild()
    with pytest.raises(DamageError):
        space.backup(tmp_path / "backup")
    space.rebuild(force=True)
    assert 0 < space.info()["ratings"] < len(model.latest)


def test_a_rebuild_counts_exactly_while_events_and_erasures_arrive(own_server, stocked):
    space, _ = stocked
    own_server.client.delete(*own_server.client.keys("*:u:r:1"), *own_server.client.keys("*:i:r:*"))
    other = streamsim.connect(own_server.url)
    with pytest.raises(InputError, match="ratings can be read"):
        space.rebuild(on_progress=lambda _: other.wait(other.erase_user("nobody")))


def test_verify_starts_again_if_the_log_has_moved_on(own_server, stocked):
    space, model = stocked
    with stalled(own_server.url, "default", "verify", before=VERIFY_POINTS[1]) as verify:
        lapse(own_server)
        go_on(space, model, 2)
        assert own_server.client.xlen("streamsim:{default}:events") == 1
        found = verify.resume()
    assert (found.examples, found.ids) == ([], 50)


@pytest.mark.parametrize("job", ["backup", "rebuild"])
def test_a_copy_is_not_made_of_two_histories(own_server, stocked, tmp_path, job):
    space, model = stocked
    own_server.client.save()
    space.wait(space.rate("eve", "i1", 1))
    arguments = [tmp_path / "backup"] if job == "backup" else []
    with stalled(own_server.url, "default", job, *arguments) as copy:
        own_server.kill()
        own_server.start()
        other = streamsim.connect(own_server.url)
        other.wait(other.rate("bob", "i2", 2))
        assert isinstance(copy.resume(), RetryableError)
    model.rate("bob", "i2", 2)
    assert_matches(other, model)
    assert list(tmp_path.iterdir()) == []


def test_a_killed_backup_leaves_nothing(own_server, stocked, tmp_path):
    with stalled(own_server.url, "default", "backup", tmp_path / "monday", call=1) as backup:
        backup.kill()
    assert list(tmp_path.iterdir()) == []


def test_the_next_backup_removes_what_was_killed_in_its_last_moment(own_server, stocked, tmp_path):
    space, arguments = stocked[0], ("backup", tmp_path / "monday")
    with stalled(
        own_server.url, "default", *arguments, before="operations.replacing:os.fsync"
    ) as backup:
        space.backup(tmp_path / "tuesday")
        assert len(list(tmp_path.iterdir())) == 2
        backup.kill()
    space.backup(tmp_path / "tuesday")
    assert [path.name for path in tmp_path.iterdir()] == ["tuesday"]
