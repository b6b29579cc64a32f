import io
import json
import threading
from contextlib import suppress

import fastavro
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from astropy.io import fits
from astropy.time import Time

from skysieve.base.errors import SkysieveError, UnavailableError
from skysieve.consumers.registry import Schemas
from skysieve.schemas.encoding import IMAGES
from skysieve.schemas.vocabulary import PointKind
from tests.offline import Bench, skysieve
from tests.surveys import MJD, Registry, decode_as, feed, rubin_packet, rubin_schema, rubin_source, serving


def as_published(data):
    """Every real packet, as fastavro and Arrow read it."""
    for path in sorted((data / "rubin").glob("[apw]*[oet]/*")):
        if path.suffix == ".parquet":
            yield from pq.read_table(path).to_pylist()
        elif path.suffix == ".avro":
            yield from fastavro.reader(io.BytesIO(path.read_bytes()))
        else:
            major, minor = divmod(int.from_bytes(path.read_bytes()[1:5]), 100)
            schema = fastavro.schema.load_schema(
                data / f"rubin/schemas/{major}.{minor}/lsst.v{major}_{minor}.alert.avsc"
            )
            yield fastavro.schemaless_reader(io.BytesIO(path.read_bytes()[5:]), schema)


def test_every_real_packet_is_scored_with_its_own_values(data, tmp_path):
    skysieve("score", *(data / "rubin" / name for name in ("avro", "parquet", "wire")), "--out", tmp_path / "o.parquet")
    given = pd.DataFrame([each["diaSource"] for each in as_published(data)])
    ours = pd.read_parquet(tmp_path / "o.parquet").set_index("alert_id").loc[given["diaSourceId"].astype(str)]
    assert len(ours) == len(given) == 243
    assert list(ours["object_id"]) == list((given["diaObjectId"] + given["ssObjectId"]).astype(str))
    assert list(ours["route"] == "solar-system") == list(given["ssObjectId"] > 0)
    assert ours["asteroid_name"].notna().sum() == 19
    assert list(ours["band"]) == list(given["band"])
    assert "garbage" not in set(ours["route"])
    for name, field in {"flux_njy": "psfFlux", "real": "reliability", "ra_deg": "ra", "dec_deg": "dec"}.items():
        np.testing.assert_allclose(ours[name], given[field].astype(float), rtol=1e-6)
    utc_mjd = Time(given["midpointMjdTai"], format="mjd", scale="tai").utc.mjd
    np.testing.assert_allclose(ours["mjd"], utc_mjd, rtol=0, atol=1e-9)


def test_every_version_is_read_in_one_batch_and_only_impossible_dates_are_refused(data):
    packets = [path.read_bytes() for path in sorted((data / "rubin/wire-synthetic").iterdir())]
    for settings in ({}, {"schemas": data / "rubin/schemas"}):
        batch = decode_as("rubin", packets, **settings)
        assert (batch.received, len(batch.alerts)) == (10, 5)
        assert {letter.cause for letter in batch.dead_letters} == {"diaSource.midpointMjdTai is missing or not an MJD"}


def test_history_keeps_signs_and_leaves_out_the_future_and_the_withdrawn():
    forced = [rubin_source(midpointMjdTai=60_798.0, psfFlux=-40.0, psfFluxErr=50.0)]
    earlier = [
        rubin_source(midpointMjdTai=mjd, timeWithdrawnMjdTai=gone)
        for mjd, gone in [(60_799.0, None), (60_797.0, 60_799.0), (60_801.0, None)]
    ]
    batch = decode_as(
        "rubin",
        [rubin_packet(midpointMjdTai=60_800.0, alert={"prvDiaSources": earlier, "prvDiaForcedSources": forced})],
    )
    points = batch.alerts.points
    assert batch.alerts.mjd[0] == pytest.approx(60799.999572, abs=1e-6)
    assert batch.dropped_points == {"unusable": 1, "future": 1}
    assert list(points.kind) == [PointKind.ALERT, PointKind.DETECTION, PointKind.FORCED]
    assert (points.flux_njy[2], points.detected[2]) == (-40, False)


def test_the_limits_of_old_schemas_are_non_detections():
    limits = [{"midpointMjdTai": MJD - 2, "band": "r", "diaNoise": 200.0}]
    (message,) = feed(Bench(), "rubin", rubin_packet(704, {"prvDiaNondetectionLimits": limits}))
    assert message["last_nondetection_limit_mag"] == pytest.approx(23.9)


def test_an_asteroid_stays_one_however_many_nights_it_is_seen():
    packets = [
        rubin_packet(diaSourceId=night + 1, diaObjectId=0, ssObjectId=77, midpointMjdTai=MJD + night, ra=150.0 + night)
        for night in range(5)
    ]
    messages = feed(Bench(), "rubin", *packets)
    assert {(each["object_id"], each["route"], each["top_class"]) for each in messages} == {
        ("77", "solar-system", "rest")
    }
    assert messages[-1]["mean_ra_deg"] == 154


def test_garbage_is_only_marked_until_it_is_switched_on(tmp_path, monkeypatch):
    (tmp_path / "bogus.bin").write_bytes(rubin_packet(reliability=0.01))
    monkeypatch.setenv("SKYSIEVE_RUBIN__DECISIONS__QUEUE_RANK", "8")
    for expected in [("watch", True), ("garbage", False)]:
        skysieve("score", tmp_path / "bogus.bin", "--out", tmp_path / "o.csv")
        assert tuple(pd.read_csv(tmp_path / "o.csv").loc[0, ["route", "shadow_garbage"]]) == expected
        monkeypatch.setenv("SKYSIEVE_RUBIN__DECISIONS__GARBAGE", "on")


@pytest.mark.parametrize(
    ("packet", "cause"),
    [
        (lambda: rubin_packet()[:-20], "truncated"),
        (lambda: rubin_packet() + b"more", "longer than its records"),
        (lambda: b"\0\0\0\x04\xb0" + rubin_packet()[5:], "schema id 1200 is not known"),
        (lambda: b"\0\0", "not Avro"),
        (lambda: rubin_packet(band="w"), "diaSource.band"),
        (lambda: rubin_packet(psfFlux=np.nan), "diaSource.psfFlux"),
        (lambda: rubin_packet(dec=91.0), "diaSource.dec"),
    ],
)
def test_a_bad_packet_is_a_dead_letter_and_its_neighbours_are_read(packet, cause):
    batch = decode_as("rubin", [rubin_packet(), packet(), rubin_packet(900)])
    assert list(batch.source) == [0, 2]
    assert cause in batch.dead_letters[0].cause


def test_a_registry_is_asked_once_for_a_schema_and_once_about_junk():
    registry, packet = Registry({1200: rubin_schema(1101)}), rubin_packet()[5:]
    packets = [b"\0" + each.to_bytes(4) + packet for each in (1200, 1200, 5, 6, 7)]
    with serving(registry) as url:
        batch = decode_as("rubin", packets, registry=f"{url}/schema-registry/")
    assert (len(batch.alerts), len(batch.dead_letters), len(registry.asked)) == (2, 3, 3)


def test_a_registry_that_is_down_misaddressed_or_gone_condemns_no_alert():
    registry = Registry({1101: rubin_schema(1101)})
    with serving(registry) as url:
        with pytest.raises(UnavailableError, match="Check its path"):
            decode_as("rubin", [rubin_packet()], registry=url)
        registry.down = True
        with pytest.raises(UnavailableError, match="503"):
            decode_as("rubin", [rubin_packet()], registry=f"{url}/schema-registry")
    with pytest.raises(UnavailableError, match="Cannot reach") as raised:
        decode_as("rubin", [rubin_packet()], registry=url.replace("//", "//me:hunter2@"))
    assert "hunter2" not in str(raised.value)


def test_a_registry_that_hangs_is_not_waited_for_at_each_retry():
    registry, freed, schema = Registry({1101: rubin_schema(1101)}), threading.Event(), None
    registry.down = True

    def hanging_after_a_failure(*request):
        if registry.asked:
            freed.wait(10)
        return registry(*request)

    with serving(hanging_after_a_failure) as url:
        schemas = Schemas(None, f"{url}/schema-registry")
        for cause in ("503", "not answered yet", "not answered yet"):
            with pytest.raises(UnavailableError, match=cause):
                schemas.by_id(1101)
        registry.down = False
        freed.set()
        for _ in range(500):
            with suppress(UnavailableError):
                schema = schema or schemas.by_id(1101)
    assert schema["name"].endswith("alert")
    assert len(registry.asked) == 3


def test_a_folder_may_hold_whole_schemas_by_id_and_a_broken_one_is_named(tmp_path):
    (tmp_path / "1101.avsc").write_text(json.dumps(rubin_schema(1101)))
    (tmp_path / "900.avsc").write_text("{")
    assert len(decode_as("rubin", [rubin_packet()], schemas=tmp_path).alerts) == 1
    with pytest.raises(SkysieveError, match=r"900\.avsc"):
        decode_as("rubin", [rubin_packet(900)], schemas=tmp_path)


def test_stamps_are_sent_whole_and_stored_as_their_image_alone(data):
    given = next(fastavro.reader(io.BytesIO((data / "rubin/avro/v9_0_onsky_single.avro").read_bytes())))[
        "cutoutScience"
    ]
    bench = Bench()
    feed(bench, "rubin", rubin_packet(alert={"cutoutScience": given, "cutoutTemplate": b"SIMPLE  "}))
    assert bench.topics["extragalactic"][0]["stamp_science"] == given
    stored = IMAGES.read_block(*bench.store.stamps(np.array([1])).to_bytes(), 1)
    (image,) = fits.open(io.BytesIO(*stored["stamp_science"].to_bytes()))
    np.testing.assert_array_equal(image.data, fits.getdata(io.BytesIO(given)))
    assert stored["stamp_reference"].to_bytes() == [b"SIMPLE  "]
