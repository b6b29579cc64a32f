import numpy as np
import pandas as pd
import pytest

from skysieve.base.sky import separation_arcsec
from skysieve.simulate import ztf_packet
from skysieve.simulate.records import pan_starrs_match
from tests.offline import Bench, skysieve


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "catalogs").mkdir()
    return tmp_path / "catalogs"


def add(folder, role, text, *flags, name="mine", fails=False):
    (folder.parent / f"{name}.csv").write_text(text)
    return skysieve(
        "catalogs", "add", folder.parent / f"{name}.csv", "--role", role, "--catalogs", folder, *flags, fails=fails
    )


def context(folder, *positions, columns=("ra_deg", "dec_deg")):
    pd.DataFrame(positions, columns=list(columns)).to_csv(folder.parent / "in.csv", index=False)
    skysieve("context", folder.parent / "in.csv", "--out", folder.parent / "out.parquet", "--catalogs", folder)
    return pd.read_parquet(folder.parent / "out.parquet")


def test_real_supernovae_get_their_hosts_and_dust(data, real_catalogs, tmp_path):
    skysieve(
        "context",
        data / "catalogs/truth/hosts_truth.parquet",
        "--out",
        tmp_path / "o.parquet",
        "--catalogs",
        real_catalogs,
    )
    found = pd.read_parquet(tmp_path / "o.parquet")
    error_arcsec = separation_arcsec(
        *(found[f"{who}host_{axis}_deg"] for who in ("", "true_") for axis in ("ra", "dec"))
    )
    assert (error_arcsec <= 5)[found["host_in_catalog"]].mean() >= 0.97
    assert found["host_name"].notna()[~found["host_in_catalog"]].mean() <= 0.015
    assert (0.86 * found["ebv_sfd"] / found["true_ebv_sf11_mag"] - 1).abs().median() < 0.08
    measured = found[(found["redshift_kind"] == "measured") & (error_arcsec <= 5)]
    assert len(measured) > 200
    assert (measured["redshift"] / measured["true_redshift"] - 1).abs().median() < 0.01


def test_with_no_catalogue_a_host_is_not_looked_up_but_giants_are_known(folder):
    found = context(folder, (150.0, 30.0), (11.4, 42.0))
    assert list(found["host_status"]) == ["not-looked-up", "matched"]
    assert list(found["context_class"]) == ["UNKNOWN", "SN"]
    assert (found["host_name"][1], set(found["variable_status"])) == ("NGC0224", {"not-looked-up"})


def test_the_host_is_the_nearest_in_its_own_radii(folder):
    rows = "name,ra,dec,major_arcsec,minor_arcsec,pa,z_spec\nbig,150,30,60,12,0,0.05\nsmall,150.00096,30.00556,2,2,,\n"
    add(folder, "galaxies", rows)
    found = context(folder, (150.0, 30 + 20 / 3600), (150 + 20 / 3600 / np.cos(np.radians(30)), 30.0))
    along, across = found.iloc[0], found.iloc[1]
    assert (along["host_name"], along["host2_name"], along["redshift_kind"]) == ("big", "small", "measured")
    assert list(along[["host_sep_arcsec", "host_sep_radii", "host_sep_kpc"]]) == pytest.approx(
        [20, 2 / 3, 19.55], rel=1e-3
    )
    assert 0 < along["host_p_chance"] < 1e-3
    assert (across["host_status"], across["context_class"], across["host2_name"]) == ("nothing-there", "ORPHAN", "big")


def test_absolute_magnitude_is_corrected_for_dust(folder):
    add(folder, "galaxies", "name,ra_deg,dec,redshift\nhost,150,30,0.05\n")
    (message,) = Bench(folder).feed(ztf_packet(magpsf=18.0, fid=1))
    assert message["extinction_mag"] == message["extinction_g_mag"] == pytest.approx(3.172 * message["ebv_sfd"])
    assert message["abs_mag"] == pytest.approx(18 - 36.735 - message["extinction_mag"], abs=2e-3)
    assert (message["redshift_kind"], message["context_class"]) == ("estimated", "NT")


def test_matches_cross_the_seam_and_the_pole(folder):
    add(folder, "variables", "name,ra_deg,dec,type\nseam,359.99999,0,EW\npole,0,89.9999,M\n")
    found = context(folder, (0.00001, 0.0), (180.0, 89.9999), (0.001, 0.0))
    assert list(found["variable_name"].fillna("")) == ["seam", "pole", ""]
    assert list(found["variable_sep_arcsec"][:2]) == pytest.approx([0.072, 0.72])


def test_a_list_of_variables_also_gives_cvs_and_agn_and_never_hides_a_supernova(folder):
    add(folder, "variables", "ra_deg,dec,type\n10,10,UGSU+E\n20,10,BLLAC\n30,10,SNIa\n40,10,CST\n50,10,NSIN\n")
    found = context(folder, *((ra, 10) for ra in (10, 20, 30, 40, 50)))
    assert list(found["context_class"]) == ["CV", "AGN", "UNKNOWN", "UNKNOWN", "VS"]


def test_a_transient_is_unknown_before_it_is_reported(folder):
    add(
        folder,
        "transients",
        "2026-01-01 00:00:00\nname_prefix,name,ra,declination,time_received\nSN,2025x,150,30,2025-11-21\n",
    )
    found = context(folder, (150, 30, 60999.9), (150, 30, 61000.1), columns=("ra", "dec", "mjd"))
    assert list(found["transient_name"].fillna("")) == ["", "SN 2025x"]
    (message,) = Bench(folder).feed(ztf_packet(drb=0.01))
    assert (message["rank"], message["route"]) == (10, "extragalactic")


def test_barnards_star_is_found_where_it_is_at_the_time(folder):
    in_2016 = (269.44850, 4.73942)
    found = context(folder, (*in_2016, 57388), (269.44850, 4.85, 57388), columns=("ra", "dec", "mjd"))
    assert list(found["context_class"]) == ["HPM", "UNKNOWN"]
    assert (found["star_name"][0], found["star_sep_arcsec"][0] < 1) == ("HIP87937", True)


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        (pan_starrs_match(1, 3.0, 18.0, 0.02, 0.8), "SN"),
        (pan_starrs_match(1, 0.3, 18.0, 0.02, 0.8), "NT"),
        (pan_starrs_match(1, 0.3, 18.0, 0.99, 0.8), "STAR"),
        (pan_starrs_match(1, 2.0, 21.0, 0.5, 0.8), "UNCLEAR"),
        (pan_starrs_match(1, 12.0, 21.5, 0.02, 0.8), "UNKNOWN"),
        ({"neargaiabright": 12.0, "maggaiabright": 9.0}, "BS"),
        ({"ssdistnr": 1.0, "ssnamenr": "433"}, "SSO"),
    ],
)
def test_the_packets_own_matches_give_a_verdict(fields, verdict):
    assert Bench().feed(ztf_packet(**fields))[0]["context_class"] == verdict


def test_a_full_resolution_dust_map_wins_where_it_covers(data, folder):
    coarse = context(folder, (150.0, 30.0))["ebv_sfd"][0]
    skysieve(
        "catalogs",
        "add",
        data / "catalogs/native/SFD_dust_4096_ngp_cutout.fits",
        "--role",
        "dust",
        "--catalogs",
        folder,
    )
    found = context(folder, (204.17470, -29.960283), (205.40142, -33.098216), (150.0, 30.0))
    assert list(found["ebv_sfd"]) == pytest.approx([0.0774, 0.0539, coarse], abs=1e-4)


@pytest.mark.parametrize(
    ("name", "ra", "dec"),
    [
        ("bzcat_excerpt.csv", 0.33950, -0.19442),
        ("3hsp_excerpt.csv", 0.31821, 29.59278),
        ("vizier_3lac_excerpt.tsv", 0.32510, -7.77415),
    ],
)
def test_catalogues_load_as_they_are_downloaded(data, folder, name, ra, dec):
    skysieve("catalogs", "add", data / "catalogs/native" / name, "--role", "agn", "--catalogs", folder)
    assert context(folder, (ra, dec))["agn_sep_arcsec"][0] < 0.1


def test_a_row_with_no_position_and_a_column_of_the_same_name_are_kept(folder):
    found = context(folder, (None, None, 0.1), (11.4, 42.0, 0.2), columns=("ra_deg", "dec", "redshift"))
    assert list(found["input_redshift"]) == [0.1, 0.2]
    assert (list(found["star_status"]), np.isnan(found["ebv_sfd"][0])) == (["not-looked-up", "nothing-there"], True)


@pytest.mark.parametrize(
    ("role", "rows", "named"),
    [
        ("galaxies", "ra_deg,dec,major\n1,2,3\n", "unit is not stated"),
        ("galaxies", "ra_deg,dec,redshift\n1,2,4500\n", "row 1, column 'redshift'"),
        ("transients", "ra_deg,dec\n1,2\n", "needs a column named reported_mjd"),
        ("dust", "ebv\n1\n2\n", "not a whole HEALPix map"),
    ],
)
def test_a_bad_catalogue_is_refused_and_nothing_is_added(folder, role, rows, named):
    assert named in add(folder, role, rows, fails=True)
    assert list(folder.iterdir()) == []


def test_catalogues_are_listed_replaced_and_removed_and_messages_name_the_version(folder):
    versions = []
    for ra in (150, 151):
        add(folder, "radio", f"name,ra_deg,dec\nloud,{ra},30\n")
        (message,) = Bench(folder).feed(ztf_packet())
        versions.append(message["catalogs_version"])
        assert message["radio_status"] == ("matched" if ra == 150 else "nothing-there")
    assert len(set(versions)) == 2
    assert skysieve("catalogs", "list", "--catalogs", folder).count("mine.csv") == 1
    skysieve("catalogs", "remove", "mine", "--catalogs", folder)
    assert "mine" not in skysieve("catalogs", "list", "--catalogs", folder)


def test_a_table_in_parts_is_the_same_as_a_whole_one(tmp_path, monkeypatch):
    (path := tmp_path / "in.csv").write_text("note,ra_deg,dec_deg\n,150,40\n,,\nM31,10.6847,41.269\n")
    skysieve("context", path, "--out", tmp_path / "whole.csv")
    monkeypatch.setattr("skysieve.context.table.PART_ROWS", 2)
    skysieve("context", path, "--out", tmp_path / "parts.csv")
    assert "NGC0224" in (whole := (tmp_path / "whole.csv").read_text())
    assert (tmp_path / "parts.csv").read_text() == whole


def test_parquet_may_hold_names_as_bytes_and_lists_of_ids(folder, tmp_path):
    table = pd.DataFrame({"name": [b"SS Cyg ", None], "match_id": [[1, 2], []], "ra_deg": [150, 151], "dec_deg": 30})
    table.to_parquet(path := tmp_path / "mine.parquet")
    skysieve("catalogs", "add", path, "--role", "variables", "--catalogs", folder)
    skysieve("context", path, "--catalogs", folder, "--out", tmp_path / "out.parquet")
    found = pd.read_parquet(tmp_path / "out.parquet")
    assert list(found["variable_name"]) == ["SS Cyg", "unnamed, in mine"]
    assert list(map(list, found["match_id"])) == [[1, 2], []]
    table.assign(name=b"\xff").to_parquet(path)
    assert "holds bytes" in skysieve("catalogs", "add", path, "--role", "variables", "--catalogs", folder, fails=True)
