"""Moving JSON rating events from Kafka into the log."""

import json
import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from typing import Any

from streamsim.errors import InputError, RetryableError, StreamsimError, UnavailableError, quote
from streamsim.events.ids import to_name
from streamsim.events.precision import Precision
from streamsim.events.table import REMOVED, Event, Events
from streamsim.events.times import now_ms, to_ms
from streamsim.space import Space
from streamsim.store.entries import check_spelling

log = logging.getLogger("streamsim")

_RECORDS_A_BATCH = 10_000
_POLL_SECONDS = 0.1
_CONNECT_SECONDS = 10
_RETRY_SECONDS = 1


def consume(
    space: Space,
    topics: Sequence[str],
    config: Mapping[str, str],
    stop: threading.Event,
    *,
    burst: bool = False,
) -> None:
    """Until `stop` is set or, with `burst`, the end of every partition is reached.

    Offsets are committed only once Redis has the events, so a crash can only repeat some.
    """
    try:
        import confluent_kafka as kafka
    except ImportError:
        raise InputError(
            "this needs confluent-kafka; install streamsim with its extra `kafka`"
        ) from None
    defaults = {"group.id": f"streamsim-{space.name}", "auto.offset.reset": "earliest"}
    fixed = {"enable.auto.commit": False, "enable.partition.eof": burst, "logger": log}
    try:
        consumer = kafka.Consumer({**defaults, **config, **fixed})
    except kafka.KafkaException as error:
        raise InputError(f"Kafka's settings are not valid: {error.args[0].str()}") from None
    with closing(consumer):
        try:
            known = consumer.list_topics(timeout=_CONNECT_SECONDS).topics
        except kafka.KafkaException as error:
            raise UnavailableError(
                f"cannot reach Kafka ({error.args[0].str()}); check --brokers"
            ) from None
        if missing := set(topics) - known.keys():
            raise InputError(f"Kafka has no topic {quote(min(missing))}; check --topic")
        consumer.subscribe(list(topics))
        ended: set[tuple[Any, Any]] = set()
        while not stop.is_set():
            records = []
            for message in consumer.consume(_RECORDS_A_BATCH, _POLL_SECONDS):
                if not (problem := message.error()):
                    records.append(message)
                elif problem.code() == kafka.KafkaError._PARTITION_EOF:
                    ended.add((message.topic(), message.partition()))
                elif problem.fatal():
                    raise StreamsimError(f"Kafka failed: {problem.str()}")
                else:
                    log.warning("Kafka: %s", problem.str())
            if records and _log_records(space, records, stop):
                try:
                    consumer.commit(asynchronous=False)
                except kafka.KafkaException as error:  # as after a rebalance
                    log.warning("some events will come again: %s", error.args[0].str())
            assigned = {(each.topic, each.partition) for each in consumer.assignment()}
            if burst and assigned and assigned <= ended:
                return


def _log_records(space: Space, records: Sequence[Any], stop: threading.Event) -> bool:
    """Returns whether Redis has them all."""
    invalid: list[tuple[str, bytes]] = []

    def check(precision: Precision) -> list[Events]:
        events = []
        invalid.clear()
        for record in records:
            try:
                events.append(_event(record.value(), record.timestamp()[1], precision))
            except InputError as error:
                place = f"{record.topic()}[{record.partition()}]@{record.offset()}"
                invalid.append((f"Kafka {place}: {error}", record.value() or b""))
        return [Events.of(events)] if events else []

    def send() -> None:
        precision, _ = space.producer.precision()
        space.producer.rate_tables(check(precision), precision.decimals)
        for reason, value in invalid:
            space.producer.set_aside(reason, value)

    return _persist(send, stop)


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


def _event(value: bytes | None, record_ms: int, precision: Precision) -> Event:
    try:
        fields = json.loads(value or b"")
        op = fields.get("op", "rate")
    except (ValueError, AttributeError, RecursionError):
        raise InputError("it is not a JSON object") from None
    if op not in ("rate", "unrate"):
        raise InputError(f"the op {quote(op)} is not rate or unrate, the two that Kafka may carry")
    check_spelling(name.encode(errors="replace") for name in fields)
    try:
        user, item = fields["user"], fields["item"]
        rating = fields["rating"] if op == "rate" else None
    except KeyError as error:
        raise InputError(f"the field {error} is missing") from None
    # With the record's own time, it is the same event however often it is delivered.
    timestamp = fields.get("timestamp")
    if timestamp is None and record_ms > 0:
        timestamp = record_ms / 1000
    steps = precision.to_steps(rating) if op == "rate" else REMOVED
    return Event(to_name(user), to_name(item), steps, to_ms(timestamp, now_ms()))
