"""Classes in the stream, and follow-up."""

import json
from functools import partial

import numpy as np
import pytest
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression

from skysieve.base.errors import SkysieveError
from skysieve.broker.follow_up import apply_record
from skysieve.broker.people import verdicts
from skysieve.broker.settings import Thresholds
from skysieve.broker.streaming.intake import apply_singly
from skysieve.classifiers.identity import class_of_type
from skysieve.schemas.alerts import DeadLetter
from skysieve.schemas.vocabulary import Verdict
from skysieve.simulate import detection, limit, ztf_packet
from tests.broker.test_decisions import CORE, NAME, STAR, alert
from tests.offline import NOW_MJD, Bench, skysieve

CLASSES = ["sn", "cv", "blazar", "agn", "flare", "rest"]


def chances(message, member=""):
    return np.array([message[f"{member}p_{name}"] for name in CLASSES], float)


def report(bench, object_id=NAME, **fields):
    record = json.dumps({"object_id": object_id, **fields}).encode()
    with bench.store.transaction():
        apply = partial(apply_record, bench.store, bench.worker.pipeline, NOW_MJD)
        letters = apply_singly(bench.store, apply, [record], lambda _, cause: DeadLetter("", cause, record))
        bench.topics["refused"] += letters
    return bench.drain()


def test_a_first_detection_has_probabilities_and_members_without_inputs_abstain():
    (message,) = Bench().feed(alert())
    assert [chances(message, member).sum() for member in ("", "network_", "curve_")] == pytest.approx([1] * 3, abs=1e-5)
    assert (message["dmdt_p_sn"], message["custom_p_sn"], message["anomaly"]) == (None, None, None)
    assert message["top_class"] == CLASSES[chances(message).argmax()]
    assert all(
        words in message["class_caveat"] for words in ("outside their surveys", "dmdt", "calibration unverified")
    )


def test_real_supernovae_end_as_supernovae(data, real_catalogs):
    for name in ("ZTF19aazzpje", "ZTF20aaelulu", "ZTF21abiuvdk"):
        messages = Bench(real_catalogs).feed(
            *(path.read_bytes() for path in sorted((data / f"ztf/avro/object-{name}").iterdir()))
        )
        assert {message["top_class"] for message in messages[-5:]} == {"sn"}


@pytest.mark.parametrize("fields", [{"ssdistnr": 1.0}, {"drb": 0.01}])
def test_an_asteroid_or_an_artefact_is_rest_and_on_no_class_topic(fields):
    bench = Bench()
    assert bench.feed(alert(**fields))[0]["p_rest"] > 0.9
    assert not [topic for topic in bench.topics if topic.startswith("class.")]


@pytest.mark.parametrize(
    ("role", "kind", "name"),
    [("cvs", "", "cv"), ("agn", "BZQ", "blazar"), ("variables", "UV", "flare"), ("variables", "EW", "rest")],
)
def test_a_catalogued_object_has_its_class(tmp_path, role, kind, name):
    (tmp_path / "known.csv").write_text(f"ra,dec,type\n150,30,{kind}\n")
    skysieve("catalogs", "add", tmp_path / "known.csv", "--role", role, "--catalogs", tmp_path)
    bench = Bench(tmp_path)
    assert bench.feed(alert(**STAR))[0][f"p_{name}"] >= 0.95
    assert len(bench.topics[f"class.{name}"]) == (name != "rest")


def test_priors_scale_the_odds():
    def odds(priors):
        (message,) = Bench(classes={"priors": dict.fromkeys(CLASSES, 1) | priors}).feed(alert())
        return message["p_cv"] / message["p_sn"]

    assert odds({"cv": 10}) == pytest.approx(10 * odds({}), rel=1e-4)


def test_a_curve_that_fits_no_class_is_more_anomalous_than_a_steady_rise():
    def anomaly(mags):
        history = [limit(60970.3), *(detection(60990.3 + night, mag) for night, mag in enumerate(mags))]
        return Bench().feed(alert(history=history, magpsf=18.0))[0]["anomaly"]

    assert anomaly([12, 20] * 5) > 0.95 > anomaly(np.linspace(19, 18, 10))


def test_only_an_ambiguous_object_gets_advice():
    unsure, sure = Bench().feed(alert(**STAR, magpsf=17.0), ztf_packet("bogus", drb=0.0))
    assert (chances(unsure).max() < 0.8, unsure["advice"] is not None, sure["advice"]) == (True, True, None)
    assert 0 < unsure["advice_gain_bits"] <= -(chances(unsure) * np.log2(chances(unsure))).sum()


@pytest.fixture
def own_model(tmp_path):
    fitted = LogisticRegression().fit(np.array([[-1.0], [0.0], [1.0]] * 50), [0, 1, 2] * 50)
    (tmp_path / "mine.onnx").write_bytes(to_onnx(fitted, np.zeros((1, 1), np.float32)).SerializeToString())

    def with_card(**fields):
        card = {"name": "mine", "surveys": ["atlas"], "features": ["colour_g_r_mag"], "classes": ["cv", "sn", "sn"]}
        (tmp_path / "mine.json").write_text(json.dumps(card | fields))
        return Bench(classes={"custom": [tmp_path / "mine.onnx"]})

    return with_card


def test_a_users_onnx_model_joins_with_its_own_classes_and_abstains_without_its_input(own_model):
    packets = alert(history=[detection(61000.25, 17.5, fid=1)]), ztf_packet("no colour")
    (blue, plain), (blue_without, plain_without) = own_model().feed(*packets), Bench().feed(*packets)
    assert (blue["custom_p_cv"] > 0.9, blue["custom_p_agn"], "mine" in blue["class_caveat"]) == (True, None, True)
    assert blue["p_cv"] / blue["p_sn"] > 3 * blue_without["p_cv"] / blue_without["p_sn"]
    assert (plain["custom_p_cv"], plain["p_sn"]) == (None, plain_without["p_sn"])


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"features": ["color"]}, "no 'color'"),
        ({"classes": ["cv", "sn"]}, "does not run"),
        ({"classes": ["cv", "nova"]}, "classes.1"),
    ],
)
def test_a_card_that_does_not_fit_is_refused_at_the_start(own_model, fields, named):
    with pytest.raises(SkysieveError, match=named):
        own_model(**fields)


def test_follow_up_photometry_renews_the_classes_and_stays_in_the_curve():
    bench = Bench()
    (before,) = bench.feed(alert(**CORE))
    points = [
        {"mjd": 61002.0, "band": band, "mag": mag, "mag_err": 0.05}
        for band, mag in (("g", 17.0), ("r", 17.3), ("i", 17.4))
    ]
    (after,) = report(bench, photometry=points)
    assert (after["kind"], after["revision"], after["route"]) == ("follow-up", 2, before["route"])
    assert (after["colour_g_r_mag"], after["colour_r_i_mag"]) == pytest.approx((-0.3, -0.1), abs=1e-4)
    assert after["p_sn"] != before["p_sn"]
    earlier, later = bench.feed(alert(1, **CORE), alert(3, **CORE))
    assert [[point["kind"] for point in each["light_curve"]].count("follow_up") for each in (earlier, later)] == [0, 3]


def test_follow_up_that_adds_nothing_gives_the_same_classes():
    bench = Bench()
    (before,) = bench.feed(alert(**CORE, history=[limit(60996.3), detection(60999.3, 19.0, fid=1)]))
    (after,) = report(bench, photometry=[{"mjd": 60999.3 - 15 / 86400, "band": "g", "mag": 18.0, "is_limit": True}])
    assert chances(after) == pytest.approx(chances(before), abs=1e-5)


def test_a_spectrum_lifts_garbage_moves_the_class_topic_and_holds_from_its_date_on():
    bench = Bench()
    bench.feed(alert(0, 0.01))
    (as_cv,), (as_sn,) = (
        report(bench, spectral_type="dwarf nova"),
        report(bench, spectral_type="SN Ia-91T", spectrum_mjd=61002),
    )
    assert [(each["route"], each["top_class"]) for each in (as_cv, as_sn)] == [
        ("galactic", "cv"),
        ("extragalactic", "sn"),
    ]
    assert [message["top_class"] for message in bench.topics["class.cv"]] == ["cv", "sn"]
    earlier, later = bench.feed(alert(1, 0.01), alert(3, 0.01))
    assert (earlier["spectral_class"], earlier["route"] != "garbage") == (None, True)
    assert (later["route"], later["p_sn"] > 0.99) == ("extragalactic", True)


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({}, "neither"),
        ({"spectral_type": "Ice"}, "Ice"),
        ({"spectral_type": "sn", "object_id": "other"}, "No alert of 'other'"),
        ({"photometry": [{"mjd": 2461000.5, "band": "g", "mag": 18}]}, "photometry.0.mjd"),
        ({"photometry": [{"mjd": NOW_MJD + 9, "band": "g", "mag": 18}]}, "future"),
        ({"photometry": [{"mjd": 45001.5, "band": "g", "mag": 18}]}, "photometry.0.mjd"),
        ({"photometry": [{"mjd": 61002.0, "band": "g", "mag": 0}]}, "photometry.0.mag"),
        ({"photometry": [{"mjd": 6.1e4, "band": "g", "mag": mag} for mag in (18, 19)]}, "unrounded"),
    ],
)
def test_a_bad_report_is_a_dead_letter_and_changes_nothing(fields, named):
    bench = Bench()
    bench.feed(alert())
    assert report(bench, **fields) == []
    assert named in bench.topics["refused"][0].cause


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("SLSN-I", "sn"),
        ("Ia", "sn"),
        ("IIn", "sn"),
        ("Nova", "cv"),
        ("QSO", "agn"),
        ("TDE", "rest"),
        ("ILRT", "rest"),
        ("SN impostor", "rest"),
        ("Ib/c", "sn"),
        ("Type Ia", "sn"),
        ("SN Ic-BL", "sn"),
        ("AM CVn", "cv"),
    ],
)
def test_types_as_observers_write_them(written, name):
    assert class_of_type(written).text == name


def test_follow_up_can_be_corrected_and_added_to_without_losing_its_evidence():
    bench, point = Bench(), {"mjd": 61002.0, "band": "g"}
    bench.feed(alert(drb=0.01))
    report(bench, photometry=[point | {"mag": 8.2}])
    report(bench, photometry=[point | {"mag": 18.2}])
    (last,) = report(bench, photometry=[{"mjd": 61003.0, "band": "i", "mag": 15, "is_limit": True}])
    assert (last["peak_mag"], last["n_nights"], last["p_rest"] < 0.9) == (pytest.approx(18.2), 2, True)


def test_a_spectrums_route_holds_and_an_older_spectrum_does_not_undo_it():
    bench = Bench()
    bench.feed(alert(**CORE))
    report(bench, spectral_type="CV", spectrum_mjd=61001)
    assert report(bench, spectral_type="AGN", spectrum_mjd=61000) == []
    assert bench.routes(alert(2, **CORE)) == ["galactic"]


def test_only_a_new_detection_of_this_event_contradicts_a_verdict():
    bench, point = Bench(), {"mjd": 61002.0, "band": "g", "mag": 18}
    bench.feed(alert(drb=0.01))
    report(bench, photometry=[point])
    verdicts.give(bench.store, "ztf", NAME, Verdict.GARBAGE, "ada", Thresholds())
    bench.drain()
    for weak in ({"mjd": 51002.0}, {"mjd": 61003.0, "is_limit": True}):
        (message,) = report(bench, photometry=[point | weak])
        assert (message["route"], message["verdict"]) == ("garbage", "garbage")
    assert message["light_curve"][0]["mjd"] == 51002
    (message,) = report(bench, photometry=[point | {"mjd": 61004.0}])
    assert (message["route"], message["verdict"]) == ("eyeball", None)
