import gzip
import io
import pickle
import subprocess
import sys

import fastavro
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from skysieve.client import Alert, SkysieveError
from skysieve.client.fields import FIELDS
from skysieve.client.plots import thumbnail_png
from skysieve.client.tns import draft_report
from tests.client import stub
from tests.client.messages import MJD, alert, in_band


def test_the_typed_fields_are_those_of_the_schema():
    assert stub.PATH.read_text() == stub.text(), "run `python -m tests.client.stub`"
    assert [field["name"] for field in FIELDS if hasattr(Alert, field["name"])] == []


def test_a_field_that_an_older_message_lacks_is_none_and_a_misspelt_one_is_an_error():
    old = pickle.loads(pickle.dumps(alert()))
    del old["host_name"]
    assert (old.host_name, old.topic, old.p_sn) == (None, "extragalactic", old["p_sn"])
    with pytest.raises(AttributeError, match="host_nmae"):
        _ = old.host_nmae


def test_importing_the_client_loads_nothing_heavy():
    code = "import sys; from skysieve.client import Subscriber; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    heavy = {"numba", "sklearn", "onnxruntime", "pandas", "astropy", "matplotlib", "django", "requests"}
    assert heavy.union(f"skysieve.{name}" for name in ("broker", "classifiers", "schemas.codec")).isdisjoint(loaded)


@pytest.mark.parametrize(
    ("topic", "fields", "withdrawn"),
    [
        ("extragalactic", {}, False),
        ("extragalactic", {"route": "garbage"}, True),
        ("garbage", {"route": "garbage"}, False),
        ("scored", {"route": "garbage"}, False),
        ("class.sn", {"top_class": "sn"}, False),
        ("class.sn", {"top_class": "cv"}, True),
        ("class.sn", {"top_class": "sn", "route": "garbage"}, True),
        ("class.sn", {"top_class": "cv", "late": True}, False),
        ("young", {"filter_matches": True, "route": "watch"}, False),
        ("young", {"filter_matches": False}, True),
    ],
)
def test_a_last_message_is_told_from_a_candidate(topic, fields, withdrawn):
    assert alert(topic, **fields).withdrawn is withdrawn


def test_photometry_has_units_and_keeps_a_negative_forced_flux_as_a_non_detection():
    table = alert().photometry()
    assert (table["flux_njy"].unit, table["mag"].unit, table["mjd"].unit) == ("nJy", "mag", "d")
    np.testing.assert_allclose(table[table["kind"] != "forced"]["mag"].filled(), [np.nan, np.nan, 19.2, 18.5], 1e-6)
    faint, bright = table[table["kind"] == "forced"]
    assert faint["flux_njy"] < 0
    assert (faint["detected"], faint["mag"], bright["detected"]) == (False, np.ma.masked, True)
    assert len(alert(light_curve=[]).photometry()) == 0


def test_two_surveys_are_drawn_together_with_bright_at_the_top():
    other = alert(survey="atlas", object_id="1", mjd=MJD + 5, **in_band("o"))
    axes = alert().plot(other, axes=Figure().add_subplot())
    assert axes.get_legend_handles_labels()[1] == ["ztf r", "atlas o"]
    assert axes.yaxis_inverted()
    for curve in axes.containers:
        np.testing.assert_allclose(curve[0].get_xydata(), [[-2, 19.2], [0, 18.5]], atol=1e-4)


def test_stamps_read_gzipped_or_plain_or_not_at_all():
    plain = alert(stamp_science=gzip.decompress(alert().stamp_science), stamp_reference=None)
    np.testing.assert_array_equal(plain.stamp(), alert().stamp("science"))
    assert (plain.stamp().shape, plain.stamp("reference")) == ((63, 63), None)


def test_real_stamps_of_both_surveys_become_thumbnails(data):
    def first(folder, has):
        packets = (
            each for path in sorted(folder.rglob("*.avro")) for each in fastavro.reader(io.BytesIO(path.read_bytes()))
        )
        return next(each[has] for each in packets if each.get(has))

    ztf, rubin = (first(data / survey / "avro", "cutoutDifference") for survey in ("ztf", "rubin"))
    for file in (ztf["stampData"], rubin):
        picture = Image.open(io.BytesIO(thumbnail_png(alert(stamp_difference=file).stamp("difference"))))
        assert (picture.format, picture.size, picture.getextrema()) == ("PNG", (252, 252), (0, 255))


@pytest.mark.parametrize("value", [np.nan, 0.0])
def test_a_blank_stamp_is_a_blank_thumbnail(value):
    assert len(Image.open(io.BytesIO(thumbnail_png(np.full((30, 30), value)))).getcolors()) == 1


def test_a_tns_draft_has_the_discovery_and_the_last_limit_before_it():
    report = draft_report(alert(), "A. Person", 7)["at_report"]["0"]
    ids = {"flux_unitid": "1", "filterid": 111, "instrumentid": 196}
    assert report["non_detection"] == {"obsdate": pytest.approx(2460996.8, abs=1e-5), "limiting_flux": 20.4, **ids}
    assert [each["flux"] for each in report["photometry"].values()] == [19.2, 18.5]
    assert report["discovery_datetime"].startswith("2025-11-19 07:12:00")
    assert (report["ra"], report["data_source_groupid"], report["reporting_groupid"]) == ({"value": 150}, 48, 7)


def test_a_tns_draft_follows_the_survey_and_refuses_what_is_no_discovery():
    lone = alert(survey="rubin", object_id="17", light_curve=in_band("y")["light_curve"][-1:])
    report = draft_report(lone, "A. Person", 7)["at_report"]["0"]
    assert (report["internal_name"], report["non_detection"]["archiveid"]) == ("LSST-P-DO-17", "0")
    assert [each["filterid"] for each in report["photometry"].values()] == [165]
    faded = [point | {"flux_njy": -1e5} for point in alert().light_curve[-1:]]
    for changes, cause in [
        ({"route": "garbage"}, "It is garbage"),
        ({"light_curve": faded}, "no positive detection"),
        ({"survey": "atlas"}, "--instrument-id"),
    ]:
        with pytest.raises(SkysieveError, match=cause):
            draft_report(alert(**changes), "A. Person", 7)
