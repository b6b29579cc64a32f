"""Reads skysieve's topics."""

import logging
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, KafkaError, KafkaException, TopicPartition

from skysieve.base.errors import SkysieveError
from skysieve.schemas.messages import Message, read_message

logger = logging.getLogger(__name__)
_TIMEOUT_S = 10.0


def listen(
    properties: Mapping[str, Any], topics: Sequence[str], from_start: bool = True, idle_s: float | None = None
) -> Iterator[Message]:
    """Yield committed messages until none has come for `idle_s`, or for ever. No position is kept."""
    own = {"isolation.level": "read_committed", "enable.auto.commit": False, "logger": logger}
    try:
        consumer = Consumer(
            {"group.id": f"skysieve-listen-{secrets.token_hex(4)}", "fetch.queue.backoff.ms": 10, **properties, **own}
        )
    except KafkaException as error:
        raise SkysieveError(f"Bad Kafka setting: {error.args[0].str()}") from None
    try:
        existing = consumer.list_topics(timeout=_TIMEOUT_S).topics
        if missing := [topic for topic in topics if topic not in existing]:
            siblings = sorted(name for name in existing if name.split(".")[0] == missing[0].split(".")[0])
            hint = (
                f"There are {', '.join(siblings)}." if siblings else "`skysieve run` creates its topics when it starts."
            )
            raise SkysieveError(f"There is no topic {missing[0]}. {hint}")
        start = OFFSET_BEGINNING if from_start else OFFSET_END
        consumer.assign(
            [TopicPartition(topic, number, start) for topic in set(topics) for number in existing[topic].partitions]
        )
        heard_s = time.monotonic()
        while idle_s is None or time.monotonic() - heard_s < idle_s:
            for record in consumer.consume(200, 0.05):
                if (fault := record.error()) is None:
                    yield _read(record)
                    heard_s = time.monotonic()
                elif fault.fatal() or fault.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                    raise KafkaException(fault)
                else:
                    logger.warning(fault.str())
    except KafkaException as error:
        raise SkysieveError(
            f"Cannot read from Kafka at {properties['bootstrap.servers']}: {error.args[0].str()}"
        ) from None
    finally:
        consumer.close()


def _read(record: Any) -> Message:
    try:
        return read_message(record.value() or b"")
    except (ValueError, TypeError, EOFError, LookupError):
        where = f"{record.topic()}[{record.partition()}]@{record.offset()}"
        raise SkysieveError(f"The record at {where} is not an alert, a dead letter or a heartbeat.") from None
