"""The worker's cache of Redis strings, however small, agrees with Redis."""

import random
from secrets import token_hex

import numpy as np
import pytest

from streamsim.engine.cache.strings import Strings
from streamsim.engine.kernels.ring import Ring
from streamsim.engine.kernels.wire import joined, split
from streamsim.store.fence import fenced
from streamsim.store.lease import Lease
from streamsim.store.requests import Request


@pytest.mark.parametrize("cache_bytes", [0, 60, 700, 10**6])
def test_any_changes_read_back_alike(server, space, cache_bytes):
    lease = Lease(space._catalog.shards(space._catalog.ensure())[0])
    lease.take()
    draw, template = random.Random(1), token_hex(4).encode() + b":%d:%d"
    places = np.array([(slot, 10**slot - 1, 2**32 - 1 - slot) for slot in range(10)])
    expected = [b""] * len(places)
    with fenced(lease, 0, [], print) as fence:
        strings = Strings(template, fence.ask, Ring(cache_bytes))
        strings.reserve(len(places))
        strings.presume_empty(slice(3))
        for _ in range(400):
            some = draw.sample(range(len(places)), draw.randint(1, 10))
            values = [draw.randbytes(draw.choice([0, 1, 9, 50])) for _ in some]
            change = draw.choice([strings.set, strings.append, strings.append])
            fence.ask(Request(change(places[some], joined(values)), len))
            for at, value in zip(some, values, strict=True):
                expected[at] = expected[at] + value if change == strings.append else value
            asked = draw.sample(range(len(places)), 3)
            assert split(strings.get(places[asked])) == [expected[at] for at in asked]
    stored = server.client.mget(template % (row, lo) for _, row, lo in places.tolist())
    assert stored == [value or None for value in expected]
