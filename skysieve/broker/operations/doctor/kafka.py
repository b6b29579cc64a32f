"""Checks of the clusters: the connection, the topics, and the account's rights to them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from urllib.parse import urlsplit

from confluent_kafka import KafkaException, TopicCollection
from confluent_kafka.admin import AclOperation, AdminClient  # type: ignore[attr-defined]
from confluent_kafka.cimpl import NewTopic

from skysieve.base.errors import SkysieveError
from skysieve.base.logins import is_loopback
from skysieve.broker.filters.file import read_filter_file
from skysieve.broker.filters.sieve import Sieve
from skysieve.broker.operations.clusters import TIMEOUT_S, connect
from skysieve.broker.operations.doctor.finding import Finding, Level
from skysieve.broker.settings import AtlasStream, Cluster, Notices, RubinStream, Settings, Stream
from skysieve.broker.surveys import SURVEYS
from skysieve.broker.topics import FOLLOW_UP_TOPIC, RECEIPTS_TOPIC, built_in_layouts
from skysieve.consumers.registry import Schemas
from skysieve.schemas.codec.program import UnreadableError

_GRANT = "An administrator can mend that with `skysieve access grant NAME --role broker`."


def survey(name: str, settings: Settings) -> Iterator[Finding]:
    stream = settings.stream(name)
    SURVEYS[name].adapter(settings)  # which opens any folder of schemas
    if isinstance(stream, RubinStream) and stream.registry:
        with suppress(UnreadableError):  # a registry that has no such id has answered
            Schemas(None, stream.registry).by_id(0)
        yield Finding(Level.OK, "The schema registry answers")
    if isinstance(stream, AtlasStream) and stream.api.url:
        yield Finding(Level.NOTE, "Its server limits requests, so it is not tried here. `run` reports a bad login.")
    else:
        yield from _input(name, stream)


def notices(settings: Settings) -> Iterator[Finding]:
    if "bootstrap" not in settings.notices.model_fields_set:
        return
    regions = {}
    with suppress(SkysieveError):  # which the check of the filters reports
        regions = Sieve.of(read_filter_file(settings.filters, tried="")).regions if settings.filters else {}
    if any(region.notices for region in regions.values()):
        yield from _input("notices", settings.notices)
    else:
        yield Finding(Level.NOTE, "No region in the filter file has notices = true, so this cluster is not tried.")


def _input(name: str, stream: Stream | Notices) -> Iterator[Finding]:
    admin = connect(stream, name)
    yield from _connection(stream, name)
    visible = sorted(admin.list_topics(timeout=TIMEOUT_S).topics)
    for pattern in stream.topics:
        spelled = re.escape(pattern).replace(re.escape("{date}"), r"\d{8}")
        found = [topic for topic in visible if re.fullmatch(spelled, topic)]
        if not found and _is_trial(stream):
            yield Finding(
                Level.NOTE,
                f"This local Kafka has no topic {pattern}, so `run` will wait for one, and meanwhile publish what "
                f"`score --store` adds. To read the survey, set {name}.bootstrap to its address.",
            )
        elif not found:
            patterns = {re.sub(r"(?<![^\W_])\d{8}(?!\d)", "{date}", topic) for topic in visible}
            nearest = "".join(f" The nearest is {each}." for each in get_close_matches(pattern, patterns, 1))
            yield Finding(
                Level.FAULT, f"This account sees no topic {pattern}.{nearest} Check {name}.topics and {name}.username."
            )
        elif _refused(admin, found[-1:], AclOperation.READ):
            yield Finding(Level.FAULT, f"This account may not read {found[-1]}. Ask the survey for that right.")
        else:
            yield Finding(Level.OK, f"{len(found)} topic(s) match {pattern}, the last {found[-1]}")


def _is_trial(stream: Stream | Notices) -> bool:
    """Nothing says that a survey is expected there: it is on this machine, and no topic or login was named."""
    named = stream.model_fields_set & {"topics", "username", "password", "kafka"}
    return isinstance(stream, Stream) and not named and is_loopback(urlsplit(f"//{stream.bootstrap}").hostname)


def output(settings: Settings) -> Iterator[Finding]:
    admin, prefix = connect(settings.output, "output"), f"{settings.output.prefix}."
    yield from _connection(settings.output, "output")
    ours = {topic for topic in admin.list_topics(timeout=TIMEOUT_S).topics if topic.startswith(prefix)}
    read = sorted(ours & {prefix + FOLLOW_UP_TOPIC, prefix + RECEIPTS_TOPIC})
    for verb, topics in {"WRITE": sorted(ours - {prefix + FOLLOW_UP_TOPIC}), "READ": read}.items():
        if refused := _refused(admin, topics, AclOperation[verb]):
            raise SkysieveError(f"This account may not {verb.lower()} {_some(refused)}. {_GRANT}")
    names = [prefix + each for each in built_in_layouts(settings.output) if prefix + each not in ours]
    if not names:
        yield Finding(Level.OK, f"All {len(ours)} topics exist and can be written")
        return
    if not settings.output.create_topics:
        raise SkysieveError(f"Missing or hidden: {', '.join(names)}. Create them, or set output.create_topics.")
    missing = [NewTopic(name, settings.output.partitions, settings.output.replicas or -1) for name in names]
    try:
        for trial in admin.create_topics(missing, validate_only=True, request_timeout=TIMEOUT_S).values():
            trial.result()
    except KafkaException as error:
        advice = _GRANT if "AUTHORIZATION" in error.args[0].name() else "Check output.replicas and output.partitions."
        raise SkysieveError(f"Cannot create {_some(names)}: {error.args[0].str().rstrip('.')}. {advice}") from None
    yield Finding(Level.OK, f"{_some(names)} will be created")


def _connection(cluster: Cluster, section: str) -> Iterator[Finding]:
    properties = cluster.properties()
    protocol = str(properties.get("security.protocol", "PLAINTEXT")).upper()
    yield Finding(Level.OK, f"{cluster.bootstrap} answers, by {protocol}")
    if properties.get("sasl.password") and protocol != "SASL_SSL":
        fate = "is used without TLS" if protocol.startswith("SASL") else "is not used"
        yield Finding(Level.NOTE, f"The password {fate}. Set security.protocol to SASL_SSL in {section}.kafka.")


def _refused(admin: AdminClient, topics: list[str], operation: AclOperation) -> list[str]:
    if not topics:
        return []
    asked = admin.describe_topics(
        TopicCollection(topics), include_authorized_operations=True, request_timeout=TIMEOUT_S
    )
    return [topic for topic in topics if operation not in (asked[topic].result().authorized_operations or [operation])]


def _some(names: list[str]) -> str:
    return names[0] + (f" and {len(names) - 1} more" if names[1:] else "")
