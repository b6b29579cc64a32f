import os
import shutil
import subprocess
import time

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition

from tests.kafka_server import RUN, KafkaServer

TIMEOUT_S = 60


def write(settings, topic, value):
    producer = Producer(settings)
    producer.produce(topic, value)
    assert producer.flush(TIMEOUT_S) == 0


def read(settings, topic, count):
    with Consumer({"group.id": topic, "enable.auto.commit": False, "fetch.wait.max.ms": 20, **settings}) as consumer:
        consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
        return [message.value() for message in consumer.consume(count, TIMEOUT_S)]


def test_an_aborted_transaction_is_hidden_from_a_read_committed_reader(kafka):
    kafka.create_topic("transactions", 1)
    plain = {"bootstrap.servers": kafka.bootstrap}
    producer = Producer({**plain, "transactional.id": "transactions"})
    producer.init_transactions(TIMEOUT_S)
    for value, end in [(b"aborted", producer.abort_transaction), (b"committed", producer.commit_transaction)]:
        producer.begin_transaction()
        producer.produce("transactions", value)
        producer.flush(TIMEOUT_S)
        end(TIMEOUT_S)

    assert read({**plain, "isolation.level": "read_uncommitted"}, "transactions", 2) == [b"aborted", b"committed"]
    assert read({**plain, "isolation.level": "read_committed"}, "transactions", 1) == [b"committed"]


def test_the_secure_listener_takes_the_right_password(kafka):
    kafka.create_topic("secure", 1)
    settings = {"bootstrap.servers": kafka.secure_bootstrap, **kafka.secure_client_settings}
    write(settings, "secure", b"hello")
    assert read(settings, "secure", 1) == [b"hello"]


def test_the_secure_listener_refuses_a_wrong_password(kafka):
    errors = set()
    settings = {"bootstrap.servers": kafka.secure_bootstrap, **kafka.secure_client_settings, "sasl.password": "wrong"}
    producer = Producer({**settings, "error_cb": lambda error: errors.add(error.code())})
    deadline = time.monotonic() + TIMEOUT_S
    while KafkaError._AUTHENTICATION not in errors and time.monotonic() < deadline:
        producer.poll(0.1)

    assert KafkaError._AUTHENTICATION in errors
    with pytest.raises(KafkaException):
        producer.list_topics(timeout=0.5)


def test_asking_for_a_topic_does_not_create_it(kafka):
    producer = Producer({"bootstrap.servers": kafka.bootstrap, "allow.auto.create.topics": True})
    producer.list_topics("mistyped", TIMEOUT_S)
    kafka.create_topic("created-later", 3)
    topics = producer.list_topics(timeout=TIMEOUT_S).topics
    assert len(topics["created-later"].partitions) == 3
    assert "mistyped" not in topics


@pytest.mark.usefixtures("kafka")  # for its check that the tools are installed
def test_a_restart_keeps_the_data(tmp_path):
    with KafkaServer(tmp_path / "données de Kafka") as server:
        settings = {"bootstrap.servers": server.bootstrap}
        server.create_topic("kept", 1)
        write(settings, "kept", b"before")
        server.stop()
        assert (server.folder / "log" / ".kafka_cleanshutdown").exists()
        server.start()
        assert read(settings, "kept", 1) == [b"before"]


def refusal(folder, *arguments, java=None):
    """Run the script with no Maven, an empty cache, and no Java but one that reports the given version."""
    for tool in ("bash", "cat", "cksum", "cut", "dirname"):
        (folder / tool).symlink_to(shutil.which(tool))
    if java:
        (folder / "java").write_text(f"#!/bin/sh\necho 'openjdk version \"{java}\"' >&2\n")
        (folder / "java").chmod(0o755)
    environment = {"PATH": os.fspath(folder), "HOME": os.fspath(folder)}
    done = subprocess.run([RUN, *arguments], env=environment, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode != 0
    return done.stderr


@pytest.mark.parametrize(("java", "wanted"), [(None, "Java 17"), ("1.8.0_392", "Java 17"), ("21.0.4", "Maven")])
def test_a_missing_tool_is_named(tmp_path, java, wanted):
    assert f"needs {wanted}" in refusal(tmp_path, "--fetch-only", java=java)


@pytest.mark.parametrize("arguments", ["--port", "--port ninety", "--port 70000", "--properties absent", "--prot 1"])
def test_a_bad_option_is_named(tmp_path, arguments):
    assert arguments.split()[0] in refusal(tmp_path, *arguments.split())
