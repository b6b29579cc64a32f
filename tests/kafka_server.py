"""A real Apache Kafka node for tests and benchmarks, started by the script that users run."""

import secrets
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from confluent_kafka.admin import (
    AdminClient,
    NewTopic,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

RUN = Path(__file__).parents[1] / "deploy" / "kafka" / "run"
HOST = "127.0.0.1"
TIMEOUT_S = 120
EXIT_MISSING_TOOL = 127


class MissingToolError(RuntimeError):
    """Java, Maven or OpenSSL is not installed."""


class KafkaServer:
    """A node on free loopback ports. It keeps its ports, its data and its password over `stop` and `start`.

    `bootstrap` is open to all. `secure_bootstrap` speaks TLS and asks for a password: `secure_client_settings`
    has the librdkafka properties, other than the address, that it takes to get in.
    """

    def __init__(self, folder):
        self.folder = Path(folder).resolve()
        self.log = self.folder / "server.log"
        self.process = None
        self._port, self._secure_port, self._controller_port = free_ports(3)
        self.bootstrap = f"{HOST}:{self._port}"
        self.secure_bootstrap = f"{HOST}:{self._secure_port}"
        self.secure_client_settings = {
            "security.protocol": "SASL_SSL",
            "ssl.ca.location": str(self.folder / "certificate.pem"),
            "sasl.mechanism": "SCRAM-SHA-512",
            "sasl.username": "skysieve",
            "sasl.password": secrets.token_hex(16),
        }

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        """Return once the node takes requests."""
        self.folder.mkdir(parents=True, exist_ok=True)
        _run([RUN, "--fetch-only"])
        properties = self.folder / "listeners.properties"
        if self.process is None:
            self._make_certificate()
            properties.write_text(self._listeners())
        with self.log.open("ab") as log:
            command = [RUN, "--port", str(self._port), "--data", self.folder, "--properties", properties]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            self._wait_for(self._listens)
            self._add_user()
        except BaseException:
            self.stop()
            raise

    def stop(self):
        if self.process is not None:
            self.process.terminate()
            try:
                self.process.wait(TIMEOUT_S)
            finally:
                self.process.kill()

    def create_topic(self, name, partitions=1):
        """Return once every partition can be read and written."""
        admin = self._admin()
        admin.create_topics([NewTopic(name, partitions)])[name].result(TIMEOUT_S)
        self._wait_for(lambda: len(admin.list_topics(name, TIMEOUT_S).topics[name].partitions) == partitions)

    def _admin(self):
        return AdminClient({"bootstrap.servers": self.bootstrap})

    def _listeners(self):
        controller = f"{HOST}:{self._controller_port}"
        return f"""
            listeners=PLAINTEXT://{self.bootstrap},SASL_SSL://{self.secure_bootstrap},CONTROLLER://{controller}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
            controller.quorum.voters=1@{controller}
            sasl.enabled.mechanisms=SCRAM-SHA-512
            listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=\\
                org.apache.kafka.common.security.scram.ScramLoginModule required;
            ssl.keystore.type=PEM
            ssl.keystore.location=keystore.pem
        """

    def _make_certificate(self):
        key, certificate = self.folder / "key.pem", self.folder / "certificate.pem"
        request = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=skysieve-test -addext subjectAltName=IP:{HOST}"
        _run([*request.split(), "-keyout", key, "-out", certificate])
        (self.folder / "keystore.pem").write_text(key.read_text() + certificate.read_text())

    def _add_user(self):
        user, password = (self.secure_client_settings[f"sasl.{name}"] for name in ("username", "password"))
        hashing = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        admin = self._admin()
        added = admin.alter_user_scram_credentials([UserScramCredentialUpsertion(user, hashing, password.encode())])
        added[user].result(TIMEOUT_S)
        self._wait_for(lambda: admin.describe_user_scram_credentials().result(TIMEOUT_S).get(user))

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self._port)) == 0

    def _wait_for(self, condition):
        deadline = time.monotonic() + TIMEOUT_S
        while not condition():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"Kafka is not ready. The end of {self.log}:\n{self.log.read_text()[-4000:]}")
            time.sleep(0.02)


def free_ports(count):
    with ExitStack() as held:
        return [held.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


def _run(command):
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except FileNotFoundError as error:
        raise MissingToolError(f"{command[0]} is not on PATH.") from error
    if done.returncode:
        raise (MissingToolError if done.returncode == EXIT_MISSING_TOOL else RuntimeError)(done.stderr.strip())
