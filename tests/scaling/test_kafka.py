"""On confluent-kafka's mock cluster."""

import json
import signal

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

import streamsim
from tests.support.commands import start
from tests.support.histories import random_events
from tests.support.model import Model, assert_matches
from tests.support.servers import until


@pytest.fixture
def kafka():
    producer = Producer({"test.mock.num.brokers": 1, "log_level": 0})
    (broker,) = producer.list_topics("ratings", timeout=30).brokers.values()
    return producer, f"{broker.host}:{broker.port}"


def committed(brokers):
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": "streamsim-default"})
    (found,) = consumer.committed([TopicPartition("ratings", 0)], timeout=30)
    consumer.close()
    return found.offset


def test_a_consumer_killed_mid_stream_loses_and_changes_nothing(own_server, kafka, tmp_path):
    (producer, brokers), model = kafka, Model()
    space, client = streamsim.connect(own_server.url), own_server.client
    (tmp_path / "config").write_text("session.timeout.ms=4000\nheartbeat.interval.ms=200\n")
    command = "consume", "--url", own_server.url, "--brokers", brokers, "--topic", "ratings"
    command += "--config", tmp_path / "config"

    def produce(seed):
        for user, item, rating in random_events(seed, 200):
            event = {"user": user, "item": item} | (
                {"rating": rating} if rating else {"op": "unrate"}
            )
            producer.produce("ratings", json.dumps(event), partition=0, timestamp=1000 * seed)
            model.rate(user, item, rating, seed)
        producer.flush()

    produce(1)
    with start(*command) as first:
        try:
            until(lambda: committed(brokers) == 200)
            # Redis takes the next events but cannot reply, so their offsets are never committed.
            client.execute_command("CLIENT", "PAUSE", 60_000, "WRITE")
            produce(2)
            until(lambda: client.info("clients")["blocked_clients"])
            first.send_signal(signal.SIGSTOP)
            client.execute_command("CLIENT", "UNPAUSE")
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
    assert start(*command, "--burst").wait(120) == 0
    space.wait()
    assert committed(brokers) == 605
    assert space.info()["events"] > 625
    assert_matches(space, model)
    assert space.rejected()[-1].reason == "Kafka ratings[0]@404: the field 'rating' is missing"
    assert space.info()["rejected"] == 5
