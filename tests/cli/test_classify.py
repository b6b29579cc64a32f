import pandas as pd
import pytest

from skysieve.simulate import ztf_packet
from tests.offline import skysieve

OBJECTS = "id,ra_deg,dec_deg,discovery_mjd\na,150,30,58000.2\nb,200,10,\nc,10,10,58000\n"
POINTS = """id,mjd,mag,mag_err,is_limit
a,57000.4,20.5,,true
a,58000.44,17,0.1,false
b,58100.4,19,0.1,false
a,58020.4,17.6,0.1,false
"""


def classify(folder, points=POINTS, *flags, objects=OBJECTS, fails=False):
    (folder / "p.csv").write_text(points)
    (folder / "o.csv").write_text(objects)
    printed = skysieve(
        "classify", folder / "p.csv", "--objects", folder / "o.csv", "--out", folder / "c.parquet", *flags, fails=fails
    )
    return printed if fails else pd.read_parquet(folder / "c.parquet").set_index("id")


def test_every_object_gets_a_row_and_nothing_after_the_stated_day_counts(tmp_path):
    whole, early = classify(tmp_path), classify(tmp_path, POINTS, "--days", 0)
    assert (list(whole.index), list(whole["curve_p_sn"].isna())) == (["a", "b", "c"], [False, False, True])
    assert whole["p_sn"]["a"] != early["p_sn"]["a"]
    pd.testing.assert_frame_equal(early, classify(tmp_path, POINTS.rsplit("a,", 1)[0]))
    assert early["class_caveat"].isna().all()
    assert classify(tmp_path, POINTS, "--features")["before_limit"]["a"] == pytest.approx(3.5)


def test_other_spellings_give_the_same_classes_and_another_survey_a_caveat(tmp_path):
    other = "Name;JD;Magnitude;e_mag;limit_mag\nb;2458100,9;19;0,1;\n"
    other += "a;2458020,9;17,6;0,1;\na;2457000,9;;;20,5\na;2458000,94;17;0,1;\n"
    pd.testing.assert_frame_equal(classify(tmp_path, other), classify(tmp_path))
    assert "fusion-ztf" in classify(tmp_path, POINTS, "--survey", "asas-sn")["class_caveat"]["a"]


@pytest.mark.parametrize(
    ("points", "named"),
    [
        (POINTS.replace("mag,", "flux,"), "needs a column named mag"),
        (POINTS.replace("17,", "99.99,"), "row 2, column 'mag'"),
        (POINTS.replace("17,", "0,"), "row 2, column 'mag'"),
        (POINTS.replace("58100.4", "10000"), "row 3, column 'mjd': '10000.0' is before 1995"),
        (POINTS.replace("true", "maybe"), "row 1, column 'is_limit'"),
        (POINTS.replace("58100.4", ""), "row 3, column 'mjd'"),
        ("id,mjd,mag,band\na,58000,17,V\n", "column 'band'"),
        ("id,mjd,mag\nz,58000,17\n", "No id"),
    ],
)
def test_bad_photometry_is_named(tmp_path, points, named):
    assert named in classify(tmp_path, points, fails=True)


def test_an_impossible_discovery_is_named(tmp_path):
    assert "column 'discovery_mjd'" in classify(tmp_path, objects=OBJECTS.replace("58000.2", "5800.2"), fails=True)


def test_real_tables_load_as_they_are(data, tmp_path):
    crts, bts = data / "crts", data / "ztf-labelled"
    skysieve(
        "classify",
        crts / "photometry.parquet",
        "--objects",
        crts / "objects.parquet",
        "--days",
        1,
        "--out",
        tmp_path / "c.csv",
    )
    both = pd.read_csv(tmp_path / "c.csv").merge(pd.read_parquet(crts / "objects.parquet"))
    # The model was fitted on these, so this shows only that the command feeds it as training did.
    assert (both["top_class"][both["class"] == "SN"] == "sn").mean() > 0.85
    printed = skysieve(
        "classify",
        bts / "bts_lightcurves.parquet",
        "--objects",
        bts / "bts_objects.parquet",
        "--out",
        tmp_path / "b.csv",
    )
    assert "2,722 objects, taken as ztf light curves; 553 have no photometry" in printed


def test_follow_up_by_command_shows_in_explain(tmp_path):
    store = "--store", tmp_path / "store.db"
    (tmp_path / "one.avro").write_bytes(ztf_packet("mine", drb=0.01))
    (tmp_path / "mine.csv").write_text("date,filter,mag\n2025-11-23,ztfg,18.1\n")
    skysieve("score", tmp_path / "one.avro", "--out", tmp_path / "out.csv", *store)
    (tmp_path / "slip.csv").write_text("mjd,band,mag\n6100.5,g,18\n")
    assert "row 1, column 'mjd'" in skysieve(
        "follow-up", "mine", "--photometry", tmp_path / "slip.csv", *store, fails=True
    )
    assert "mine is eyeball" in skysieve("follow-up", "mine", "--photometry", tmp_path / "mine.csv", *store)
    assert "extragalactic, and sn" in skysieve("follow-up", "mine", "--class", "SN II", *store)
    assert all(words in skysieve("explain", "mine", *store) for words in ("Bayesian network", "dm-dt", "Spectrum  sn"))
