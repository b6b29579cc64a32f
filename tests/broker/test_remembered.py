import pandas as pd
import pytest
from fastapi.testclient import TestClient

from skysieve.broker.remembered import remember, settings_for_store
from skysieve.broker.settings import Settings
from skysieve.broker.store import Store
from skysieve.review.app.server import open_app
from skysieve.simulate import ztf_packet
from tests.offline import skysieve
from tests.running import Broker


def test_scoring_into_the_store_of_a_broker_in_shadow_bins_nothing(kafka, tmp_path):
    with Broker(kafka, tmp_path, "--shadow", "--topic", "none", SKYSIEVE_OUTPUT__CREATE_TOPICS="false") as broker:
        broker.wait_until(lambda now: now.get("skysieve_input_connected/ztf"))
    (tmp_path / "bogus.avro").write_bytes(ztf_packet(drb=0.01, rb=0.1))

    def route(*flags):
        skysieve("score", tmp_path / "bogus.avro", "--out", tmp_path / "out.csv", *flags)
        return pd.read_csv(tmp_path / "out.csv")["route"].item()

    assert (route(), route("--store", broker.store)) == ("garbage", "watch")


def test_the_last_brokers_settings_yield_to_a_file_and_hold_no_secret(store_location, tmp_path, monkeypatch):
    flags = {"store": store_location}
    assert settings_for_store(None, flags).models is None
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    secrets = {"password": "hunter2", "registry": "https://me:hunter2@registry.example.org"}
    with Store(store_location) as store:
        remember(store, Settings(stamp_budget_mb=1))
        remember(store, Settings(models="mine", ztf={"decisions": {"queue_rank": 8, "mean_rank": 4}}, rubin=secrets))
        assert "hunter2" not in str(store.database.rows("SELECT value FROM meta"))
    monkeypatch.chdir(tmp_path.parent)
    (file := tmp_path / "settings.toml").write_text("ztf.decisions.queue_rank = 9")
    settings = settings_for_store(file, flags)
    assert (settings.models, settings.stamp_budget_mb) == (tmp_path / "mine", Settings().stamp_budget_mb)
    assert (settings.ztf.decisions.queue_rank, settings.ztf.decisions.mean_rank) == (9, 4)


@pytest.fixture
def restored(tmp_path, monkeypatch):
    """Work in a folder whose store is from a machine that had its own models, catalogues, classifier and schemas."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SKYSIEVE_CATALOGS", raising=False)
    for name, alert_id, drb in (("binned", 1, 0.01), ("new", 2, 0.99)):
        (tmp_path / f"{name}.avro").write_bytes(ztf_packet(drb=drb, rb=drb, candid=alert_id))
    skysieve("score", "binned.avro", "--out", "out.csv", "--store", "there.db")
    files = {"classes": {"custom": ["gone/mine.onnx"]}, "rubin": {"schemas": "gone/schemas"}}
    with Store(tmp_path / "there.db") as store:
        remember(store, Settings(models="gone/models", catalogs="gone/catalogs", **files))
    skysieve("store", "backup", "backup.db", "--store", "there.db")
    skysieve("store", "restore", "backup.db", "--store", "skysieve.db")
    return pd.read_csv("out.csv")["object_id"].item()


def test_commands_that_need_the_brokers_files_name_them_and_the_way_out(restored, tmp_path):
    score = ["score", "new.avro", "--out", "out.csv", "--store", "skysieve.db"]
    follow_up = ["follow-up", restored, "--class", "CV"]
    others = [["dead-letters", "replay"], ["stars", "periods", "--once"], ["train", "--from-verdicts"]]
    for command in (score, follow_up, *others):
        said = skysieve(*command, fails=True)
        assert f"last ran on this store had {tmp_path}/gone/models" in said
        assert "--models" in said
    assert "--catalogs" in skysieve("garbage", "reported", fails=True)

    (tmp_path / "empty").mkdir()
    (tmp_path / "here.toml").write_text("classes.custom = []")
    assert "gone/mine.onnx" in skysieve(*follow_up, "--models", "empty", fails=True)
    assert "is galactic" in skysieve(*follow_up, "--models", "empty", "--config", "here.toml")
    assert not (tmp_path / "gone").exists()


def test_commands_that_score_nothing_work_without_the_brokers_files(restored):
    assert f"{restored} is garbage" in skysieve("explain", restored)
    with open_app(settings_for_store(None, {}, needs=())) as app:
        assert TestClient(app, "http://127.0.0.1").get(f"/api/objects/ztf/{restored}").status_code == 200
    assert "Restored" in skysieve("garbage", "restore", restored)
