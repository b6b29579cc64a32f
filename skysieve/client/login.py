"""Saying why a first contact with Kafka failed. librdkafka's own error is the same whatever the cause."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException

_LOGIN = "output.username and SKYSIEVE_OUTPUT__PASSWORD (for a Subscriber, sasl.username and sasl.password)"
_ADVICE = {
    KafkaError._AUTHENTICATION: f"The login was refused. Check {_LOGIN}.",
    KafkaError._SSL: "Check that ssl.ca.location holds the cluster's certificate, issued for this host.",
}


@contextmanager
def explained_login(consumer: Consumer, properties: Mapping[str, Any], faults: Iterable[KafkaError]) -> Iterator[None]:
    """`faults` is where the consumer's `error_cb` puts them."""
    try:
        yield
    except KafkaException as error:
        consumer.poll(0)  # which calls it
        fault = next((each for each in faults if each.code() in _ADVICE), error.args[0])
        no_login = "" if properties.get("sasl.password") else f" If it asks for a login, set {_LOGIN}."
        advice = _ADVICE.get(fault.code(), f"Check the address, and that the cluster is up.{no_login}")
        raise KafkaException(KafkaError(fault.code(), f"{fault.str().split(' (after ')[0]}. {advice}")) from None
