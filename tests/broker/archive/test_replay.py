import random
from functools import partialmethod

import numpy as np
import pandas as pd
import pytest

from skysieve.broker.archive.rows import rows_of
from skysieve.broker.archive.writing import ArchiveWriter
from skysieve.broker.people import marking, verdicts
from skysieve.broker.people.marked_hosts import Box
from skysieve.broker.settings import Thresholds
from skysieve.schemas.messages import to_json
from skysieve.schemas.vocabulary import Verdict
from skysieve.simulate import detection, ztf_packet
from tests.offline import Bench, skysieve

FIRST_MJD = 61000.3  # in the night of 2025-11-21


def archived(folder, messages, source="topic-0"):
    with ArchiveWriter(folder / "archive") as writer:
        rows, read, _ = rows_of([to_json(message).encode() for message in messages])
        writer.add(source, rows, read)


def replayed(folder, *flags):
    printed = skysieve("replay", "--archive", folder / "archive", "--out", folder / "out.parquet", *flags)
    return printed, pd.read_parquet(folder / "out.parquet").set_index("alert_id").sort_index()


def assert_reproduces(table, messages):
    live = pd.DataFrame([each for each in messages if each["kind"] == "alert"]).set_index("alert_id").loc[table.index]
    for name in sorted(set(table.columns) & set(live.columns)):
        np.testing.assert_array_equal(table[name].astype(object).fillna(-1), live[name].astype(object).fillna(-1), name)


@pytest.fixture(scope="module")
def season(tmp_path_factory):
    """Forty nights with late alerts, silences and what people did."""
    folder, chance = tmp_path_factory.mktemp("season"), random.Random(1)
    bench = Bench(path=folder / "store.db")
    (folder / "points.csv").write_text(f"mjd,band,mag,mag_err\n{FIRST_MJD - 0.5},g,19.3,0.1\n")
    for night in (0, 1, 3, 2, 4, 22, 23, 21, 40):
        packets = [
            ztf_packet(
                f"o{number}",
                mjd := FIRST_MJD + night + number / 1000,
                [detection(mjd - 2, 19.5)] * (number % 7 == 0),
                drb=chance.choice([0.01, 0.05, 0.2, 0.4, 0.99]),
                rb=chance.random() / 2,
                distpsnr1=chance.choice([-999.0, 0.3, 5.0]),
                distnr=chance.choice([-999.0, 0.3, 5.0]),
                isdiffpos=chance.choice("ttf"),
            )
            for number in chance.sample(range(40), 20)
        ]
        messages = list({each["object_id"]: each for each in bench.feed(*packets)}.values())
        store, binned = ("--store", folder / "store.db"), [each for each in messages if each["route"] == "garbage"]
        if night in (0, 2, 22):
            skysieve("garbage", "restore", binned[0]["object_id"], *store)
            skysieve("follow-up", binned[-1]["object_id"], "--photometry", folder / "points.csv", *store)
            skysieve("follow-up", messages[0]["object_id"], "--class", "CV", *store)
            for name, verdict in zip(
                names := [each["object_id"] for each in messages[1:7]], [*Verdict, Verdict.GOOD], strict=True
            ):
                given = verdicts.give(bench.store, "ztf", name, verdict, "ada", Thresholds())
            verdicts.undo(bench.store, given.id, Thresholds())
            with bench.store.transaction():
                for name, box in zip([*names[:3], names[2]], [*[Box(4, 3, 2, 2)] * 3, None], strict=True):
                    marking.mark_host(bench.store, "ztf", name, box, Thresholds())
    bench.drain()
    archived(folder, messages := bench.topics["scored"])
    assert {each["kind"] for each in messages} >= {"alert", "settle", "restore", "follow-up", "verdict"}
    assert any(each["host_marked"] and each["kind"] == "alert" for each in messages)
    assert any(each["late"] for each in messages)
    return folder, messages


def test_unchanged_settings_give_every_field_as_it_was_live(season, monkeypatch):
    monkeypatch.setenv("SKYSIEVE_BATCH_SIZE", "70")
    monkeypatch.setattr("skysieve.broker.archive.replay.ROWS_PER_READ", 100)
    printed, table = replayed(season[0])
    assert "Of 180 alerts, 0 would change route and 0 class" in printed
    assert_reproduces(table, season[1])


@pytest.mark.parametrize("night", ["2025-11-23", "2025-12-14"])
def test_one_night_is_rerun_with_the_history_of_its_objects(season, night):
    table = replayed(season[0], "--since", night, "--until", night)[1]
    assert (len(table), table["complete"].all()) == (20, True)
    assert_reproduces(table, season[1])


def test_objects_whose_history_is_missing_are_counted_apart(season):
    printed, table = replayed(season[0], "--since", "2025-12-31", "--history", 0)
    known = {each["object_id"] for each in season[1] if each["mjd"] < FIRST_MJD + 39}
    assert list(table["complete"]) == list(~table["object_id"].isin(known))
    assert f"Of {(~table['complete']).sum()} more" in printed
    assert "no alert in those nights" in skysieve(
        "replay", "--archive", season[0] / "archive", "--since", "2030-01-01", fails=True
    )


def test_other_thresholds_give_what_a_broker_with_them_decides(tmp_path):
    packets = [ztf_packet(f"o{number}", drb=number / 20, rb=0.1) for number in range(20)]
    archived(tmp_path, Bench().feed(*packets))
    (tmp_path / "strict.toml").write_text("ztf.decisions.first_real = 0.28")
    printed, table = replayed(tmp_path, "--config", tmp_path / "strict.toml")
    assert_reproduces(table, Bench(first_real=0.28).feed(*packets))
    assert "Of 20 alerts, 4 would change route" in printed
    assert "o5 " in printed.split("would go into garbage")[1]
    assert set(table.query("route != live_route")["object_id"]) == {"o2", "o3", "o4", "o5"}


def test_an_object_that_another_store_began_again_is_begun_again(tmp_path):
    first, second = Bench().feed(ztf_packet()), Bench().feed(ztf_packet(mjd=FIRST_MJD + 1, drb=0.01))
    archived(tmp_path, first + second + second)
    assert_reproduces(table := replayed(tmp_path)[1], first + second)
    assert list(table["revision"]) == [1, 1]


def test_real_alerts_scored_twice_are_archived_once_and_rerun_exactly(data, real_catalogs, tmp_path):
    names = "ztf/avro/fp-hists", "ztf/avro/night-20200330", "ztf/tar", "rubin/avro", "rubin/parquet", "atlas/records"
    alerts, catalogs = [data / name for name in names], ("--catalogs", real_catalogs)
    for paths in (alerts[:1], alerts):
        skysieve("score", *paths, "--out", tmp_path / "live.parquet", "--archive", tmp_path / "archive", *catalogs)
    live = pd.read_parquet(tmp_path / "archive").drop(columns=["light_curve", "night"]).set_index("alert_id")
    assert sorted(live.index) == sorted(pd.read_parquet(tmp_path / "live.parquet")["alert_id"])
    assert set(live["survey"]) == {"ztf", "rubin", "atlas"}
    table = replayed(tmp_path, *catalogs)[1]
    pd.testing.assert_frame_equal(table[live.columns], live.sort_index())
    assert (replayed(tmp_path)[1].query("route != live_route")["live_route"] == "variable").any()


def test_a_score_that_is_killed_and_run_again_archives_each_alert_once(tmp_path, monkeypatch):
    for number in range(6):
        (tmp_path / f"{number}.avro").write_bytes(ztf_packet(f"o{number}"))
    monkeypatch.setenv("SKYSIEVE_BATCH_SIZE", "2")
    places = "--out", tmp_path / "out.csv", "--store", tmp_path / "store.db", "--archive", tmp_path / "archive"
    command = "score", *sorted(tmp_path.glob("*.avro")), *places
    flush = ArchiveWriter.flush

    def die(writer, after_writing):
        if after_writing:
            flush(writer)
        raise OSError("killed")

    for after_writing in (False, True):
        with monkeypatch.context() as patch:
            patch.setattr(ArchiveWriter, "flush", partialmethod(die, after_writing))
            skysieve(*command, fails=True)
    skysieve(*command)
    assert sorted(pd.read_parquet(tmp_path / "archive")["object_id"]) == [f"o{number}" for number in range(6)]
