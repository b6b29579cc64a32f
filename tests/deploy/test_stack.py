"""The whole stack, reading one secured Kafka cluster and publishing to another with other credentials."""

import json
import re
import secrets
import shutil
import subprocess
from datetime import UTC, datetime

import pytest
import requests
import yaml
from confluent_kafka import Consumer, KafkaError, Producer

from skysieve.simulate import ztf_packet
from tests.deploy.stack import Stack
from tests.kafka_server import HOST, free_ports
from tests.offline import skysieve
from tests.parts import ROOT, missing
from tests.running import produce

ALERTS = 30


@pytest.fixture(scope="module")
def stack(kafka, postgres, tmp_path_factory):
    """Two workers that have scored some alerts. The first was binned."""
    if not shutil.which("prometheus"):
        missing("prometheus")
    with Stack(tmp_path_factory.mktemp("stack"), postgres.create_database()) as stack:
        stack.start("kafka")
        stack.workers = [f"{HOST}:{port}" for port in free_ports(2)]
        _start_prometheus(stack)
        pattern = f"stack{secrets.token_hex(4)}_{{date}}"
        kafka.create_topic(topic := pattern.format(date=f"{datetime.now(UTC):%Y%m%d}"), 2)
        _name_the_survey(stack, kafka, pattern)

        stack.wait_for(lambda: stack.healthy("kafka"))
        assert stack.start("accounts").wait() == 0, stack.log("accounts")
        for number, address in enumerate(stack.workers):
            stack.start("broker", name=f"broker{number}", SKYSIEVE_METRICS__PORT=address.split(":")[1])
        stack.wait_for(lambda: all(stack.healthy("broker", address.split(":")[1]) for address in stack.workers))
        stack.start("archive")
        stack.wait_for(lambda: query(stack, "count(skysieve_build_info) == 2"))
        packets = [ztf_packet(f"ZTF26aaaaa{n:02}", ra=10.0 + n, rb=0.9, drb=0.99 if n else 0.01) for n in range(ALERTS)]
        produce(kafka, topic, packets[:-1])
        stack.wait_for(lambda: query(stack, f"sum(skysieve_alerts_routed_total) == {ALERTS - 1}"))
        produce(kafka, topic, packets[-1:])  # so that every rate has risen
        stack.wait_for(lambda: query(stack, f"sum(skysieve_latency_seconds_count) == {ALERTS}"))
        stack.wait_for(lambda: query(stack, "max(skysieve_publishing * skysieve_output_connected) == 1"))
        yield stack


def _start_prometheus(stack):
    """It looks more often than the shipped one, and is given the workers instead of a name to resolve."""
    config = yaml.safe_load((path := stack.deploy / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "250ms", "evaluation_interval": "1s"}
    del config["scrape_configs"][0]["dns_sd_configs"]
    config["scrape_configs"][0]["static_configs"] = [{"targets": stack.workers}]
    path.write_text(yaml.safe_dump(config))
    stack.prometheus = f"{HOST}:{stack.ports[9090]}"
    stack.start("prometheus", f"--web.listen-address={stack.prometheus}")


def _name_the_survey(stack, kafka, pattern):
    login = dict(kafka.secure_client_settings)
    stack.variables["SKYSIEVE_ZTF__PASSWORD"], catalogs = login.pop("sasl.password"), stack.folder / "catalogs"
    catalogs.mkdir()
    (stack.deploy / "settings/skysieve.toml").write_text(
        f'catalogs = "{catalogs}"\n[ztf]\nbootstrap = "{kafka.secure_bootstrap}"\ntopics = ["{pattern}"]\n[ztf.kafka]\n'
        + "".join(f'{name} = "{value}"\n' for name, value in login.items())
    )


def query(stack, expression):
    answer = requests.post(f"http://{stack.prometheus}/api/v1/query", {"query": expression}, timeout=60).json()
    assert answer["status"] == "success", (expression, answer)
    return [float(each["value"][1]) for each in answer["data"]["result"]]


def run_in(stack, service, *arguments, fails=False, **changes):
    """As `docker compose run SERVICE` would."""
    own = {"SKYSIEVE_LOG_FORMAT": "text", "SKYSIEVE_METRICS__PORT": "0"}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (stack.environment(service) | own | changes).items():
            patch.setenv(name, value)
        return skysieve(*arguments, fails=fails)


def account(stack, name, *options):
    """Return what a new account needs to reach the public port."""
    return {
        "bootstrap.servers": f"{HOST}:{stack.ports[9092]}",
        **json.loads(stack.environment("broker")["SKYSIEVE_OUTPUT__KAFKA"]),
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "SCRAM-SHA-512",
        "sasl.username": name,
        "sasl.password": run_in(stack, "accounts", "access", "grant", name, *options).split()[-1],
    }


def fault_on_writing(producer, topic):
    faults = []
    producer.produce(topic, b"{}", on_delivery=lambda fault, _: faults.append(fault and fault.code()))
    producer.flush(60)
    return faults[0]


def test_every_query_of_the_dashboard_has_an_answer_and_two_workers_double_nothing(stack):
    panels = json.loads((stack.deploy / "grafana/dashboards/skysieve.json").read_text())["panels"]
    (source,) = yaml.safe_load((stack.deploy / "grafana/provisioning/datasources/prometheus.yml").read_text())[
        "datasources"
    ]
    answers = {}
    for panel in panels:
        assert panel["datasource"] == {"type": source["type"], "uid": source["uid"]}
        for target in panel["targets"]:
            answers[panel["title"]] = found = query(stack, target["expr"].replace("$__rate_interval", "10m"))
            assert any(value == value for value in found), target["expr"]
    assert [answers[title] for title in ("Workers", "Publishing", "Store and inputs")] == [[2], [1], [1]]
    assert query(stack, "max(skysieve_records_received_total)") == [ALERTS]


def test_the_rules_read_only_metrics_that_a_worker_has_and_these_are_well_named(stack):
    text = requests.get(f"http://{stack.workers[0]}/metrics", timeout=60).text
    served = set(re.findall(r"^# TYPE (skysieve_\w+)", text, re.MULTILINE))
    assert set(re.findall(r"(?<!:)skysieve_\w+", (stack.deploy / "prometheus/alarms.yml").read_text())) <= served
    manual = (ROOT / "docs/operations.md").read_text()
    assert [name for name in served if f"`{name.removeprefix('skysieve_')}" not in manual] == []
    lint = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True, text=True, check=False)
    assert lint.returncode == 0, lint.stderr


def test_a_transient_reported_after_it_was_binned_raises_the_only_alarm_and_status_shows_it(stack):
    (tns := stack.folder / "tns.csv").write_text("name,ra_deg,declination,time_received\nSN 2025x,10,30,2025-12-01\n")
    run_in(stack, "broker", "catalogs", "add", tns, "--role", "transients", "--catalogs", stack.folder / "catalogs")
    stack.wait_for(lambda: query(stack, 'ALERTS{alertstate="firing", alertname="SkysieveKnownTransientInGarbage"}'))
    shown = skysieve("status", *stack.workers, "--prometheus", stack.prometheus, "--over", "0.1", fails=True)
    assert re.search(rf"Received +{ALERTS}\b", shown)
    assert re.findall(r"TROUBLE  (.*?):", shown) == ["ztf", "SkysieveKnownTransientInGarbage"]
    assert re.search("ZTF26aaaaa00 .*SN 2025x", run_in(stack, "broker", "garbage", "reported"))


def test_a_subscriber_can_read_in_its_own_groups_and_do_nothing_else(stack):
    login = account(stack, "team")
    for group, fault in {"team.night": None, "other": KafkaError.GROUP_AUTHORIZATION_FAILED}.items():
        with Consumer(login | {"group.id": group, "auto.offset.reset": "earliest"}) as consumer:
            consumer.subscribe(["skysieve.scored"])
            error = consumer.poll(60).error()
            assert (error and error.code()) == fault
    for topic in ("skysieve.scored", "skysieve.follow-up"):
        assert fault_on_writing(Producer(login), topic) == KafkaError.TOPIC_AUTHORIZATION_FAILED
    assert "administrator" in run_in(stack, "archive", "access", "grant", "archive", "--role", "broker", fails=True)
    assert len(run_in(stack, "archive", "listen", "scored", "--json", "--count", ALERTS).splitlines()) == ALERTS


def test_an_observer_may_send_follow_up_until_its_role_is_changed_or_its_account_revoked(stack):
    connected = Producer(account(stack, "dome", "--role", "observer"))
    assert fault_on_writing(connected, "skysieve.follow-up") is None
    login = account(stack, "dome")
    stack.wait_for(lambda: fault_on_writing(connected, "skysieve.follow-up") == KafkaError.TOPIC_AUTHORIZATION_FAILED)
    assert re.search("broker +broker.*dome +subscriber", run_in(stack, "accounts", "access", "list"), re.DOTALL)
    run_in(stack, "accounts", "access", "revoke", "dome")
    theirs = {"SKYSIEVE_OUTPUT__USERNAME": "dome", "SKYSIEVE_OUTPUT__PASSWORD": login["sasl.password"]}
    stack.wait_for(lambda: "OUTPUT__PASSWORD" in run_in(stack, "archive", "access", "list", fails=True, **theirs))


def test_doctor_passes_the_stack_and_says_how_to_mend_each_login(stack):
    assert "FAULT" not in run_in(stack, "broker", "doctor")
    wrong = {name: value for name, value in stack.environment("archive").items() if "OUTPUT" in name}
    said = run_in(
        stack, "broker", "doctor", fails=True, SKYSIEVE_ZTF__PASSWORD="hunter2", PGPASSWORD="hunter2", **wrong
    )
    faults = dict(re.findall(r"^FAULT (\w+) +(.*)", said, re.MULTILINE))
    assert "password" in faults["store"]
    assert "Check ztf.username, the password in SKYSIEVE_ZTF__PASSWORD" in faults["ztf"]
    assert "--role broker" in faults["output"]
    assert "hunter2" not in said
    untrusting = '{"security.protocol": "SASL_SSL", "sasl.mechanism": "SCRAM-SHA-512"}'
    assert "ssl.ca.location" in run_in(
        stack, "accounts", "access", "list", fails=True, **wrong | {"SKYSIEVE_OUTPUT__KAFKA": untrusting}
    )


def test_the_services_stop_cleanly_with_logs_in_json_and_no_secret_in_them(stack):
    stack.wait_for(lambda: "Reading" in stack.log("archive"))
    for name in ("broker0", "broker1", "archive"):
        stack.processes[name].terminate()
        assert stack.processes[name].wait(60) == 0
        assert all(json.loads(line).keys() >= {"time", "level", "message"} for line in stack.log(name).splitlines())
        assert not any(value in stack.log(name) for key, value in stack.variables.items() if "PASSWORD" in key)
    assert list(stack.folder.glob("archive/night=*/*.parquet"))
