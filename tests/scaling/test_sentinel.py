import streamsim
from streamsim import Worker
from streamsim.errors import LogLostError
from tests.conftest import FIVE_USERS
from tests.support.model import Model, assert_matches
from tests.support.servers import until
from tests.support.topologies import sentinel_group
from tests.support.workers import SMALL, Load, running


def test_everyone_follows_the_new_primary_and_nothing_is_lost():
    with sentinel_group(replicas=2) as (url, primary, replicas):
        space, reader = (
            streamsim.connect(f"{url}?replicas=1", compare="both"),
            streamsim.connect(url),
        )
        with running(Worker(space, tuning=SMALL)) as errors:
            with Load(space) as load:
                space.wait(apply=False)
                assert reader.info()["ratings"]
                primary.kill()
                assert reader.info()["exists"]
                until(lambda sent=load.events: load.events > sent + 40)
            space.wait(apply=False, timeout=60)
        # On a busy machine Sentinel may promote both in turn, and take a while to demote the first.
        until(lambda: sorted(node.client.role()[0] for node in replicas) == [b"master", b"slave"])
        assert errors == []
        assert_matches(reader, load.model)


def test_a_failover_that_drops_part_of_the_log_is_noticed():
    with sentinel_group(replicas=1) as (url, primary, (replica,)):
        space = streamsim.connect(url)
        with running(Worker(space)) as errors:
            space.wait(space.rate_many(FIVE_USERS), apply=False)
            until(lambda: streamsim.connect(replica.url).info()["ratings"] == 21)
            # Cut the replica off, so that the next event reaches only the primary.
            primary.client.execute_command("ACL", "SETUSER", "default", "-psync", "-sync")
            primary.client.execute_command("CLIENT", "KILL", "TYPE", "replica")
            space.wait(space.rate("lost", "event", 1), apply=False)
            primary.kill()
            until(lambda: errors)
        assert isinstance(errors[0], LogLostError)
        assert "streamsim rebuild" in space.info()["problems"][0]
        space.rebuild()
        assert_matches(space, Model(FIVE_USERS))
