"""Reaching a Kafka cluster once, and saying which setting to look at if that fails."""

import time
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from skysieve.base.errors import SkysieveError
from skysieve.broker.settings import Cluster

TIMEOUT_S = 10.0
_ADVICE = {
    KafkaError._AUTHENTICATION: "Check {0}.username, the password in {1}, and sasl.mechanism in {0}.kafka.",
    KafkaError._SSL: "Check that ssl.ca.location in {0}.kafka holds the cluster's certificate, issued for this host.",
    KafkaError._RESOLVE: "Check the host's name in {0}.bootstrap.",
}
_OTHERWISE = "Check {0}.bootstrap, that the cluster is up, and security.protocol in {0}.kafka."
_NO_LOGIN = " If it asks for a login, set {0}.username and {1}."
_NO_PASSWORD = " {0}.username has no password: set {1}."


def connect(cluster: Cluster, section: str) -> AdminClient:
    """Return a client that has had an answer. `section` is the cluster's name in the settings."""
    faults: list[KafkaError] = []
    properties: dict[str, Any] = {**cluster.properties(), "error_cb": faults.append, "log_level": 0}
    names = section, f"SKYSIEVE_{section.upper()}__PASSWORD"
    has_login = any(properties.get(each) for each in ("sasl.password", "sasl.oauthbearer.client.secret"))
    login = "" if has_login else (_NO_PASSWORD if properties.get("sasl.username") else _NO_LOGIN).format(*names)
    try:
        admin = AdminClient(properties)
    except KafkaException as error:
        raise SkysieveError(f"{error.args[0].str().rstrip('.')}. Correct that in {section}.kafka.{login}") from None
    deadline_s = time.monotonic() + TIMEOUT_S
    while True:
        try:
            admin.list_topics(timeout=1.0 if not faults else 0.1)
            return admin
        except KafkaException as error:
            admin.poll(0)
            # A cluster that answers slowly, or has one node down, is given its time.
            if time.monotonic() > deadline_s or any(each.code() == KafkaError._ALL_BROKERS_DOWN for each in faults):
                fault = next((each for each in faults if each.code() in _ADVICE), (*faults, error.args[0])[0])
                break
    advice = _ADVICE.get(fault.code(), _OTHERWISE).format(*names) + login
    raise SkysieveError(f"Cannot reach {cluster.bootstrap}: {fault.str().split(' (after ')[0]}. {advice}")
