"""Kafka to Kafka: `skysieve run` beside a real server, read by a `read_committed` subscriber."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
from confluent_kafka import OFFSET_END, Consumer, Producer, TopicPartition

from benchmarks.baselines import Fastavro, seconds_each
from benchmarks.pipeline import resident_mb
from benchmarks.postgres import moved_to_postgres
from skysieve.broker.store import Store
from tests.kafka_server import KafkaServer
from tests.running import Broker

TOPIC, PARTITIONS = "ztf_benchmark", 4
BACKLOG, BURST = 60_000, 10_000
PACED_PER_S, PACED_S = 350, 20


def report(rig):
    load, path = rig.loaded()
    with moved_to_postgres(path) as (server, url):
        _measure("SQLite", rig, load, path, {})
        _measure("PostgreSQL", rig, load, url, {"PostgreSQL": server.pid})


def _measure(title, rig, load, store, servers):
    with KafkaServer(rig.folder / title) as kafka:
        kafka.create_topic(TOPIC, PARTITIONS)
        producer = Producer({"bootstrap.servers": kafka.bootstrap, "queue.buffering.max.kbytes": 2**20, "log_level": 0})
        flags, before_bytes = ("--topic", TOPIC, "--catalogs", rig.catalogs), _stored_bytes(store)
        print(f"{title}:")
        with Broker(kafka, rig.folder, *flags, prefix="skysieve", store=store) as broker:
            for server in ("newly started", "warm", "warm"):
                broker.wait_until(lambda now: not now["skysieve_outbox_messages"])
                broker.terminate()
                for _ in range(BACKLOG // 1000):
                    _send(producer, load.take(1000))
                fastavro_s = seconds_each(Fastavro().decode, load.take(3000))
                broker.start()
                pids = {"worker": broker.process.pid, "Kafka": kafka.process.pid} | servers
                _through_backlog(f"Kafka {server}", broker, pids, fastavro_s)
            published = sum(each.stat().st_size for each in kafka.folder.glob("log/skysieve.*/*.log"))
            grown = {name: size - before_bytes[name] for name, size in _stored_bytes(store).items()}
            _print_each("Disk, bytes", np.array([*grown.values(), published]) / (3 * BACKLOG), [*grown, "our topics"])

            before_s = _cpu_s(pids)
            median_ms, worst_ms = 1e3 * np.percentile(_paced(kafka, producer, load), [50, 99])
            print(f"  At {PACED_PER_S} alerts/s: median latency {median_ms:.0f} ms, 99% within {worst_ms:.0f} ms")
            _print_each("Processor at that rate, µs", (_cpu_s(pids) - before_s) * 1e6 / (PACED_PER_S * PACED_S), pids)

            packets, (count, _) = load.take(BURST), _published(broker, BACKLOG + PACED_PER_S * PACED_S)
            start_s = time.perf_counter()
            _send(producer, packets)
            print(
                f"  A burst of {BURST:,}, its sending included: {_published(broker, count + BURST)[1] - start_s:.1f} s"
            )
            for how, stop in {"SIGTERM": broker.terminate, "SIGKILL": broker.kill}.items():
                stop()
                _send(producer, load.take(10))
                start_s = time.perf_counter()
                broker.start()
                print(f"  From a start after {how} to the first message: {_published(broker, 1)[1] - start_s:.1f} s")


def _through_backlog(title, broker, pids, fastavro_s):
    """The clock starts once a tenth is out, since start-up is measured apart."""
    (first, start_s), before_s = _published(broker, BACKLOG // 10), _cpu_s(pids)
    (last, end_s), after_s = _published(broker, BACKLOG), _cpu_s(pids)
    rate, peak_mb = (last - first) / (end_s - start_s), resident_mb(broker.process.pid, "VmHWM")
    print(f"  {title}: {rate:,.0f} alerts/s, {rate * fastavro_s:.1f}x fastavro; {peak_mb:,.0f} MB at most")
    _print_each("  Processor, µs", (after_s - before_s) * 1e6 / (last - first), pids)


def _send(producer, packets):
    for packet in packets:
        producer.produce(TOPIC, packet)
    producer.flush()


def _cpu_s(pids):
    trees = ([(process := psutil.Process(pid)), *process.children()] for pid in pids.values())
    return np.array([sum(sum(each.cpu_times()[:4]) for each in tree) for tree in trees])


def _stored_bytes(location):
    with Store.existing(location) as store:
        if not store.database.shared:
            return {"the store": store.database.size_bytes()}
        tables = "objects", "decisions", "stamps"
        sizes = {each: store.database.rows("SELECT pg_total_relation_size(?)", each)[0][0] for each in tables}
        return sizes | {"its log": store.database.rows("SELECT (pg_current_wal_lsn() - '0/0')::int8")[0][0]}


def _print_each(what, values, names):
    print(f"  {what} an alert: " + ", ".join(f"{name} {value:,.0f}" for name, value in zip(names, values, strict=True)))


def _published(broker, at_least):
    while (count := broker.metrics().get("skysieve_latency_seconds_count", 0)) < at_least:
        time.sleep(0.05)
    return count, time.perf_counter()


def _paced(kafka, producer, load):
    properties = {"bootstrap.servers": kafka.bootstrap, "group.id": "benchmark", "isolation.level": "read_committed"}
    subscriber = Consumer(properties | {"fetch.wait.max.ms": 100})
    partitions = subscriber.list_topics("skysieve.scored").topics["skysieve.scored"].partitions
    subscriber.assign([TopicPartition("skysieve.scored", number, OFFSET_END) for number in partitions])
    subscriber.poll(2)
    packets, sent_s = load.take(PACED_PER_S * PACED_S), {}

    def feed():
        start_s = time.perf_counter()
        for number, packet in enumerate(packets):
            time.sleep(max(start_s + number / PACED_PER_S - time.perf_counter(), 0))
            at = packet.index(b"\x18ZTF2") + 1
            sent_s.setdefault(packet[at : at + 12], []).append(time.perf_counter())
            producer.produce(TOPIC, packet)
        producer.flush()

    latencies_s = []
    with ThreadPoolExecutor(1) as threads:
        feeding = threads.submit(feed)
        while len(latencies_s) < len(packets):
            if (message := subscriber.poll(30)) is None:
                raise RuntimeError(f"Only {len(latencies_s)} of {len(packets)} alerts came out.")
            if sent_s.get(message.key()):
                latencies_s.append(time.perf_counter() - sent_s[message.key()].pop(0))
        feeding.result()
    subscriber.close()
    return np.array(latencies_s)
