"""Angles, times and ids are read right or refused by name."""

import numpy as np
import pandas as pd
import pytest
from astropy import units
from astropy.table import Table

from skysieve.base.errors import SkysieveError
from skysieve.base.tables import TIME_NAMES, identifiers, positions, read_table, time_column, times_days, times_mjd
from skysieve.consumers.photometry import photometry_of
from skysieve.consumers.stars.files import read_curves
from skysieve.consumers.stars.tables import star_labels
from skysieve.context.add import read_catalogue
from skysieve.context.catalogs import NO_CATALOGS
from skysieve.context.roles import Role
from skysieve.context.table import with_context
from skysieve.context.watchlist import read_watchlist
from skysieve.review.crowd.files import group_outliers
from skysieve.training.stars.votes import labelled_curves
from tests.base.test_tables import saved

ZEROED = "2531470123456780000\n2531470123456790000\n2531470123456800000"


def times(path, read=times_mjd):
    table = read_table(path)
    return read(table, time_column(table, TIME_NAMES, path), path)


@pytest.mark.parametrize(
    "content",
    [
        "R.A. (J2000) [hours],Decl. [°]\n12.5,-0.5",
        "RA (hr),Dec (decimal degrees)\n12.5,-0.5",
        "RAh,DEdeg\n12.5,-0.5",
        "RA/deg,Dec/deg\n187.5,\u20130.5",
        "ra_rad,dec_rad\n3.272492347,-0.008726646",
        "ra,dec\nhours,degrees\n12.5,-0.5",
        "ra,dec\n[h],[deg]\n12.5,-0.5",
        "ra,dec\n12.5h,-0.5°",
        "ra,dec\n187.5 deg,-30 arcmin",
        "RAhms,DEdms\n12 30 00,-00°30\u201900\u201d",
        "RA (hh:mm:ss),Dec (dd:mm:ss)\n12:30:00,-00:30:00",
        "ra,dec\nd:m:s,d:m:s\n187:30:00,-00:30:00",
        "ra,dec\n187d30m00s,-0d30m",
    ],
)
def test_an_angle_is_read_in_the_unit_that_its_name_header_or_cell_states(tmp_path, content):
    path = saved(tmp_path, content)
    np.testing.assert_allclose(positions(read_table(path), path), [[187.5], [-0.5]], rtol=1e-7)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("ra,dec\n12.5,12\n0.7,41\n22.1,-30", "hours or degrees"),
        ("ra,dec\n12.5,+12:23:28", "hours or degrees"),
        ("ra,dec\n12.5,12", "hours or degrees"),
        ("ra,dec\n10.7,41\n10.1,40\n11.5,42", "hours or degrees"),
        ("ra,dec,equinox\n187,12,2000\n187,12,1950", "row 2, column 'equinox'.*not J2000"),
        ("ra,dec,epoch\n187,12,B1950", "not J2000"),
        ("ra_hms,dec_dms\n001230.0,+001200", "not sexagesimal"),
        ("ra_h,ra_m,ra_s,dec_deg,dec_m,dec_s\n12,30,0,5,30,0", "other columns"),
        ("ra_deg,dec_deg\nhours,deg\n12.5,1", "its unit is hours"),
        ("ra,dec\n[turns],[deg]\n0.5,1", "'.turns.' is not one of"),
        ("RA (B1950),Dec (B1950)\n187.5,1", "needs a column named ra_deg or ra"),
    ],
)
def test_an_angle_that_could_be_two_things_is_refused(tmp_path, content, cause):
    path = saved(tmp_path, content)
    with pytest.raises(SkysieveError, match=cause):
        positions(read_table(path), path)


@pytest.mark.parametrize("content", ["ra,dec\n10.7,41\n25,40", "ra_deg,dec\n10.7,41", "RA,Dec,duJy\n10.7,41,9"])
def test_small_right_ascensions_are_degrees_beside_large_ones_by_name_or_by_archive(tmp_path, content):
    path = saved(tmp_path, content)
    assert positions(read_table(path), path)[0][0] == 10.7


@pytest.mark.parametrize("format", ["ascii.ecsv", "votable", "fits", "ascii.ipac", "parquet"])
def test_units_in_a_files_header_are_heeded(tmp_path, format):
    table = Table({"name": ["M 87"], "ra": [12.5] * units.h, "dec": [-0.5] * units.deg, "radius": [2] * units.arcmin})
    table["radius"].description = "A description long enough to be wrapped, with a comma and a name: in it. " * 3
    table.write(path := tmp_path / "list", format=format)
    assert read_watchlist(path, 1).to_numpy().tolist() == [["M 87", 187.5, -0.5, 120]]


@pytest.mark.parametrize(
    ("name", "cell"),
    [("r_arcsec", "90"), ("rad_arcmin", "1.5"), ("Radius (')", "1.5"), ("rad", "1.5'"), ("MatchRadiusDeg", "0.025")],
)
def test_a_radius_is_found_in_watchlists_and_catalogues(tmp_path, name, cell):
    path = saved(tmp_path, f"ra_deg,dec,r,{name}\n10,20,17.5,{cell}\n11,20,17.5,\n")
    assert list(read_watchlist(path, 2)["reach_arcsec"]) == pytest.approx([90, 2])
    assert read_catalogue(path, Role.AGN)[0]["radius_arcsec"][0] == pytest.approx(90)


def test_a_radius_with_no_unit_is_refused(tmp_path):
    with pytest.raises(SkysieveError, match="'rad': the unit is not stated"):
        read_watchlist(saved(tmp_path, "ra_deg,dec,rad\n10,20,5\n"), 2)


@pytest.mark.parametrize("rest", ["Period (h)\n10,20,12", "period\ndeg,deg,min\n10,20,720", "period\n10,20,0.5"])
def test_a_catalogues_period_becomes_days(tmp_path, rest):
    assert read_catalogue(saved(tmp_path, f"ra_deg,dec,{rest}"), Role.VARIABLES)[0]["period_days"][0] == pytest.approx(
        0.5
    )


@pytest.mark.parametrize(
    "content",
    [
        "MJD (d),x\n2460340.75,1",
        "HJD,x\n2460340.75,1",
        "JD-2450000,x\n10340.75,1",
        "HJD - 2400000 (days),x\n60340.75,1",
        "JD-2400000.5,x\n60340.25,1",
        "btjd,x\n3340.75,1",
        'time,x\n"[BJD - 2457000, days]",\n3340.75,1',
        "time,x\n60340.25,1",
        "Date (UT),x\n2024 Jan. 31.25,1",
        "Date,Time\n2024-01-31,06:00:00",
        "date,UT\n20240131,06:00 UT",
        "date,x\n1/31/2024 6:00 AM,1",
        "date,x\n31 Jan 2024 08:00 UTC+2,1",
    ],
)
def test_a_time_is_read_as_its_column_says(tmp_path, content):
    assert times(saved(tmp_path, content)) == pytest.approx([60340.25], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "cell", "cause"),
    [
        ("jd", "60340.75", "too small for a Julian date"),
        ("hjd", "10340.75", "too small for a Julian date"),
        ("date", "45322", "spreadsheet's date"),
        ("time", "3340.75", "shortened JD"),
        ("time", "1706680800", "not an MJD"),
        ("date", "2024-01", "not an MJD"),
        ("date", "31-Jan-24", "not an MJD"),
        ("date", "31 Jan 2024 01:00 EST", "not an MJD"),
    ],
)
def test_a_time_that_could_be_two_things_is_refused(tmp_path, name, cell, cause):
    with pytest.raises(SkysieveError, match=f"row 1, column '{name}': '{cell}' .*{cause}"):
        times(saved(tmp_path, f"{name},x\n{cell},1\n"))


@pytest.mark.parametrize(
    "content", ["hjd,x\n8000,1\n8001,1", "Time (h),x\n0,1\n24,1", "date,x\n20240131,1\n20240201,1"]
)
def test_times_for_a_period_need_a_unit_but_no_zero(tmp_path, content):
    assert np.diff(times(saved(tmp_path, content), times_days)) == pytest.approx([1])


def test_a_time_of_day_is_never_dropped(tmp_path):
    with pytest.raises(SkysieveError, match=r"column 'ut': '6\.5' is not a time of day"):
        times(saved(tmp_path, "date,ut\n2024-01-31,6.5\n"))


@pytest.mark.parametrize("cells", ["2.53147E+18\n7", "1.23457E+11\n7", "2.53147E+18\nZTF24a", ZEROED])
def test_ids_that_a_spreadsheet_rounded_are_refused(tmp_path, cells):
    path = saved(tmp_path, "id,x\n" + cells.replace("\n", ",1\n") + ",1\n")
    with pytest.raises(SkysieveError, match=r"row 1, column 'id'.*lost digits"):
        identifiers(read_table(path), "id", path)


@pytest.mark.parametrize("cells", [ZEROED[:39], f"{ZEROED}\n2531470123456800001"])
def test_a_few_long_ids_may_end_in_zeros(tmp_path, cells):
    path = saved(tmp_path, f"id\n{cells}\n")
    assert list(identifiers(read_table(path), "id", path).astype("str")) == cells.split()


@pytest.mark.parametrize(
    "read",
    [
        lambda path: read_watchlist(path, 2),
        lambda path: read_catalogue(path, Role.AGN),
        lambda path: with_context(path, NO_CATALOGS),
        lambda path: group_outliers(path, 5, ["ra_deg"]),
    ],
)
def test_no_command_takes_back_a_table_of_ours_with_rounded_ids(tmp_path, read):
    with pytest.raises(SkysieveError, match=r"row 1, column 'object_id'.*lost digits"):
        read(saved(tmp_path, "object_id,ra_deg,dec_deg,host_name,anomaly\n1.23457E+18,150,30,M 1,1\n"))


@pytest.mark.parametrize("cell", ["inf", '"261,136,679"', "261.136.679", "1\xa0234"])
def test_ids_that_would_silently_match_nothing_are_refused(tmp_path, cell):
    with pytest.raises(SkysieveError, match="row 1, column 'id'"):
        identifiers(read_table(path := saved(tmp_path, f"id,x\n{cell},1\n7,1\n")), "id", path)


def test_junk_by_another_name_is_not_taken_for_a_variable(tmp_path):
    with pytest.raises(SkysieveError, match="row 2, column 'label': 'Bogus' would count as a real"):
        labelled_curves([], saved(tmp_path, "id,label\na,JUNK\nb,Bogus\nc,\n"))


def test_a_star_cannot_have_two_labels(tmp_path):
    table = read_table(path := saved(tmp_path, "id,label\na,\na,junk\nb,rr\na,junk\nb,junk\n"))
    assert star_labels(table[:4], "id", table["label"][:4], path) == {"a": "junk", "b": "rr"}
    with pytest.raises(SkysieveError, match="row 5, column 'id': 'b' has another label"):
        star_labels(table, "id", table["label"], path)


def test_bytes_are_no_numbers(tmp_path):
    pd.DataFrame({"ra": [b"\xff"], "dec": [1.0]}).to_parquet(path := tmp_path / "table.parquet")
    with pytest.raises(SkysieveError, match="column 'ra': it holds bytes"):
        positions(read_table(path), path)


def test_a_votable_nested_past_all_reason_is_refused(tmp_path):
    content = f'<VOTABLE version="1.4">{"<RESOURCE>" * 3000}{"</RESOURCE>" * 3000}</VOTABLE>'
    with pytest.raises(SkysieveError, match=r"damaged.*recursion"):
        read_table(saved(tmp_path, content))


@pytest.mark.parametrize(("unit", "days"), [("s", 0.5 / 86_400), ("h", 0.5 / 24), ("d", 0.5)])
def test_a_stars_times_are_read_in_their_unit(tmp_path, unit, days):
    (curve,) = read_curves(saved(tmp_path, f"time ({unit}),mag\n" + "".join(f"{at / 2},15\n" for at in range(40))))
    assert np.diff(curve.time_days) == pytest.approx(days)


def test_stars_with_rounded_ids_are_not_merged(tmp_path):
    with pytest.raises(SkysieveError, match="lost digits"):
        list(read_curves(saved(tmp_path, "id,mjd,mag\n1.23457E+18,60000,15\n1.23457E+18,60001,15\n")))


def test_ids_written_as_floats_are_the_whole_numbers(tmp_path):
    path = saved(tmp_path, "id,x\n1001.0,1\n123456789012.0,1\n")
    assert list(identifiers(read_table(path), "id", path).astype("str")) == ["1001", "123456789012"]


@pytest.mark.parametrize(
    ("name", "limit", "detection"),
    [("x", ">20.5,", "18,"), ("limit", "20.5,Y", "18,N"), ("limit", ",20.5", "18,21"), ("detected", "20.5,0", "18,1")],
)
def test_a_limit_is_never_taken_for_a_detection(tmp_path, name, limit, detection):
    content = f"mjd,filter,Mag (AB),{name}\n60000,zg,{limit}\n60001,ZTF r,{detection}\n"
    curve = photometry_of("any", saved(tmp_path, content))
    assert list(curve.detected) == [False, True]


@pytest.mark.parametrize(
    ("name", "limit", "detection"),
    [
        *((name, "yes", "no") for name in ("Upper limit?", "is_limit?", "**Limit**:", "UL (y/n)", "uplim", "nondet")),
        *((name, "no", "yes") for name in ("Detected?", "detection", "Detected? [Y/N]")),
        ("l_mag", ">", ""),
        ("type", "Upper limit", "detection"),
    ],
)
def test_a_limit_flag_is_found_however_it_is_written(tmp_path, name, limit, detection):
    content = f"MJD:,filt,mag*,{name}\n60000,g,20.5,{limit}\n60001,r,18,{detection}\n"
    assert list(photometry_of("any", saved(tmp_path, content)).detected) == [False, True]


def test_a_flag_of_unclear_sense_is_refused_unless_a_clear_one_is_there(tmp_path):
    content = "mjd,band,mag,preliminary,above_limit\n60000,g,20.5,1,0\n"
    with pytest.raises(SkysieveError, match="'above_limit': it may mark upper limits"):
        photometry_of("any", saved(tmp_path, content))
    assert photometry_of("any", saved(tmp_path, content.replace("preliminary", "detected"))).detected.all()


@pytest.mark.parametrize("read", [times_mjd, times_days])
@pytest.mark.parametrize("cells", ["2.46E+06 2.46E+06", "2460000 2460000", "6,10E+04 61001,5", "2.46034e+06 2460341.5"])
def test_rounded_times_are_refused(tmp_path, cells, read):
    with pytest.raises(SkysieveError, match=r"row 1, column 'mjd'.*lost digits"):
        times(saved(tmp_path, "mjd;x\n" + "".join(f"{cell};1\n" for cell in cells.split())), read)


def test_times_in_full_may_be_round_or_have_an_exponent(tmp_path):
    assert list(times(saved(tmp_path, "jd,x\n2460000,1\n2.46000075e+06,1\n"))) == [59999.5, 60000.25]


@pytest.mark.parametrize("header", ["ra_deg,dec", "RA (deg),dec", "ra,dec\ndeg,deg"])
def test_sexagesimal_said_to_be_degrees_needs_marks_or_a_value_above_24(tmp_path, header):
    def ra_deg(*cells):
        path = saved(tmp_path, header + "".join(f"\n{cell},1" for cell in cells))
        return list(positions(read_table(path), path)[0])

    with pytest.raises(SkysieveError, match=r"row 2.*'15:30:00' looks like hours.*ra_dms"):
        ra_deg("187.5", "15:30:00")
    assert ra_deg("15:30:00", "187 30 00") == [15.5, 187.5]
    assert ra_deg("15h30m00s", "15d30\u2032") == [232.5, 15.5]


@pytest.mark.parametrize("name", ["id", "Name", "objectId", "subject"])
@pytest.mark.parametrize("ids", ["1.10 1.1", "007 1e5", "0000000000000001 1.0", "+5 5", "1 1.0"])
def test_ids_stay_as_typed(tmp_path, name, ids):
    path = saved(tmp_path, f"{name},ra,dec\n" + "".join(f"{each},150,30\n" for each in ids.split()))
    assert list(identifiers(read_table(path), name, path)) == ids.split()
    assert list(read_table(path)[name]) == ids.split()
