"""Something else has changed a key that the worker is about to use."""

import pytest

import streamsim
from streamsim.errors import DamageError
from streamsim.format.pages import HEADER
from tests.support.commands import run
from tests.support.histories import play, random_events
from tests.support.model import Model, assert_matches


@pytest.fixture
def keys(new_space):
    space = new_space()
    space.wait(space.rate_many([("a", "x", 1), ("b", "x", 2)]))
    return space.name, space._catalog.shards(space._catalog.read())[0].keys


@pytest.mark.parametrize("which", ["list", "base", "tail"])
def test_a_key_of_another_type_is_not_overwritten(server, keys, which):
    name, keys = keys
    of_pages = {"base": keys.base[0] % (0, 0), "tail": keys.tail[0] % (0, 0)}
    server.client.delete(key := of_pages.get(which, keys.ratings[1] % 0))
    server.client.rpush(key, "theirs")
    space = streamsim.connect(server.url, name)
    with pytest.raises(DamageError):
        space.wait(space.rate("c", "x", 3))
    assert server.client.lrange(key, 0, -1) == [b"theirs"]


@pytest.mark.parametrize("also", ["nothing", "totals", "count"])
def test_a_rebuild_finds_the_name_of_an_id_that_has_only_a_removal(server, keys, also):
    name, keys = keys
    space = streamsim.connect(server.url, name)
    space.wait(space.unrate("c", "x", 2000))
    assert server.client.hdel(keys.names[0], 2)
    if also == "totals":
        assert server.client.delete(keys.totals[0])
    elif also == "count":
        server.client.hset(keys.state, "user_ids", 1)
    space.rebuild()
    space.wait(space.rate("c", "x", 4, 1500))
    assert space.items.ratings("x") == {"a": 1, "b": 2}


def test_a_partner_that_was_never_issued(server, keys):
    name, keys = keys
    server.client.setrange(keys.base[0] % (0, 0), HEADER.itemsize, (100).to_bytes(2, "little"))
    space = streamsim.connect(server.url, name)
    with pytest.raises(DamageError, match="never issued"):
        space.wait(space.rate("a", "x", 1.5))  # another factor, so the page is folded


def test_half_a_commit_is_recorded(own_server, tmp_path):
    """A script's commands are checked against the ACL only when EXEC has begun."""
    space, model = streamsim.connect(own_server.url), Model()
    play(space, model, random_events(1, 300, users=40))
    space.wait()
    reader = streamsim.connect(own_server.url)
    assert reader.users.similarity("u1", "u2").overlap
    own_server.client.execute_command("ACL", "SETUSER", "w", "on", ">p", "~*", "+@all", "-append")
    play(space, model, random_events(2, 60, users=40))
    limited = own_server.url.replace("//", "//w:p@")
    assert "damaged" in run("worker", "--burst", "--url", limited, expect=1).stderr
    assert {"context": "lua", "object": "append"}.items() <= own_server.client.acl_log()[0].items()

    assert "damaged" in run("worker", "--burst", "--url", own_server.url, expect=1).stderr
    assert "damaged" in space.info()["problems"][0]
    with pytest.raises(DamageError):
        reader.users.similarity("u1", "u2")
    with pytest.raises(DamageError, match="ratings can be read"):
        space.backup(tmp_path / "backup")
    space.rebuild()
    assert_matches(reader, model)
    assert space.info()["problems"] == []
