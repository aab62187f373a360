"""Something else has changed a key that the worker is about to use."""

import gc
import weakref

import pytest

import streamsim
from streamsim.errors import DamageError
from streamsim.store.pages import HEADER


@pytest.fixture
def keys(new_space):
    space = new_space()
    space.wait(space.rate_many([("a", "x", 1), ("b", "x", 2)]))
    return space.name, space.catalog.shards(space.catalog.read())[0].keys


def test_a_key_of_another_type_is_not_overwritten(server, keys):
    name, keys = keys
    server.client.delete(key := keys.ratings[1] % 0)
    server.client.rpush(key, "theirs")
    space = streamsim.connect(server.url, name)
    with pytest.raises(DamageError):
        space.wait(space.rate("c", "x", 3))
    assert server.client.lrange(key, 0, -1) == [b"theirs"]


def test_a_partner_that_was_never_issued(server, keys):
    name, keys = keys
    server.client.setrange(keys.base[0] % (0, 0), HEADER.itemsize, (100).to_bytes(2, "little"))
    space = streamsim.connect(server.url, name)
    with pytest.raises(DamageError, match="never issued"):
        space.wait(space.rate("a", "x", 1.5))  # another factor, so the page is folded


def test_a_discarded_cache_is_freed_at_once(server, five_users):
    (consumers,) = five_users.waiter._consumers.values()
    cache = weakref.ref(consumers[0]._mirror.ring.data)
    other = streamsim.connect(server.url, five_users.name)
    other.wait(other.rate("a", "x", 1))
    gc.disable()
    try:
        five_users.wait(five_users.rate("b", "x", 1))
        assert cache() is None
    finally:
        gc.enable()
