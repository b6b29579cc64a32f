import re
import secrets
import socket
import sqlite3

import pytest
from confluent_kafka import Producer

from skysieve.broker.operations.doctor import Level
from skysieve.broker.operations.doctor.kafka import survey
from skysieve.broker.settings import Settings
from skysieve.broker.store import Store
from tests.offline import skysieve


@pytest.fixture
def doctor(kafka, tmp_path):
    """Return the faults that it finds, by part, when settings that would work are changed by these."""
    kafka.create_topic(f"{(name := f'ztf{secrets.token_hex(4)}')}_20260101")
    working = {
        "store": f'"{tmp_path}/store.db"',
        "metrics.port": 0,
        "ztf.bootstrap": f'"{kafka.bootstrap}"',
        "ztf.topics": f'["{name}_{{date}}"]',
        "output.bootstrap": f'"{kafka.bootstrap}"',
        "output.prefix": f'"{name}"',
    }

    def examine(changes, fails=True):
        lines = (f"{key} = {value}\n" for key, value in (working | changes).items())
        (tmp_path / "skysieve.toml").write_text("".join(lines).replace("NAME", name).replace("HERE", str(tmp_path)))
        said = skysieve("doctor", "--config", tmp_path / "skysieve.toml", fails=fails)
        return dict(re.findall(r"^FAULT (\w+) +(.*)", said, re.MULTILINE))

    examine.name = name
    return examine


def test_a_fresh_install_passes_and_nothing_is_created(doctor, kafka, tmp_path):
    assert doctor({}, fails=False) == {}
    assert [each.name for each in tmp_path.iterdir()] == ["skysieve.toml"]
    assert f"{doctor.name}.scored" not in kafka._admin().list_topics(timeout=60).topics


def test_every_part_is_checked_whatever_is_wrong_with_the_others(doctor, tmp_path):
    (tmp_path / "models/unrelated").mkdir(parents=True)
    (tmp_path / "filters.toml").write_text('[filters.bright]\nwhere = "magg < 17"')
    faults = doctor(
        {
            "store": '"HERE/absent/store.db"',
            "catalogs": '"HERE/absent"',
            "models": '"HERE/models"',
            "filters": '"HERE/filters.toml"',
            "ztf.topics": '["NAME-{date}"]',
            "output.create_topics": "false",
        }
    )
    mends = {
        "store": "Create",
        "catalogues": "catalogs add",
        "models": "skysieve train",
        "filters": "magg",
        "ztf": f"The nearest is {doctor.name}_{{date}}",
        "output": "output.create_topics",
    }
    assert {part: mend for part, mend in mends.items() if mend in faults[part]} == mends


def test_a_dead_cluster_too_many_replicas_and_a_newer_store_are_named(doctor, tmp_path):
    Store(tmp_path / "store.db").close()
    with sqlite3.connect(tmp_path / "store.db") as connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f"127.0.0.1:{closed.getsockname()[1]}"
        rubin = {"rubin.bootstrap": f'"{dead}"', "rubin.registry": f'"http://{dead}"'}
        faults = doctor({"ztf.bootstrap": f'"{dead}"', "output.replicas": 3} | rubin)
    assert "rubin.registry" in faults["rubin"]
    assert "newer skysieve" in faults["store"]
    assert "Connection refused. Check ztf.bootstrap" in faults["ztf"]
    assert "Check output.replicas" in faults["output"]


def test_a_local_kafka_with_no_survey_is_a_fault_only_if_a_topic_was_named():
    empty = Producer({"test.mock.num.brokers": 1})
    (node,) = empty.list_topics(timeout=60).brokers.values()

    def finding(**named):
        return list(survey("ztf", Settings(ztf={"bootstrap": f"{node.host}:{node.port}", **named})))[-1]

    assert finding()[0] is Level.NOTE
    assert "set ztf.bootstrap" in finding()[1]
    assert finding(topics=["mine"])[0] is Level.FAULT


def test_notices_are_checked_only_if_a_region_uses_them(doctor, kafka, tmp_path):
    cluster = {"notices.bootstrap": f'"{kafka.bootstrap}"', "notices.topics": '["absent"]'}
    assert doctor(cluster, fails=False) == {}
    (tmp_path / "filters.toml").write_text("[regions.gw]\nnotices = true")
    assert "no topic absent" in doctor(cluster | {"filters": '"HERE/filters.toml"'})["notices"]


def test_a_missing_password_is_named_by_its_variable(doctor, kafka):
    faults = doctor({"ztf.bootstrap": f'"{kafka.secure_bootstrap}"', "ztf.username": '"me"'})
    assert "has no password: set SKYSIEVE_ZTF__PASSWORD" in faults["ztf"]


@pytest.mark.parametrize(("password", "cause"), [("", "If it asks for a login"), ("hunter2", "login was refused")])
def test_listen_says_when_the_login_may_be_the_cause(kafka, tmp_path, monkeypatch, password, cause):
    monkeypatch.setattr("skysieve.client.positions.TIMEOUT_S", 3 if password else 0.5)
    login = f'username = "skysieve"\npassword = "{password}"\n' if password else ""
    certificate = kafka.secure_client_settings["ssl.ca.location"]
    (config := tmp_path / "skysieve.toml").write_text(f'[output]\n{login}kafka.ssl.ca.location = "{certificate}"')
    said = skysieve("listen", "scored", "--bootstrap", kafka.secure_bootstrap, "--config", config, fails=True)
    assert (cause in said, "SKYSIEVE_OUTPUT__PASSWORD" in said, "hunter2" in said) == (True, True, False)
