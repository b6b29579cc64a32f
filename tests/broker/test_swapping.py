import os
import re
import signal
import time
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from skysieve.broker.settings import Settings
from skysieve.broker.streaming.swapping import Swapped
from skysieve.classifiers.model_file import load_model
from skysieve.simulate import ztf_packet
from tests.offline import skysieve
from tests.running import TIMEOUT_S, Broker, produce


def save_scorer(folder, galactic_shift):
    """The shipped scorer, with the log-odds of `galactic` shifted."""
    model = load_model("ztf")
    intercept = np.array(model.predictors["galactic"].intercept + galactic_shift)
    galactic = replace(model.predictors["galactic"], intercept=intercept)
    (model := replace(model, predictors={**model.predictors, "galactic": galactic})).save(folder)
    return model.version


def add_variable(folder, name):
    (folder / f"{name}.csv").write_text(f"name,ra_deg,dec_deg,type\n{name},150,30,RRAB\n")
    skysieve("catalogs", "add", folder / f"{name}.csv", "--role", "variables", "--catalogs", folder / "catalogs")


@pytest.fixture
def folders(tmp_path):
    (tmp_path / "catalogs").mkdir()
    save_scorer(tmp_path / "models", 0)
    return {name: tmp_path / name for name in ("models", "catalogs")}


def test_an_empty_folder_of_models_can_be_filled_later(tmp_path):
    (tmp_path / ".gitkeep").touch()
    swapped = Swapped(Settings(models=tmp_path))
    assert swapped.current.scorer.model.version == load_model("ztf").version
    version = save_scorer(tmp_path, 1)
    for _ in range(2):
        swapped.models.check()
    assert swapped.current.scorer.model.version == version


def test_a_bad_file_of_one_kind_holds_back_only_its_kind(folders, tmp_path, caplog):
    swapped = Swapped(Settings(**folders))

    def now():
        for watched in (swapped.models, swapped.catalogs) * 2:
            watched.check()
        return swapped.current.scorer.model.version, swapped.current.catalogs.version[:8], swapped.stale

    first = swapped.current.scorer.model.version
    assert swapped.current is swapped.current
    model = load_model("ztf")
    replace(model, predictors={"real": model.predictors["real"]}).save(folders["models"])  # it loads, but cannot score
    add_variable(tmp_path, "RR")
    assert now() == (first, "catalogs", {"catalogs": 0, "models": 1})
    second = save_scorer(folders["models"], 1)
    (whole,) = folders["catalogs"].glob("*.parquet")
    whole.with_name("half.parquet").write_bytes(whole.read_bytes()[:200])
    assert now() == (second, "catalogs", {"catalogs": 1, "models": 0})
    assert "half.parquet is damaged" in caplog.text


def wait_for(condition):
    deadline_s = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.1)


def test_a_candidate_runs_in_shadow_and_then_goes_live_with_no_restart(kafka, folders, tmp_path):
    candidate, results = tmp_path / "candidate", tmp_path / "shadow"
    version = save_scorer(candidate, 20)
    kafka.create_topic("swapped")
    produce(kafka, "swapped", [ztf_packet(f"o{number}") for number in range(5)])
    flags = "--topic", "swapped", "--shadow-models", candidate, *(f"--{name}={each}" for name, each in folders.items())
    with Broker(kafka, tmp_path, *flags, SKYSIEVE_SHADOW_FOLDER=str(results)) as broker:
        broker.wait_for(5)
        os.kill(int(re.findall(r"The shadow is process (\d+)", broker.log.read_text())[0]), signal.SIGKILL)
        (folders["models"] / "ztf.npz").write_bytes((candidate / "ztf.npz").read_bytes()[:100])
        broker.wait_until(lambda now: now["skysieve_stale_inputs/models"])
        save_scorer(folders["models"], 20)
        broker.wait_until(lambda now: f"Now scoring with {version}" in broker.log.read_text())
        produce(kafka, "swapped", [ztf_packet("later")])
        assert not broker.wait_for(6)["skysieve_stale_inputs/models"]
        live = {each["object_id"]: (each["route"], each["model_version"] == version) for each in broker.read("scored")}
        assert (len(live), live["o0"], live["later"]) == (6, ("extragalactic", False), ("galactic", True))
        wait_for(lambda: any(results.glob("*/*/*.parquet")) and len(pd.read_parquet(next(results.iterdir()))) == 6)
        assert broker.terminate() == 0
    printed = skysieve("shadow", results, "--out", tmp_path / "changes.csv")
    assert "Of 6 alerts, 5 would change route" in printed
    assert set(pd.read_csv(tmp_path / "changes.csv")["route"]) == {"galactic"}


def test_a_broken_candidate_does_not_stop_the_broker(kafka, tmp_path):
    save_scorer(tmp_path / "candidate", 0)
    (tmp_path / "candidate" / "ztf.npz").write_bytes(b"junk")
    kafka.create_topic("unharmed")
    with Broker(kafka, tmp_path, "--topic", "unharmed", "--shadow-models", tmp_path / "candidate") as broker:
        broker.wait_until(lambda _: "The shadow has stopped" in broker.log.read_text())
        produce(kafka, "unharmed", [ztf_packet()])
        broker.wait_for(1)
        assert "Traceback" not in broker.log.read_text()
    assert "no results yet" in skysieve("shadow", tmp_path / "shadow", fails=True)
