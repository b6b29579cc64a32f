import pandas as pd

from skysieve.broker.remembered import remember, settings_for_store
from skysieve.broker.settings import Settings
from skysieve.broker.store import Store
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
