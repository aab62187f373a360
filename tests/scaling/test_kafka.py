"""On confluent-kafka's mock cluster."""

import json
import re
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

import streamsim
from streamsim.errors import InputError, StreamsimError
from streamsim.kafka import consuming as source
from tests.support.commands import start
from tests.support.histories import random_events
from tests.support.model import Model, assert_matches
from tests.support.servers import until

# The mock cluster takes seconds to form a group with the older protocol, and no time with this.
QUICK = {"group.protocol": "consumer", "fetch.wait.max.ms": "10"}
NO_TIME = -1


def new_cluster():
    producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = producer.list_topics("ratings", timeout=30).brokers.values()
    return producer, f"{broker.host}:{broker.port}"


@pytest.fixture
def kafka():
    return new_cluster()


def send(kafka, *ratings, timestamp=0, partition=0, topic="ratings"):
    for user, item, rating in ratings:
        event = json.dumps({"user": user, "item": item, "rating": rating})
        kafka[0].produce(topic, event, partition=partition, timestamp=timestamp)
    assert kafka[0].flush(30) == 0


def burst(space, kafka, config=None):
    """Consume to the end, and fail instead of hanging."""
    stop = threading.Event()
    timer = threading.Timer(30, stop.set)
    timer.start()
    try:
        config = {"bootstrap.servers": kafka[1], **QUICK, **(config or {})}
        source.consume(space, ["ratings"], config, stop, burst=True)
    finally:
        timer.cancel()
    assert not stop.is_set(), "the burst did not end"


def committed(brokers):
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": "streamsim-default"})
    (found,) = consumer.committed([TopicPartition("ratings", 0)], timeout=30)
    consumer.close()
    return found.offset


def test_a_consumer_killed_mid_stream_loses_and_changes_nothing(own_server, kafka, tmp_path):
    (producer, brokers), model = kafka, Model()
    space = streamsim.connect(own_server.url)
    (tmp_path / "config").write_text("group.protocol=consumer\n")
    command = "consume", "--brokers", brokers, "--topic", "ratings"

    def produce(seed):
        for user, item, rating in random_events(seed, 200):
            event = {"user": user, "item": item} | (
                {"rating": rating} if rating else {"op": "unrate"}
            )
            producer.produce("ratings", json.dumps(event), partition=0, timestamp=1000 * seed)
            model.rate(user, item, rating, seed)
        producer.flush()

    produce(1)
    burst(space, kafka)
    produce(2)
    # Redis takes these but has no replica to acknowledge them, so their offsets are not committed.
    url = f"{own_server.url}?replicas=1"
    with start(*command, "--url", url, "--config", tmp_path / "config") as first:
        try:
            until(lambda: space.info()["backlog"] > 200)
        finally:
            first.kill()
    assert committed(brokers) == 200

    for user, item, _ in random_events(2, 20):  # newer than what is about to come again
        space.rate(user, item, 0.5)
        model.rate(user, item, 0.5)
    for junk in (
        b'{"user": 1, "item": 1, "rating": 1, "ts": 5}',
        b"\xff",
        None,
        b'{"user": 1.5, "item": 1, "rating": 1}',
        b'{"user": 1, "item": 1}',
    ):
        producer.produce("ratings", junk, partition=0)
    produce(3)
    assert start(*command, "--url", own_server.url, "--burst").wait(120) == 0
    space.wait()
    assert committed(brokers) == 605
    assert space.info()["events"] == 625
    assert_matches(space, model)
    assert space.rejected()[-1].reason == "Kafka ratings[0]@404: the field 'rating' is missing"
    assert space.info()["rejected"] == 5


@pytest.mark.parametrize(
    "setting",
    [
        "enable.auto.offset.store=false",
        "enable.auto.commit=true",
        "enable.partition.eof=false",
        "auto.commit.enable=false",
        "auto.offset.reset=latest",
    ],
)
def test_no_setting_keeps_offsets_from_being_committed(own_server, kafka, setting):
    send(kafka, ("a", "x", 1), ("b", "x", 2))
    burst(streamsim.connect(own_server.url), kafka, dict([setting.split("=")]))
    assert committed(kafka[1]) == 2


def test_settings_that_cannot_work_are_errors(space, kafka):
    with pytest.raises(InputError, match="settings are not valid"):
        burst(space, kafka, {"on_commit": "print"})
    with pytest.raises(StreamsimError, match=r"offset.*check --config"):
        burst(space, kafka, {"auto.offset.reset": "error"})


def test_a_burst_that_is_given_no_partition_ends(space, kafka, monkeypatch, caplog):
    monkeypatch.setattr(source, "_UNASSIGNED_SECONDS", 0.1, raising=False)
    config = {"bootstrap.servers": kafka[1], "group.id": "taken", **QUICK}
    with closing(Consumer(config)) as other:
        other.subscribe(["ratings"])
        until(lambda: other.poll(0) or other.assignment())
        burst(space, kafka, config)  # the other is not polling, so it gives up none
    assert "assigned no partition" in caplog.text


def test_a_burst_ends_on_an_empty_assignment_but_not_during_a_rebalance(monkeypatch):
    monkeypatch.setattr(source, "_UNASSIGNED_SECONDS", -1)
    share, partitions = source._Share(), [TopicPartition("ratings", 0)]
    assert not share.is_read()
    share.add(None, partitions)
    share.ended.add(("ratings", 0))
    assert share.is_read()
    for change in share.remove, share.add, share.remove:
        change(None, partitions)
        assert not share.is_read()
    share.add(None, [])
    assert share.is_read()


@pytest.mark.parametrize("ahead", [False, True], ids=["no time", "ahead of the clock"])
def test_another_group_skips_what_is_logged(space, kafka, ahead):
    timestamp = int(1000 * (time.time() + 3600)) if ahead else NO_TIME
    send(kafka, ("a", "x", 1), ("a", "y", "junk"), timestamp=timestamp)
    burst(space, kafka)
    space.rate("a", "x", 5)
    send(kafka, ("b", "x", 2))
    send(kafka, ("c", "x", 3), partition=1)
    burst(space, kafka, {"group.id": "another"})
    space.wait()
    assert [space.rating(user, "x") for user in "abc"] == [5, 2, 3]
    assert (space.info()["events"], space.info()["rejected"]) == (5, 1)


def test_a_stalled_consumer_logs_nothing_that_another_has(space, kafka, monkeypatch):
    send(kafka, ("a", "x", 1), timestamp=NO_TIME)
    space.create()
    link, stalls = space._catalog.link, []
    write = link.write

    def stall_then_write(*arguments, **options):
        monkeypatch.setattr(link, "write", write)
        burst(space, kafka, {"group.id": "successor"})
        stalls.append(space.rate("a", "x", 5))
        return write(*arguments, **options)

    monkeypatch.setattr(link, "write", stall_then_write)
    burst(space, kafka)
    space.wait()
    assert (len(stalls), space.rating("a", "x"), space.info()["events"]) == (1, 5, 2)


@pytest.mark.parametrize("same_cluster", [False, True], ids=["another cluster", "made again"])
def test_another_topic_of_the_same_name_is_not_skipped(space, monkeypatch, same_cluster):
    if same_cluster:  # the mock cluster cannot delete a topic
        monkeypatch.setattr(source, "_cluster_id", lambda *_: "the same", raising=False)
    clusters = [new_cluster() for _ in range(3)]
    for user, count, kafka in zip("abc", (3, 2, 4), clusters, strict=True):
        send(kafka, *((user, item, 1) for item in range(count)), timestamp=1000)
        burst(space, kafka)
    burst(space, clusters[-1 if same_cluster else 0], {"group.id": "another"})
    space.wait()
    assert (space.info()["ratings"], space.info()["events"]) == (9, 9)


def test_the_documented_acl_and_a_small_query_buffer_are_enough(own_server, kafka):
    page = (Path(__file__).parents[2] / "docs/scaling.md").read_text()
    rule = re.search(r"^ACL SETUSER producer.*(?:\n  .*)*", page, re.MULTILINE)[0]
    own_server.client.execute_command(*rule.split())
    own_server.client.config_set("client-query-buffer-limit", "1mb")
    owner = streamsim.connect(own_server.url, "movies")
    owner.create()
    send(kafka, *((f"{n:0250}", f"{n:0250}", 1) for n in range(5000)))
    send(kafka, *(("a", "x", "junk" * 250) for _ in range(1500)), partition=1)
    producer = streamsim.connect(own_server.url.replace("//", "//producer:PASSWORD@"), "movies")
    for group in "one", "another":
        burst(producer, kafka, {"group.id": group})
    assert (owner.info()["backlog"], own_server.client.acl_log()) == (6500, [])
    logged = own_server.client.xrange(owner._catalog.keys.log)
    assert max(sum(map(len, fields.values())) for _, fields in logged) < 400_000


def test_tombstones_framing_and_keys(new_space, kafka):
    space, frame = new_space(repeats="add"), b"\0\0\0\0\7"
    keyed = json.dumps({"user": "a", "item": "x", "rating": 2, "key": "order 1"})
    for key, value in [
        (None, frame + b'{"user": "a", "item": "x", "rating": 1}'),
        (None, keyed),
        (None, keyed),
        (None, '{"user": "a", "item": "y", "rating": 1}'),
        (frame + b'{"user": "a", "item": "y"}', None),
        ("a", None),
        (None, frame + b"\2a\2x"),
    ]:
        kafka[0].produce("ratings", value, key, partition=0)
    assert kafka[0].flush(30) == 0
    burst(space, kafka)
    space.wait()
    assert (space.users.ratings("a"), space.info()["events"]) == ({"x": 3}, 7)
    tombstone, avro = (each.reason for each in space.rejected())
    assert "it is a tombstone" in tombstone
    assert "Schema Registry" in avro


def test_amounts_count_once_when_a_topic_is_read_again_after_a_restore(new_space, kafka, tmp_path):
    space = new_space(repeats="add")
    send(kafka, ("a", "x", 1), ("a", "x", 2))
    burst(space, kafka)
    space.backup(tmp_path / "backup")
    send(kafka, ("a", "x", 4))
    burst(space, kafka)
    space.restore(tmp_path / "backup", replace=True)
    assert space.rating("a", "x") == 3
    for group in "second", "third":
        burst(space, kafka, {"group.id": group})
        space.wait()
        assert space.rating("a", "x") == 7
