"""The broker as a process, on real Apache Kafka."""

import gc
import json
import random
import resource
import secrets
import shutil
import subprocess
import sys
import threading
import time
import weakref
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource

from skysieve.broker.ledger import FIRST_RUN
from skysieve.broker.outbox import CLASS_TOPICS, ROUTE_TOPICS
from skysieve.broker.publisher import Publisher
from skysieve.broker.settings import Output, Settings
from skysieve.broker.store import Store
from skysieve.broker.store.database import StoreUnavailableError
from skysieve.broker.streaming import service
from skysieve.broker.streaming.lease import Lease
from skysieve.simulate import detection, limit, ztf_packet
from tests.kafka_server import KafkaServer
from tests.offline import Bench, decode, skysieve
from tests.parts import missing
from tests.running import TIMEOUT_S, Broker, produce, records

QUICK = {"SKYSIEVE_ZTF__REFRESH_S": "0.2"}


@pytest.fixture
def topic(kafka):
    kafka.create_topic(name := f"in{secrets.token_hex(4)}", 3)
    return name


def test_real_packets_go_in_and_routed_alerts_come_out(data, real_catalogs, kafka, topic, tmp_path):
    real = [
        path.read_bytes()
        for name in ("fp-hists", "night-20200330")
        for path in sorted((data / "ztf/avro" / name).iterdir())
    ]
    broken = [path.read_bytes() for path in (data / "ztf/broken").glob("*.avro")] + [b"", real[0][:50_000]]
    produce(kafka, topic, [*real[:50], *broken, None, *real[50:], real[0]])
    with Broker(
        kafka, tmp_path, "--topic", topic, "--catalogs", real_catalogs, SKYSIEVE_OUTPUT__HEARTBEAT_S="0.2"
    ) as broker:
        metrics = broker.wait_for(len(real) + 21)
        broker.wait_until(lambda _: broker.read("heartbeat")[-1]["received"] == len(real) + 21)
        assert broker.terminate() == 0
    expected, scored = Bench(real_catalogs), broker.read("scored")
    expected.feed(*real)
    for suffix in ("scored", *ROUTE_TOPICS.values(), *CLASS_TOPICS.values()):
        assert by_revision(broker.read(suffix)) == by_revision(expected.topics[suffix])
    assert {record.key().decode() for record in records(kafka, f"{broker.prefix}.scored")} == {
        each["object_id"] for each in scored
    }
    letters = broker.read("dead-letter")
    assert sorted(letter["payload"] for letter in letters) == sorted([*broken, b""])
    assert all(letter["origin"].startswith(f"{topic}[") and letter["cause"] for letter in letters)

    assert [metrics[f"skysieve_records_total/{name}/ztf"] for name in ("scored", "duplicate", "dead_letter")] == [
        len(real),
        1,
        20,
    ]
    assert metrics["skysieve_decisions_total/garbage/ztf"] == len(expected.topics["garbage"]) > 0
    assert (metrics["skysieve_latency_seconds_count"], metrics["skysieve_consumer_lag_records/ztf"]) == (len(real), 0)
    assert metrics["skysieve_stage_seconds_total/decode"] > 0

    admin, name = AdminClient({"bootstrap.servers": kafka.bootstrap}), f"{broker.prefix}.scored"
    (described,) = admin.describe_configs([ConfigResource("topic", name)]).values()
    assert described.result()["retention.ms"].value == str(7 * 86_400_000)
    assert len(admin.list_topics(name).topics[name].partitions) == 4
    printed = skysieve("listen", name, "--bootstrap", kafka.bootstrap, "--json", "--count", len(real))
    assert by_revision(map(json.loads, printed.splitlines())) == by_revision(scored)
    assert "below 0.1" in skysieve("listen", f"{broker.prefix}.garbage", "--bootstrap", kafka.bootstrap, "--count", 1)
    assert name in skysieve("listen", f"{broker.prefix}.scroed", "--bootstrap", kafka.bootstrap, fails=True)


def by_revision(messages):
    return sorted(messages, key=lambda message: (message["object_id"], message["revision"]))


def test_killed_twenty_times_it_gives_each_alert_once_with_the_same_values(kafka, topic, tmp_path):
    chance, packets, keys = random.Random(0), [], []
    for night in range(10):
        for name in (f"object{number}" for number in range(420)):
            history = [limit(60999.3 + night), detection(60999.35 + night, 19.2, fid=1)] * chance.randint(0, 1)
            packets.append(ztf_packet(name, 61000.3 + night, history, drb=chance.random() ** 2, rb=0.2))
            keys.append(name)
    expected = Bench()
    expected.feed(*packets)
    producer = Producer({"bootstrap.servers": kafka.bootstrap, "linger.ms": 0, "enable.idempotence": True})
    with Broker(kafka, tmp_path, "--topic", topic, SKYSIEVE_BATCH_SIZE="10", **QUICK) as broker:
        for rows in np.array_split(np.arange(len(packets)), 20):
            broker.wait_until(lambda now: now["skysieve_input_connected/ztf"] and now["skysieve_output_connected"])
            # Alerts keep coming, so it dies in the midst of reading, committing or publishing.
            fatal = chance.choice(rows[20:])
            for row in rows:
                producer.produce(topic, packets[row], keys[row])
                time.sleep(0.001)
                if row == fatal:
                    broker.kill()
            broker.start()
        metrics = broker.wait_for(len(packets))
    assert metrics["skysieve_records_total/duplicate/ztf"] == 0
    for suffix in ("scored", *ROUTE_TOPICS.values(), *CLASS_TOPICS.values()):
        assert by_revision(broker.read(suffix)) == by_revision(expected.topics[suffix])


def test_a_death_between_publishing_and_deleting_repeats_nothing(kafka, monkeypatch):
    bench, output = Bench(), Output(bootstrap=kafka.bootstrap, prefix=f"out{secrets.token_hex(4)}")

    def publish(store=bench.store, store_id="mine"):
        beat = dict(
            store_id="",
            broker_version="",
            sent_utc="",
            interval_s=1,
            input_connected=True,
            intake_idle_s=0,
            lag=0,
            received=0,
        )
        publisher = Publisher(store, store_id, Lease(store), output, lambda: beat, lambda _: None)
        publisher.start()
        publisher.finish(TIMEOUT_S)
        return publisher.failure

    bench.worker.commit(decode([ztf_packet("first")]))
    with monkeypatch.context() as patch:
        patch.setattr(bench.store, "dequeue", lambda tokens: tokens and 1 / 0)
        assert isinstance(publish(), ZeroDivisionError)
    # Another broker's receipts now lie on top of ours.
    produce(kafka, f"{output.prefix}.receipts", [b"[]"] * 200, ["theirs"] * 200)
    bench.worker.commit(decode([ztf_packet("second")]))
    assert publish() is None
    assert sorted(record.key() for record in records(kafka, f"{output.prefix}.scored")) == [b"first", b"second"]


def test_tonights_topic_is_picked_up_and_old_nights_only_when_asked(kafka, tmp_path):
    stem, today = f"n{secrets.token_hex(4)}", datetime.now(UTC).date()

    def night(days_ago):
        kafka.create_topic(name := f"{stem}_{today - timedelta(days_ago):%Y%m%d}_programid1")
        produce(kafka, name, [ztf_packet(f"{days_ago} days ago")])

    night(5), night(40)
    with Broker(kafka, tmp_path, "--topic", stem + "_{date}_programid1", **QUICK) as broker:
        broker.wait_until(lambda now: now["skysieve_input_connected/ztf"])
        night(0)
        broker.wait_for(1)
        assert broker.terminate() == 0
    assert [message["object_id"] for message in broker.read("scored")] == ["0 days ago"]
    with Broker(
        kafka,
        tmp_path,
        "--topic",
        stem + "_{date}_programid1",
        "--since",
        str(today - timedelta(6)),
        prefix=broker.prefix,
    ) as again:
        again.wait_for(2)
    assert sorted(message["object_id"] for message in broker.read("scored")) == ["0 days ago", "5 days ago"]


def test_sasl_and_tls_with_json_out_that_kcat_reads(kafka, topic, tmp_path):
    if not shutil.which("kcat"):
        missing("kcat")
    secure = dict(kafka.secure_client_settings)
    password = secure.pop("sasl.password")
    properties = "\n".join(f'{name} = "{value}"' for name, value in secure.items())
    (tmp_path / "secure.toml").write_text(f"[ztf.kafka]\n{properties}\n[output.kafka]\n{properties}\n")
    produce(kafka, topic, [ztf_packet(candid=2531470321015015007), b"junk"])
    flags = [
        "--config",
        tmp_path / "secure.toml",
        "--input",
        kafka.secure_bootstrap,
        "--output",
        kafka.secure_bootstrap,
    ]
    passwords = dict.fromkeys(["SKYSIEVE_ZTF__PASSWORD", "SKYSIEVE_OUTPUT__PASSWORD"], password)
    with Broker(kafka, tmp_path, "--topic", topic, "--format", "json", *flags, **passwords) as broker:
        broker.wait_for(2)
    command = ["kcat", "-C", "-e", "-q", "-b", kafka.bootstrap, "-t", f"{broker.prefix}.extragalactic"]
    printed = subprocess.run(command, capture_output=True, check=True, timeout=TIMEOUT_S).stdout
    assert json.loads(printed)["alert_id"] == "2531470321015015007"
    assert broker.read("dead-letter")[0]["payload"] == "anVuaw=="
    assert password not in broker.log.read_text()


def test_with_the_output_down_intake_pauses_and_nothing_is_lost(kafka, topic, tmp_path):
    output = KafkaServer(tmp_path / "output")
    produce(kafka, topic, [ztf_packet(f"object{number}") for number in range(300)])
    limits = {"SKYSIEVE_BATCH_SIZE": "20", "SKYSIEVE_OUTPUT__MAX_BACKLOG": "50"}
    with Broker(output, tmp_path, "--topic", topic, "--input", kafka.bootstrap, **limits) as broker:
        broker.wait_until(lambda now: now["skysieve_intake_paused"])
        time.sleep(1)
        paused = broker.metrics()
        assert 50 <= paused["skysieve_outbox_messages"] == paused["skysieve_records_received_total/ztf"] < 70
        assert (paused["skysieve_consumer_lag_records/ztf"] > 0, paused["skysieve_output_connected"]) == (True, 0)
        with output:
            broker.wait_for(300)
            assert sorted(each["object_id"] for each in broker.read("scored")) == sorted(
                f"object{number}" for number in range(300)
            )


def test_on_a_full_disk_the_store_is_reported_down_until_there_is_room(kafka, topic, tmp_path):
    produce(kafka, topic, [ztf_packet("before")])
    with Broker(kafka, tmp_path, "--topic", topic) as broker:
        broker.wait_for(1)
        room = resource.prlimit(broker.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(broker.process.pid, resource.RLIMIT_FSIZE, (16_000, room[1]))  # enough for the log alone
        produce(kafka, topic, [ztf_packet("during")])
        broker.wait_until(lambda _: broker.log.read_text().count(f"Reading {topic}") >= 5)
        assert "answers again" not in broker.log.read_text()
        assert not broker.metrics()["skysieve_store_connected"]
        resource.prlimit(broker.process.pid, resource.RLIMIT_FSIZE, room)
        broker.wait_for(2)
        broker.wait_until(lambda now: now["skysieve_store_connected"])
        assert sorted(each["object_id"] for each in broker.read("scored")) == ["before", "during"]


def test_batches_that_fail_do_not_pile_up_in_memory(kafka, topic, monkeypatch, request):
    produce(kafka, topic, [ztf_packet()])
    bench, stop, batches, held = Bench(), threading.Event(), [], []
    commit = bench.worker.commit

    def full_disk():
        raise StoreUnavailableError("The disk is full.")

    def failing(batch, *_):
        held.append(sum(each() is not None for each in batches))
        batches.append(weakref.ref(batch.source))
        if len(batches) == 3:
            stop.set()
        commit(batch, None, full_disk)

    monkeypatch.setattr(bench.worker, "commit", failing)
    monkeypatch.setattr(service, "_STORE_RETRY_S", 0)
    monkeypatch.setattr(service.logger, "disabled", True)  # or pytest would keep the error, with its record
    gc.disable()
    request.addfinalizer(gc.enable)
    cluster = {"bootstrap": kafka.bootstrap}
    settings = Settings(ztf=cluster | {"topics": [topic]}, output=cluster | {"prefix": f"out{topic}"})
    service.Service(settings, bench.worker).run(stop)
    assert held == [0, 0, 0]


def test_sigterm_ends_a_broker_that_waits_on_a_frozen_server():
    script = """
import signal, time
from skysieve.broker.streaming import service
from skysieve.cli import broker, main
broker.LONGEST_STOP_S = 0.1
service.run = lambda *_: (signal.raise_signal(signal.SIGTERM), time.sleep(60))
main(["run"])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert "Gave up waiting" in done.stderr


def test_alerts_that_expired_upstream_are_counted(kafka, tmp_path):
    kafka.create_topic(topic := f"in{secrets.token_hex(4)}")
    produce(kafka, topic, [ztf_packet("read")])
    with Broker(kafka, tmp_path, "--topic", topic) as broker:
        broker.wait_for(1)
        broker.terminate()
        produce(kafka, topic, [ztf_packet(name) for name in ("lost", "also lost", "kept")])
        admin = AdminClient({"bootstrap.servers": kafka.bootstrap})
        (deleted,) = admin.delete_records([TopicPartition(topic, 0, 3)]).values()
        deleted.result()
        broker.start()
        assert broker.wait_for(2)["skysieve_records_expired_total/ztf"] == 2


def test_a_running_broker_settles_the_silent_announces_a_restore_and_admits_no_twin(kafka, topic, tmp_path):
    produce(kafka, topic, [ztf_packet("silent", 61000.3, drb=0.3), ztf_packet("later", 61020.3)])
    with Broker(kafka, tmp_path, "--topic", topic) as broker:
        broker.wait_until(lambda now: now["skysieve_decisions_total/garbage/ztf"])
        skysieve("garbage", "restore", "silent", "--store", broker.store)
        broker.wait_until(
            lambda now: now["skysieve_decisions_total/eyeball/ztf"] and not now["skysieve_outbox_messages"]
        )
        with Broker(kafka, tmp_path, "--topic", topic, prefix=broker.prefix) as twin:
            assert twin.process.wait(TIMEOUT_S) == 1
    assert [message["kind"] for message in broker.read("garbage")] == ["settle", "restore"]
    assert "Another broker is running" in twin.log.read_text()


def test_missed_nights_are_read_in_order(kafka, tmp_path):
    stem, today = f"n{secrets.token_hex(4)}", datetime.now(UTC).date()
    for night in range(3):
        kafka.create_topic(name := f"{stem}_{today - timedelta(2 - night):%Y%m%d}", 2)
        produce(kafka, name, [ztf_packet(f"object{number}", 61000.3 + night) for number in range(300)])
    with Broker(kafka, tmp_path, "--topic", stem + "_{date}", "--since", str(today - timedelta(2))) as broker:
        broker.wait_for(900)
    assert [message["late"] for message in broker.read("scored")] == [False] * 900


def test_a_topic_made_anew_is_read_from_its_start(kafka, tmp_path):
    kafka.create_topic(topic := f"in{secrets.token_hex(4)}")
    produce(kafka, topic, [ztf_packet("old")])
    with Broker(kafka, tmp_path, "--topic", topic) as broker:
        broker.wait_for(1)
        broker.terminate()
        admin = AdminClient({"bootstrap.servers": kafka.bootstrap})
        admin.delete_topics([topic])[topic].result()
        kafka.create_topic(topic)
        produce(kafka, topic, [ztf_packet("first"), ztf_packet("second")])
        broker.start()
        assert broker.wait_for(3)["skysieve_records_total/scored/ztf"] == 3


def test_reports_on_the_follow_up_topic_republish_their_object_once(kafka, topic, tmp_path):
    produce(kafka, topic, [ztf_packet("seen")])
    with Broker(kafka, tmp_path, "--topic", topic, **QUICK) as broker:
        broker.wait_for(1)
        reports = [json.dumps({"object_id": name, "spectral_type": "CV"}) for name in ("seen", "unseen")]
        produce(kafka, f"{broker.prefix}.follow-up", [*reports, b"junk"])
        broker.wait_until(lambda now: now["skysieve_follow_up_reports_total/dead_letter/ztf"] == 2)
        broker.kill()
        produce(kafka, f"{broker.prefix}.follow-up", [b"more junk"])
        broker.start()
        broker.wait_until(lambda now: now["skysieve_follow_up_reports_total/dead_letter/ztf"] == 3)
        broker.wait_for(1)
    assert [(each["kind"], each["route"]) for each in broker.read("class.cv")] == [("follow-up", "galactic")]
    assert "unseen" in broker.read("dead-letter")[0]["cause"]


def test_a_night_that_expired_during_a_long_stop_is_a_gap(kafka, tmp_path):
    stem, today = f"n{secrets.token_hex(4)}", datetime.now(UTC).date()
    for days_ago in (30, 0):
        kafka.create_topic(name := f"{stem}_{today - timedelta(days_ago):%Y%m%d}")
        produce(kafka, name, [ztf_packet(f"object{days_ago}"), ztf_packet(f"other{days_ago}")])
        if days_ago:
            admin = AdminClient({"bootstrap.servers": kafka.bootstrap})
            (deleted,) = admin.delete_records([TopicPartition(name, 0, 2)]).values()
            deleted.result()
    with Store(tmp_path / "store.db") as store:
        store.meta(FIRST_RUN, str(today - timedelta(40)))
    with Broker(kafka, tmp_path, "--topic", stem + "_{date}", store=tmp_path / "store.db") as broker:
        assert broker.wait_for(2)["skysieve_records_expired_total/ztf"] == 2
