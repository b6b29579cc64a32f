"""The parts under test: two Kafka clusters, PostgreSQL, some workers, and a survey that sends alerts."""

import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import psutil
import psycopg
from confluent_kafka import Producer

from tests.kafka_server import KafkaServer
from tests.parts import ROOT
from tests.postgres_server import PostgresServer
from tests.running import Broker

TOPIC, PARTITIONS, PREFIX = "alerts", 6, "skysieve"
BATCH_SIZE, MAX_BACKLOG = 200, 600
RECOVERY_S = 240
_SENDING_S = 3.0


class Worker(Broker):
    def start(self):
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            command = [sys.executable, "-m", "tests.faults.worker", "run", *self._flags]
            self.process = subprocess.Popen(command, env=self._environment, cwd=ROOT, stdin=subprocess.PIPE, stderr=log)

    def said(self):
        """Return its log since it last started."""
        return self.log.read_bytes()[self._log_start :].decode()

    def set_trap(self, point, signal_name):
        self.process.stdin.write(f"{point} {signal_name}\n".encode())
        self.process.stdin.flush()

    def metrics(self):
        """A worker that cannot open its store ends at once, and its supervisor starts it again. No other may end."""
        if self.process.poll() == 1 and self.said().startswith("Error: Cannot use the store"):
            self.start()
        return super().metrics()

    @property
    def running(self):
        return self.process.poll() is None and psutil.Process(self.process.pid).status() != psutil.STATUS_STOPPED


class Site:
    def __init__(self, folder, alerts, postgres):
        self.folder, self.alerts, self.postgres, self.url = folder, alerts, postgres, postgres.create_database()
        self.input, self.output = KafkaServer(folder / "input"), KafkaServer(folder / "output")
        self.workers = []
        self.sent, self.poisoned, self.expired = 0, set(), set()
        self.most_backlog = self.most_worker_mb = 0
        self._sender = self._producer = None

    def open_topic(self):
        self.input.create_topic(TOPIC, PARTITIONS)
        durable = {"enable.idempotence": True, "message.timeout.ms": 0, "reconnect.backoff.max.ms": 1000}
        self._producer = Producer(
            {"bootstrap.servers": self.input.bootstrap, "compression.type": "zstd", "log_level": 0, **durable}
        )

    def add_worker(self):
        settings = {"BATCH_SIZE": BATCH_SIZE, "OUTPUT__MAX_BACKLOG": MAX_BACKLOG, "ZTF__REFRESH_S": 1}
        environment = {f"SKYSIEVE_{name}": str(value) for name, value in settings.items()}
        flags = "--topic", TOPIC, "--input", self.input.bootstrap, "--catalogs", self.folder
        self.workers.append(Worker(self.output, self.folder, *flags, prefix=PREFIX, store=self.url, **environment))
        self.workers[-1].start()

    def send(self, count, over_s=_SENDING_S):
        """Send in the background, spread over the partitions whatever the object, as surveys do."""
        numbers, earlier = range(self.sent, self.sent + count), self._sender
        self.sent += count

        def sending():
            if earlier:
                earlier.join()
            start_s = time.monotonic()
            for done, number in enumerate(numbers):
                if done % 25 == 0:
                    time.sleep(max(start_s + over_s * done / count - time.monotonic(), 0))
                packet = self.alerts.packet(number, number in self.poisoned)
                self._producer.produce(TOPIC, packet, partition=number // 5 % PARTITIONS)
            self._producer.flush()

        self._sender = threading.Thread(target=sending, daemon=True)
        self._sender.start()

    def wait_until_sent(self):
        self.wait_until(lambda: not self._sender.is_alive(), "the survey to send")

    def counters(self):
        with suppress(psycopg.Error), psycopg.connect(self.url, connect_timeout=2) as connection:
            counters = dict(connection.execute("SELECT name, value FROM counters"))
            self.most_backlog = max(self.most_backlog, counters.get("backlog", 0))
            return counters
        return {}

    def is_level(self, published=True):
        now = self.counters()
        scored = now.get("outcome/ztf/scored", -1) >= self.sent - len(self.poisoned) - len(self.expired)
        return (
            scored
            and now.get("outcome/ztf/dead_letter", 0) >= len(self.poisoned)
            and not (published and now["backlog"])
        )

    def wait_until_level(self):
        """No fault may end a worker, or hold up the stream for good."""

        def recovered():
            for each in self.workers:
                resident_mb = each.metrics().get("process_resident_memory_bytes", 0) / 1e6
                self.most_worker_mb = max(self.most_worker_mb, resident_mb)
            return self.is_level()

        self.wait_until(recovered, "the workers to catch up")

    def wait_until(self, condition, what):
        if not within(RECOVERY_S, condition):
            for each in self.workers:
                each.process.send_signal(signal.SIGUSR1)  # which writes its threads' stacks to its log
            time.sleep(1)
            raise AssertionError(f"Waited in vain for {what}: {self.sent} sent, {self.counters()}. See {self.folder}.")


def within(seconds, condition):
    deadline_s = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline_s:
        time.sleep(0.25)
    return met


@contextmanager
def running_site(folder, alerts):
    with ExitStack() as stack, ThreadPoolExecutor(2) as threads:
        site = Site(folder, alerts, stack.enter_context(PostgresServer()))
        list(threads.map(stack.enter_context, [site.input, site.output]))
        stack.callback(lambda: [each.kill() for each in site.workers])
        site.open_topic()
        for _ in range(3):
            site.add_worker()
        yield site
