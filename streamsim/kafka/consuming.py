"""Moving JSON rating events from Kafka into the log."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any, TypeAlias

from streamsim.client.space import Space
from streamsim.errors import InputError, RetryableError, StreamsimError, UnavailableError, quote
from streamsim.kafka.partitions import Partition
from streamsim.kafka.records import Record, parse_record

try:
    import confluent_kafka as kafka
except ImportError:
    raise InputError(
        "this needs confluent-kafka; install streamsim with its extra `kafka`"
    ) from None

log = logging.getLogger("streamsim")

Place: TypeAlias = tuple[str, int]
"""A topic, and a partition's number."""

_RECORDS_A_BATCH = 10_000
_POLL_SECONDS = 0.1
_CONNECT_SECONDS = 10
_RETRY_SECONDS = 1
# A group may assign nothing at first, and partitions at its next heartbeat, within 5 s by default.
_UNASSIGNED_SECONDS = 6

# Offsets are committed by name, so no setting about storing them has any effect.
_FIXED = {
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "logger": log,
}
_FOR_FETCHING = {"auto.offset.reset": "earliest", "fetch.wait.max.ms": 10}


def consume(
    space: Space,
    topics: Sequence[str],
    config: Mapping[str, str],
    stop: threading.Event,
    *,
    burst: bool = False,
) -> None:
    """Until `stop` is set or, with `burst`, the end of every partition that the group assigns.

    Offsets are committed only once Redis has the events, and what comes again is skipped.
    """
    settings = {"group.id": f"streamsim-{space.name}", "auto.offset.reset": "earliest", **config}
    with (
        closing(_open(settings)) as consumer,
        closing(_open(settings | _FOR_FETCHING)) as fetcher,
    ):
        writer = _Writer(space, _cluster_id(consumer, topics), fetcher)
        share = _Share()
        if burst and settings.get("group.protocol", "").lower() == "consumer":
            # Under this protocol, a member that is given nothing is not told so.
            _reach_group(consumer, topics[0])
            share.add(consumer, [])
        consumer.subscribe(list(topics), on_assign=share.add, on_revoke=share.remove)
        while not stop.is_set():
            records: dict[Place, list[Record]] = defaultdict(list)
            offsets: dict[Place, int] = {}
            for message in consumer.consume(_RECORDS_A_BATCH, _POLL_SECONDS):
                place = message.topic(), message.partition()
                if not (problem := message.error()):
                    records[place].append(Record.of(message))
                    offsets[place] = message.offset() + 1
                elif problem.code() == kafka.KafkaError._PARTITION_EOF:
                    # The end is committed too, or `latest` would be a later place on every run.
                    offsets[place] = message.offset()
                    share.ended.add(place)
                else:
                    _report(problem, burst)
            if records and not _persist(partial(writer.write, records), stop):
                return
            _commit(consumer, {place: offsets[place] for place in share.places & offsets.keys()})
            fetcher.poll(0)  # or its log lines would pile up
            if burst and share.is_read():
                if not share.places:
                    log.warning("Kafka assigned no partition: others in the group have them all")
                return


class _Share:
    """The partitions that the group has assigned to this consumer."""

    def __init__(self) -> None:
        self.places: set[Place] = set()
        self.ended: set[Place] = set()
        self._assigned_at: float | None = None

    def add(self, _: object, partitions: Sequence[Any]) -> None:
        self.places |= {(each.topic, each.partition) for each in partitions}
        self._assigned_at = time.monotonic()

    def remove(self, _: object, partitions: Sequence[Any]) -> None:
        self.places -= {(each.topic, each.partition) for each in partitions}
        self.ended &= self.places
        self._assigned_at = None  # until the rebalance is over

    def is_read(self) -> bool:
        if self.places:
            return self.places <= self.ended
        since = self._assigned_at
        return since is not None and time.monotonic() - since > _UNASSIGNED_SECONDS


class _Writer:
    def __init__(self, space: Space, cluster_id: str, fetcher: Any) -> None:
        self._space = space
        self._cluster_id = cluster_id
        self._fetcher = fetcher
        self._partitions: dict[Place, Partition] = {}

    def write(self, records: Mapping[Place, Sequence[Record]]) -> None:
        precision, _ = self._space.loader().precision()
        self._space.create()  # it also refuses while the backlog is too long
        for place, delivered in records.items():
            partition = self._partition(*place)
            parse = partial(parse_record, partition.label, precision)
            partition.log(delivered, parse, precision.decimals)

    def _partition(self, topic: str, number: int) -> Partition:
        if (topic, number) not in self._partitions:
            source = self._space.loader().source(f"kafka:{self._cluster_id}:{topic}:{number}")
            fetch = partial(_fetch, self._fetcher, topic, number)
            self._partitions[topic, number] = Partition(f"{topic}[{number}]", source, fetch)
        return self._partitions[topic, number]


def _open(settings: Mapping[str, Any]) -> Any:
    try:
        return kafka.Consumer({**settings, **_FIXED})
    except kafka.KafkaException as error:
        cause = error.args[0].str()
    except (TypeError, ValueError) as error:  # a setting that takes a Python object
        cause = str(error)
    raise InputError(f"Kafka's settings are not valid: {cause}")


def _cluster_id(consumer: Any, topics: Sequence[str]) -> str:
    """Also checks that the cluster has these topics."""
    try:
        cluster = consumer.list_topics(timeout=_CONNECT_SECONDS)
    except kafka.KafkaException as error:
        raise UnavailableError(
            f"cannot reach Kafka ({error.args[0].str()}); check --brokers"
        ) from None
    if missing := set(topics) - cluster.topics.keys():
        raise InputError(f"Kafka has no topic {quote(min(missing))}; check --topic")
    return cluster.cluster_id or ""


def _reach_group(consumer: Any, topic: str) -> None:
    try:
        consumer.committed([kafka.TopicPartition(topic, 0)], timeout=_CONNECT_SECONDS)
    except kafka.KafkaException as error:
        raise UnavailableError(
            f"cannot reach the Kafka group ({error.args[0].str()}); check --group and the brokers"
        ) from None


def _report(problem: Any, burst: bool) -> None:
    """A burst would wait for ever on a group that it cannot join, or a topic it cannot read."""
    rejoins = problem.code() == kafka.KafkaError._MAX_POLL_EXCEEDED
    no_offset = problem.code() == kafka.KafkaError._AUTO_OFFSET_RESET
    if problem.fatal() or no_offset or (burst and not rejoins):
        raise StreamsimError(
            f"Kafka failed: {problem.str()}; check --config, and the rights to the topic and group"
        )
    log.warning("Kafka: %s", problem.str())


def _commit(consumer: Any, offsets: Mapping[Place, int]) -> None:
    if not offsets:
        return
    named = [kafka.TopicPartition(*place, offset) for place, offset in offsets.items()]
    try:
        consumer.commit(offsets=named, asynchronous=False)
    except kafka.KafkaException as error:  # as after a rebalance
        log.warning("some records will come again, and be skipped: %s", error.args[0].str())


def _fetch(fetcher: Any, topic: str, number: int, offset: int) -> Record | None:
    """The first record at or after an offset, if there is one. It is read outside the group."""
    wanted = kafka.TopicPartition(topic, number, offset)
    try:
        ends = fetcher.get_watermark_offsets(wanted, timeout=_CONNECT_SECONDS)
        if ends and offset >= ends[1]:
            return None
        fetcher.assign([wanted])
        message = fetcher.poll(_CONNECT_SECONDS)
        fetcher.unassign()
        problem = (
            message.error()
            if message is not None
            else kafka.KafkaError(kafka.KafkaError._TIMED_OUT)
        )
    except kafka.KafkaException as error:
        problem = error.args[0]
    if not problem:
        return Record.of(message)
    if problem.code() == kafka.KafkaError._PARTITION_EOF:
        return None
    raise UnavailableError(
        f"cannot read {topic}[{number}]@{offset} from Kafka ({problem.str()}); check the brokers"
    )


def _persist(send: Callable[[], None], stop: threading.Event) -> bool:
    """Try until it works, or until `stop` is set. Returns whether it worked."""
    while True:
        try:
            send()
            return True
        except RetryableError as error:
            log.warning("waiting: %s", error)
            if stop.wait(_RETRY_SECONDS):
                return False
