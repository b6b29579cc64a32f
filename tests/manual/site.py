"""The servers that stand in for every address in the manual, with a broker's first night already on them."""

from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion

from tests.client.services import SECRET, SkyPortal, Slack, Webhook
from tests.kafka_server import HOST, TIMEOUT_S, KafkaServer, free_ports
from tests.manual import files
from tests.offline import skysieve
from tests.running import Broker, produce
from tests.surveys import AtlasServer, Registry, atlas_record, rubin_schema, serving

PASSWORD = "hunter2"
CLUSTERS = ("ztf", "rubin", "atlas", "notices", "output")


class ManualKafka(KafkaServer):
    """It also keeps accounts, and has a listener that asks for a password with no TLS, as Rubin's does."""

    def __init__(self, folder):
        super().__init__(folder)
        self.rubin_bootstrap = f"{HOST}:{free_ports(1)[0]}"

    def _listeners(self):
        inherited = super()._listeners().replace("listeners=", f"listeners=SASL_PLAINTEXT://{self.rubin_bootstrap},")
        return f"""{inherited.replace(".map=", ".map=SASL_PLAINTEXT:SASL_PLAINTEXT,")}
            listener.name.sasl_plaintext.scram-sha-512.sasl.jaas.config=\\
                org.apache.kafka.common.security.scram.ScramLoginModule required;
            authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
            super.users=User:ANONYMOUS;User:me;User:my-team
        """

    def _add_user(self):
        admin, hashing = self._admin(), ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        users = [UserScramCredentialUpsertion(name, hashing, PASSWORD.encode()) for name in ("me", "my-team")]
        for added in admin.alter_user_scram_credentials(users).values():
            added.result(TIMEOUT_S)


class Site(NamedTuple):
    kafka: ManualKafka
    folder: Path
    """What a reader has to hand: the files that examples name, a store and an archive."""
    addresses: dict
    """Ours, for each that the manual gives."""
    defaults: dict
    """Variables that override each address that skysieve, or libpq, would use when given none."""
    secrets: dict
    """What a reader would type for `...`."""
    services: dict


@contextmanager
def open_site(kafka, postgres, folder):
    with (
        serving(Registry({1101: rubin_schema(1101)})) as registry,
        serving(AtlasServer(atlas_record())) as atlas,
        closing(Slack()) as slack,
        closing(Webhook()) as webhook,
        closing(SkyPortal()) as skyportal,
    ):
        metrics_port, second_metrics_port, review_port = free_ports(3)
        addresses = {
            "127.0.0.1:9092": kafka.bootstrap,
            "ztf.example.org:9092": kafka.bootstrap,
            "alerts.example.org:9093": kafka.secure_bootstrap,
            "broker.example.org:9092": kafka.secure_bootstrap,
            "rubin-alert-stream-bootstrap.slac.stanford.edu:9094": kafka.rubin_bootstrap,
            "https://rubin-alert-schemas.slac.stanford.edu/schema-registry": f"{registry}/schema-registry",
            "https://atlas.example.org/atlas4/api/": f"{atlas}/api/",
            "https://skyportal.example.org": skyportal.url,
            "postgresql://skysieve@db/skysieve": f"postgresql://skysieve@{HOST}:{postgres.port}/skysieve",
            "db": HOST,
            "0.0.0.0": HOST,
            "127.0.0.1:8465": f"{HOST}:{review_port}",
            "9464": metrics_port,
            "9465": second_metrics_port,
            "/backups": ".",
            "/var": ".",
        }
        defaults = {f"SKYSIEVE_{name.upper()}__BOOTSTRAP": kafka.bootstrap for name in CLUSTERS} | {
            "SKYSIEVE_METRICS__PORT": str(metrics_port),
            "SKYSIEVE_REVIEW__PORT": str(review_port),
            "PGHOST": HOST,
            "PGPORT": str(postgres.port),
        }
        secrets = {
            "SKYSIEVE_SLACK_URL": slack.url,
            "SKYSIEVE_WEBHOOK_URL": webhook.url,
            "SKYSIEVE_WEBHOOK_TOKEN": SECRET,
            "SKYSIEVE_SKYPORTAL_TOKEN": SECRET,
            "PGPASSWORD": postgres._password,
        }
        files.write_all(folder)
        (folder / "kafka.crt").write_bytes((kafka.folder / "certificate.pem").read_bytes())
        _run_first_night(kafka, folder)
        yield Site(kafka, folder, addresses, defaults, secrets, dict(slack=slack, webhook=webhook, skyportal=skyportal))


def _run_first_night(kafka, folder):
    """Leave a store, an archive and full topics, and the second night's alerts waiting for an example's broker."""
    kafka.create_topic("igwn.gwalert")
    kafka.create_topic(topic := f"ztf_{datetime.now(UTC):%Y%m%d}_programid1")
    produce(kafka, topic, packets := [b"a dead letter", *files.first_night()])
    few_partitions = {"SKYSIEVE_OUTPUT__PARTITIONS": "1"}
    with Broker(kafka, folder, "--format", "json", prefix="skysieve", **few_partitions) as broker:
        broker.wait_for(len(packets))
        assert broker.terminate() == 0
    skysieve("archive", "--once", "--archive", folder / "archive", "--bootstrap", kafka.bootstrap)
    produce(kafka, topic, files.second_night())
