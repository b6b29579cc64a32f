import re
from operator import attrgetter

import pytest

from skysieve.base.errors import SkysieveError
from skysieve.broker.settings import SURVEY_NAMES, Settings, setting_names
from tests.parts import ROOT


def load(folder, text, **flags):
    (folder / "skysieve.toml").write_text(text)
    return Settings.load(folder / "skysieve.toml", flags)


def test_flags_win_over_the_environment_which_wins_over_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("SKYSIEVE_OUTPUT__PREFIX", "environment")
    monkeypatch.setenv("SKYSIEVE_OUTPUT__BOOTSTRAP", "environment")
    text = '[output]\nprefix = "file"\nbootstrap = "file"\npartitions = 9'
    output = load(tmp_path, text, **{"output.bootstrap": "flag", "output.format": None}).output
    assert (output.bootstrap, output.prefix, output.partitions, output.format) == ("flag", "environment", 9, "avro")


def test_kafka_properties_pass_through_quoted_or_not_and_secrets_are_not_shown(tmp_path):
    settings = load(
        tmp_path, '[ztf]\npassword = "hunter2"\n[ztf.kafka]\nssl.key.password = "hunter3"\n"client.id" = "me"'
    )
    assert (
        settings.ztf.properties().items()
        >= {"sasl.password": "hunter2", "ssl.key.password": "hunter3", "client.id": "me"}.items()
    )
    assert "hunter" not in repr(settings)


def test_a_password_is_sent_by_tls_and_scram_unless_the_settings_say_otherwise(tmp_path):
    def way_in(text):
        properties = load(tmp_path, f"[ztf]\n{text}").ztf.properties()
        return properties.get("security.protocol"), properties.get("sasl.mechanism")

    assert way_in("") == way_in('password = ""') == (None, None)
    assert way_in('password = "hunter2"') == ("SASL_SSL", "SCRAM-SHA-512")
    assert way_in('password = "hunter2"\nkafka.sasl.mechanism = "PLAIN"') == ("SASL_SSL", "PLAIN")


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('[ztf]\npasword = "hunter2"', "ztf.pasword: there is no such setting. The nearest is ztf.password"),
        ("[ztf.decisions]\nqueue_rank = 70", "ztf.decisions.queue_rank"),
        ('[ztf]\ntopics = ["^ztf_.*"]', "ztf.topics"),
        ("store = ", "not TOML"),
    ],
)
def test_a_bad_setting_is_named_without_its_value(tmp_path, text, named):
    with pytest.raises(SkysieveError, match=re.escape(named)) as raised:
        load(tmp_path, text)
    assert "skysieve.toml" in str(raised.value)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("STOER", "STORE"), ("ZTF_PASSWORD", "ZTF__PASSWORD"), ("OUPUT__PREFIX", "OUTPUT__PREFIX"), ("CONF", "CONFIG")],
)
def test_a_misspelt_variable_is_refused_and_others_are_let_be(monkeypatch, typed, meant):
    for other in ("DATA", "WEBHOOK_URL", "SLACK_URL", "SKYPORTAL_TOKEN", "PORT", "SERVICE_HOST", "ZTF__KAFKA__ACKS"):
        monkeypatch.setenv(f"SKYSIEVE_{other}", "1")
    assert Settings.load().ztf.kafka == {"acks": "1"}
    monkeypatch.setenv(f"SKYSIEVE_{typed}", "hunter2")
    with pytest.raises(
        SkysieveError, match=f"SKYSIEVE_{typed}: there is no such setting. The nearest is SKYSIEVE_{meant}$"
    ):
        Settings.load()


def test_the_manual_names_every_setting():
    page = (ROOT / "docs/configuration.md").read_text()
    shared = {name: re.sub(rf"^({'|'.join(SURVEY_NAMES)})\.", "SURVEY.", name) for name in setting_names()}
    assert [name for name, general in shared.items() if f"`{name}`" not in page and f"`{general}`" not in page] == []


def test_paths_may_start_from_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    names = (
        "store",
        "catalogs",
        "models",
        "shadow_models",
        "shadow_folder",
        "filters",
        "archive.folder",
        "rubin.schemas",
    )
    lines = [f'{name} = "~/x"' for name in (*names, "ztf.kafka.ssl.ca.location")]
    (file := tmp_path / "skysieve.toml").write_text("\n".join([*lines, 'classes.custom = ["~/x"]']))
    settings = Settings.load(file)
    assert {*attrgetter(*names)(settings), *settings.classes.custom} == {tmp_path / "x"}
    assert settings.ztf.properties()["ssl.ca.location"] == str(tmp_path / "x")
    with pytest.raises(SkysieveError, match=r"models: .*no home folder ~no-such-user"):
        Settings.load(None, {"models": "~no-such-user/x"})
