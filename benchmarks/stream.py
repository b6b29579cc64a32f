"""Kafka to Kafka: `skysieve run` beside a real server, read by a `read_committed` subscriber."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from confluent_kafka import OFFSET_END, Consumer, Producer, TopicPartition

from benchmarks.pipeline import resident_mb
from tests.running import Broker

TOPIC, PARTITIONS = "ztf_benchmark", 4
PACED_PER_S, PACED_S = 350, 20


def measure(kafka, load, folder, flags, backlog):
    """Return the rate through a backlog, the latencies in seconds at a steady rate, and the broker's peak memory."""
    kafka.create_topic(TOPIC, PARTITIONS)
    producer = Producer({"bootstrap.servers": kafka.bootstrap, "queue.buffering.max.kbytes": 2**20})
    for _ in range(backlog // 1000):
        for packet in load.take(1000):
            producer.produce(TOPIC, packet)
        producer.flush()
    with Broker(kafka, folder, "--topic", TOPIC, *flags, prefix="skysieve") as broker:
        # The clock starts once a tenth is out, since start-up is measured elsewhere.
        first, start_s = _published(broker, backlog // 10)
        last, end_s = _published(broker, backlog)
        latencies_s = _paced(kafka, producer, load)
        return (last - first) / (end_s - start_s), latencies_s, resident_mb(broker.process.pid, "VmHWM")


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
