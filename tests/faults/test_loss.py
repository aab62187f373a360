"""Redis loses a whole space, or goes back in time."""

import pytest

import streamsim
from streamsim import Worker
from streamsim.errors import LogLostError
from tests.conftest import FIVE_USERS
from tests.support.commands import run
from tests.support.model import Model, assert_matches
from tests.support.servers import until
from tests.support.stalls import stalled
from tests.support.workers import running

SETTINGS = {"compare": "items", "decimals": 1, "shards": 2}


def flush(server):
    server.client.flushall()


def restart(server):
    server.kill()
    server.start()


@pytest.fixture
def space(own_server):
    streamsim.connect(own_server.url, **SETTINGS).create()
    return streamsim.connect(own_server.url)


@pytest.mark.parametrize("fault", [flush, restart])
@pytest.mark.parametrize("producer_is_first", [False, True])
def test_a_loss_under_a_live_worker_is_recorded(
    own_server, space, tmp_path, fault, producer_is_first
):
    settings = space.settings
    lost = space.rate_many(FIVE_USERS)
    space.backup(tmp_path / "backup")
    # The worker has served the space, and is about to look at it again.
    with stalled(
        own_server.url, "default", work, before="client.duty:Duty._definition", call=2
    ) as worker:
        fault(own_server)
        assert not own_server.client.exists("streamsim:{default}:meta")
        producer = streamsim.connect(own_server.url)
        if producer_is_first:
            producer.wait(producer.rate("a", "b", 1))
        assert "Redis lost all" in str(worker.resume())

    assert producer.settings == settings
    assert "Redis lost all" in producer.info()["problems"][0]
    assert "restore" in run("worker", "--burst", "--url", own_server.url, expect=1).stderr
    with pytest.raises(LogLostError):
        producer.wait(lost, timeout=10)
    with pytest.raises(LogLostError):
        producer.backup(tmp_path / "backup")
    if producer_is_first:
        producer.rebuild()
        assert_matches(producer, Model([("a", "b", 1)]))
    else:
        producer.restore(tmp_path / "backup", replace=True)
        assert_matches(producer, Model(FIVE_USERS))
    assert producer.info()["problems"] == []
    with pytest.raises(streamsim.StreamsimError, match="Redis lost"):
        producer.wait(lost, timeout=0.1)


def work(space):
    Worker(space).run()


def test_a_drop_is_no_loss_even_to_a_worker_that_had_stalled(own_server, space):
    with stalled(
        own_server.url, "default", work, before="client.duty:Duty._definition", call=2
    ) as worker:
        until(lambda: not space.info()["workers"])
        space.drop()
        worker.go_on()
        other = streamsim.connect(own_server.url, compare="both")
        other.wait(other.rate_many(FIVE_USERS), timeout=60, apply=False)
        assert other.info()["problems"] == []


def test_nor_is_a_drop_and_a_restore_between_two_of_its_looks(own_server, space, tmp_path):
    space.rate_many(FIVE_USERS)
    space.backup(tmp_path / "backup")
    position = space.rate("dropped", "event", 1)
    with stalled(
        own_server.url, "default", work, before="client.duty:Duty._definition", call=3
    ) as worker:
        space.wait(position, timeout=0, apply=False)
        space.drop()
        space.restore(tmp_path / "backup")
        worker.go_on()
        space.wait(space.rate("a", "b", 1), timeout=30, apply=False)
        assert space.info()["problems"] == []


def test_a_writer_that_is_back_where_it_was_still_tells_readers(own_server):
    app, other, reader = (streamsim.connect(own_server.url) for _ in range(3))
    app.wait(app.rate("ann", "dune", 3))
    own_server.client.save()
    other.wait(other.rate("bob", "dune", 1))
    assert reader.rating("bob", "dune") == 1
    restart(own_server)
    app.wait(app.rate("eve", "dune", 5))
    assert reader.rating("bob", "dune") is None


def test_a_position_from_before_a_rollback_trims_nothing(own_server):
    space = streamsim.connect(own_server.url)
    for row in FIVE_USERS:
        space.rate(*row)
    own_server.client.save()
    with stalled(own_server.url, "default", "wait", before="store.log:Log.applied") as trimming:
        assert space.info()["ratings"] == len(FIVE_USERS)
        restart(own_server)
        assert space.info()["ratings"] == 0
        trimming.resume()
    space.wait()
    assert_matches(space, Model(FIVE_USERS))


def test_a_rollback_to_before_a_rebuild_is_noticed(own_server, space):
    space.wait(space.rate_many(FIVE_USERS))
    with running(Worker(space)) as errors:
        until(lambda: space.info()["workers"])
        own_server.client.save()
        space.rebuild(shards=1)
        space.wait(space.rate("lost", "event", 1), apply=False)
        restart(own_server)
        until(lambda: errors, 10)
    assert isinstance(errors[0], LogLostError)


@pytest.mark.parametrize("may_ask_info", [True, False])
def test_no_cache_outlives_its_history(own_server, may_ask_info):
    def write(*rows):
        own_server.client.execute_command(
            "ACL", "SETUSER", "default", "+-"[not may_ask_info] + "info"
        )
        writer = streamsim.connect(own_server.url, compare="both")
        writer.wait(writer.rate_many(rows))
        return writer

    writer = write(*FIVE_USERS)
    own_server.client.save()
    writer.wait(writer.rate_many([("eve", 101, 1), ("eve", "hers", 2)]))
    reader = streamsim.connect(own_server.url)
    assert reader.users.ratings("eve") == {"101": 1, "hers": 2}
    assert reader.recommend(1, by="items")
    restart(own_server)
    bobs = ("bob", 101, 5), ("bob", "his", 4)
    fresh = write(*bobs)
    assert (reader.users.ratings("eve"), reader.users.ratings("bob")) == ({}, {"101": 5, "his": 4})
    assert reader.recommend(1, by="items") == fresh.recommend(1, by="items")
    assert_matches(reader, Model([*FIVE_USERS, *bobs]))
