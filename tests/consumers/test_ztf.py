import io
import math

import fastavro
import numpy as np
import pytest

from skysieve.schemas.vocabulary import PointKind
from skysieve.simulate import detection, forced_point, limit, ztf_packet
from tests.offline import NOW_MJD, Bench, decode


def test_time_is_utc_at_mid_exposure():
    assert decode([ztf_packet(jd=2460800.5, exptime=30.0)]).alerts.mjd[0] == pytest.approx(60800.000174, abs=1e-6)


@pytest.mark.parametrize(("isdiffpos", "sign"), [("t", 1), ("1", 1), ("f", -1), ("0", -1)])
def test_the_sign_of_a_detection(isdiffpos, sign):
    history = [detection(60999.3, 18.9, isdiffpos=isdiffpos)]
    (message,) = Bench().feed(
        ztf_packet(magpsf=18.9, isdiffpos=isdiffpos, history=history, distnr=0.2, magnr=17.0, sharpnr=0.4)
    )
    assert [point["flux_njy"] for point in message["light_curve"]] == pytest.approx([sign * 1e5] * 2, rel=1e-5)
    assert np.sign(message["outburst_mag"]) == sign
    assert message["route"] == ("extragalactic" if sign > 0 else "watch")


def test_sentinels_are_missing():
    packet = ztf_packet(ssdistnr=-999, ssnamenr="null", forced=[forced_point(60999.3, -99999, -99999)], drb=-999)
    (message,) = Bench().feed(packet)
    assert (message["asteroid_status"], message["asteroid_name"], message["asteroid_sep_arcsec"]) == (
        "nothing-there",
        None,
        None,
    )
    assert (message["survey_real_bogus"], len(message["light_curve"])) == (None, 1)


def test_a_negative_forced_flux_keeps_its_sign_and_is_a_non_detection():
    (message,) = Bench().feed(ztf_packet(forced=[forced_point(60999.3, -40, 50, magzpsci=26.4)]))
    point = message["light_curve"][0]
    assert (point["kind"], point["flux_njy"], point["flux_err_njy"]) == (
        "forced",
        pytest.approx(-4000),
        pytest.approx(5000),
    )
    assert (message["n_detections"], message["last_nondetection_mjd"]) == (1, point["mjd"])


def test_history_from_the_future_or_with_no_time_is_left_out_and_counted():
    history = [limit(61003.3), limit(60998.3) | {"jd": math.nan}, limit(60997.3, -1006.94), limit(60999.3)]
    batch = decode([ztf_packet(history=history)])
    assert batch.dropped_points == {"future": 1, "unusable": 2}
    assert sorted(batch.alerts.points.mjd) == pytest.approx([60999.3, 61000.3])


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"ra": 400.0}, "ra"),
        ({"dec": math.nan}, "dec"),
        ({"fid": 9}, "fid"),
        ({"magpsf": math.nan}, "magpsf"),
        ({"isdiffpos": "?"}, "isdiffpos"),
        ({"jd": 61000.3}, "jd"),
        ({"mjd": NOW_MJD + 2}, "after it was received"),
        ({"object_id": ""}, "objectId"),
        ({"object_id": "ZTF\x1b[2J"}, "control character"),
    ],
)
def test_an_alert_that_makes_no_sense_is_a_dead_letter_and_the_rest_goes_on(fields, named):
    bad = ztf_packet(**fields)
    batch = decode([ztf_packet("before"), bad, ztf_packet("after")])
    (letter,) = batch.dead_letters
    assert (letter.origin, letter.payload, named in letter.cause) == ("1", bad, True)
    assert (batch.received, list(batch.alerts.object_id)) == (3, ["before", "after"])


def test_every_real_packet_keeps_its_detections_limits_and_forced_photometry(data):
    packets = [path.read_bytes() for path in sorted((data / "ztf/avro").rglob("*.avro"))]
    curves = decode(packets).alerts.points
    for row, alert in enumerate(each for packet in packets for each in fastavro.reader(io.BytesIO(packet))):
        entries = [alert["candidate"], *(alert["prv_candidates"] or []), *(alert.get("fp_hists") or [])]
        entries = [entry for entry in entries if entry["jd"] <= alert["candidate"]["jd"]]
        curve = curves.take(np.array([row]))
        detected = [each for each in entries if each.get("magpsf")]
        signed_mags = [each["magpsf"] * (1 if each["isdiffpos"] in "t1" else -1) for each in detected]
        flux_njy = curve.flux_njy[curve.kind >= PointKind.DETECTION]
        assert np.sign(flux_njy) * (31.4 - 2.5 * np.log10(abs(flux_njy))) == pytest.approx(signed_mags, abs=1e-5)
        forced = [each for each in entries if each.get("forcediffimflux") not in (None, -99999)]
        forced_njy = [each["forcediffimflux"] * 10 ** (0.4 * (31.4 - each["magzpsci"])) for each in forced]
        assert curve.flux_njy[curve.kind == PointKind.FORCED] == pytest.approx(forced_njy, rel=1e-5)
        limits = [each["diffmaglim"] for each in entries if each.get("magpsf", 0) is None and each["diffmaglim"] > 0]
        if alert.get("schemavsn") != "3.5":
            assert curve.limit_mag[curve.kind == PointKind.LIMIT] == pytest.approx(limits)
