"""Logging each record once, in the cases that the mock cluster cannot make."""

import json
from functools import partial

import pytest

import streamsim
from streamsim.errors import UnavailableError
from streamsim.kafka.partitions import Partition
from streamsim.kafka.records import Record, parse_record
from streamsim.store.sources import Source
from tests.support.proxy import Proxy


def records(offsets, user="a"):
    events = ((at, {"user": user, "item": at, "rating": 1}) for at in offsets)
    return [Record(at, -1, b"", json.dumps(event).encode()) for at, event in events]


def consumer(space, topic):
    """A function that delivers records to a newly started consumer of a list of them."""

    def fetch(offset):
        return next((record for record in topic if record.offset >= offset), None)

    precision = space.create().precision
    partition = Partition("t[0]", Source(space._catalog, "t"), fetch)
    parse = partial(parse_record, partition.label, precision)
    return partial(partition.log, parse=parse, decimals=precision.decimals)


def logged(space):
    return space.info()["backlog"]


def spans(space):
    return [(span.first, span.last) for span in Source(space._catalog, "t").spans]


def test_gaps_and_restarts_leave_one_span(new_space, url):
    space, topic = new_space(url), records(range(0, 20, 2))
    deliver = consumer(space, topic)
    deliver(topic[:2])
    deliver(topic[2:4] + topic[1:5])
    consumer(space, topic)(topic[5:7])
    deliver(topic[5:])
    assert (logged(space), spans(space)) == (10, [(0, 18)])


def test_records_that_were_passed_over_are_logged_when_they_come(space):
    topic = records(range(10))
    consumer(space, topic)(topic[2:4])
    consumer(space, topic)(topic[6:8])
    for _ in range(2):
        consumer(space, topic)(topic)
        assert logged(space) == 10


def test_a_topic_can_be_replayed_once_its_fields_are_cleared(space):
    topic, link, meta = records(range(10)), space._catalog.link, space._catalog.keys.meta
    running = consumer(space, topic)
    running(topic[:5])
    link.call("HDEL", meta, *(f for f in link.call("HKEYS", meta) if f.startswith(b"source:")))
    running(topic[5:])
    consumer(space, topic)(topic)
    assert logged(space) == 5 + 10


@pytest.mark.parametrize(("kept", "repeated"), [([0, 1, 2], 0), ([2, 3], 0), ([1, 2], 2)])
def test_a_span_is_known_by_either_end(space, kept, repeated):
    consumer(space, records(range(4)))(records(range(4)))
    compacted = records([*kept, 4])
    consumer(space, compacted)(compacted)
    assert logged(space) == 5 + repeated


@pytest.mark.parametrize(
    "again",
    [records([0]), records([0], "b") + records([1, 2]), records([0, 1]) + records([2, 3], "b")],
    ids=["shorter", "another start", "another end"],
)
def test_a_topic_is_made_again_under_a_running_consumer(space, again):
    topic = records(range(3))
    deliver = consumer(space, topic)
    deliver(topic)
    topic[:] = again
    deliver(topic)
    assert (logged(space), spans(space)) == (3 + len(again), [(0, len(again) - 1)])


def test_a_lost_reply_repeats_nothing(own_server):
    topic = records(range(4))
    with Proxy(own_server) as proxy:
        deliver = consumer(space := streamsim.connect(proxy.url), topic)
        deliver(topic[:2])
        proxy.lose_reply_to = b"source:t:version"
        deliver(topic[2:])
        assert (proxy.lost, logged(space)) == (1, 4)


def test_what_the_replicas_lack_is_not_acknowledged_by_being_skipped(own_server, monkeypatch):
    monkeypatch.setattr("streamsim.store.link._REPLICA_MS", 1)
    space, topic = streamsim.connect(own_server.url), records(range(2))
    space.create()
    deliver = consumer(streamsim.connect(f"{own_server.url}?replicas=1"), topic)
    for _ in range(2):
        with pytest.raises(UnavailableError, match="only 0 of 1 replicas"):
            deliver(topic)
    assert logged(space) == 2
