import gzip

import astropy.units as u
import numpy as np
import pytest
from astropy.table import Table
from mocpy import MOC
from scipy.stats import norm

from skysieve.base.errors import SkysieveError
from skysieve.base.sky import separation_arcsec, shifted_deg
from skysieve.context.regions import Area, Sightings, match_areas
from skysieve.context.sky_maps import SkyMap, read_notice, read_sky_map
from skysieve.context.watchlist import Watchlist, read_watchlist
from tests.sky_maps import density, fits_bytes, notice, sky_map


def scattered(ra_deg, dec_deg, spread_deg, count=20_000):
    return shifted_deg(ra_deg, dec_deg, *np.random.default_rng(0).normal(0, 3600 * spread_deg, (2, count)))


def matched(found, ra_deg, dec_deg, mjd=61000.5, redshift=np.nan, level=0.9):
    areas = [Area.cut(SkyMap.from_bytes(each.to_bytes()), level, np.nan, 14, 3) for each in found]
    return match_areas(areas, Sightings.at(*np.broadcast_arrays(np.atleast_1d(ra_deg), dec_deg, mjd, redshift)))


def saved(path, content):
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("centre", [(150.3, 30.1), (0.1, -5.0), (10.0, 89.0)])
def test_a_credible_region_is_mocpys_and_its_levels_are_the_gaussians(tmp_path, centre):
    path = saved(tmp_path / "a.multiorder.fits", sky_map(*centre))
    ra_deg, dec_deg = scattered(*centre, 4)
    area, level = matched([read_sky_map(path)], ra_deg, dec_deg)
    theirs = MOC.from_multiordermap_fits_file(path, cumul_to=0.9).contains_lonlat(ra_deg * u.deg, dec_deg * u.deg)
    assert 0.5 < theirs.mean() < 0.9
    assert (area[theirs] == 0).all()
    assert (level[(area == 0) & ~theirs] > 0.9).all()  # the cell that completes the 90%, which mocpy leaves out
    exact = 1 - np.exp(-((separation_arcsec(*centre, ra_deg, dec_deg) / 3600 / 3) ** 2) / 2)
    assert np.abs(level - exact)[area == 0].mean() < 0.02


@pytest.mark.parametrize("ordering", ["ring", "nested"])
def test_a_flat_gzipped_map_gives_the_same_region(tmp_path, ordering):
    probability = density(6, np.arange(12 * 4**6), 150.0, 30.0, 3.0, ordering).reshape(-1, 1024)
    content = gzip.compress(fits_bytes({"PROB": probability}, ORDERING=ordering.upper()))
    found = read_sky_map(saved(tmp_path / "bayestar.fits.gz", content))
    assert found.name == "bayestar"
    assert matched([found], 150.0, [30, 35.5, 37.5, -30])[0].tolist() == [0, 0, -1, -1]


@pytest.mark.parametrize("file_format", ["fits", "json", "ascii"])
def test_a_moc_holds_what_mocpy_says_at_any_time(tmp_path, file_format):
    moc = MOC.from_cone(lon=359.5 * u.deg, lat=2 * u.deg, radius=2 * u.deg, max_depth=10)
    moc.save(tmp_path / "field", file_format)
    ra_deg, dec_deg = scattered(0.0, 0.0, 3)
    area, level = matched([read_sky_map(tmp_path / "field")], ra_deg, dec_deg, mjd=50_000.0)
    assert ((area == 0) == moc.contains_lonlat(ra_deg * u.deg, dec_deg * u.deg)).all()
    assert np.isnan(level).all()


def test_time_and_distance_exclude_but_an_unknown_distance_does_not():
    found = read_notice(notice(distance_mpc=100))
    assert matched([found], 150.0, 30.0, mjd=[60999.99, 61000.01, 61013.9, 61014.1])[0].tolist() == [-1, 0, 0, -1]
    assert matched([found], 150.0, 30.0, redshift=[0.01, 0.023, 0.05, np.nan])[0].tolist() == [-1, 0, -1, 0]


@pytest.mark.parametrize(("mu", "sigma"), [(100.0, 10.0), (20.0, 50.0), (-300.0, 60.0)])
def test_a_cells_distance_is_the_mean_and_spread_of_its_density(tmp_path, mu, sigma):
    columns = {"UNIQ": [4, 5], "PROBDENSITY": [0.5, 0.4], "DISTMU": [mu, np.inf], "DISTSIGMA": [sigma, 1.0]}
    cells = read_sky_map(saved(tmp_path / "a.fits", fits_bytes(columns, ORDERING="NUNIQ"))).cells
    r = np.linspace(0, 1000, 100_000)
    weights = r**2 * norm.pdf(r, mu, sigma)
    mean = np.average(r, weights=weights)
    assert cells["distance_mpc"] == pytest.approx([mean, np.nan], rel=1e-4, nan_ok=True)
    assert cells["distance_err_mpc"][0] == pytest.approx(np.average((r - mean) ** 2, weights=weights) ** 0.5, rel=1e-4)


def test_of_two_maps_the_one_with_the_lesser_level_is_named():
    maps = [read_notice(notice(dec_deg=dec_deg)) for dec_deg in (30, 33)] + [read_notice(notice("RETRACTION"))]
    assert matched(maps, 150.0, [30.5, 32.5, 60])[0].tolist() == [0, 1, -1]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "bad.fits"),
        (b"ra,dec\n1,2\n", "bad.fits"),
        (sky_map()[:9000], "bad.fits"),
        (sky_map()[:2880], "no table"),
        (fits_bytes({"ra": [1.0]}), "PROBDENSITY"),
        (fits_bytes({"UNIQ": [4], "PROBDENSITY": [0.0]}), "no probability"),
        (fits_bytes({"UNIQ": [1], "PROBDENSITY": [1.0]}), "UNIQ"),
        (fits_bytes({"PROB": np.ones(12)}, ORDERING="RING", COORDSYS="G"), "equatorial"),
        (notice().replace(b'"time"', b'"when"'), "event.time"),
    ],
    ids=range(9),
)
def test_a_bad_map_is_refused_with_its_cause(tmp_path, content, words):
    with pytest.raises(SkysieveError, match=words):
        read_sky_map(saved(tmp_path / "bad.fits", content))


@pytest.mark.parametrize("centre", [(0.0, 0.0), (200.0, 89.999)])
def test_a_watchlist_gives_the_nearest_row_whose_own_circle_holds_the_position(tmp_path, centre):
    ra_deg, dec_deg = scattered(*centre, 0.05, 1300)
    radius_arcsec = np.random.default_rng(1).uniform(1, 30, 300)
    Table({"ra": ra_deg[:300], "dec": dec_deg[:300], "radius_arcsec": radius_arcsec}).write(tmp_path / "list.csv")
    row, _ = Watchlist.build(read_watchlist(tmp_path / "list.csv", 2)).match(ra_deg[300:], dec_deg[300:])
    sep_arcsec = separation_arcsec(ra_deg[:300], dec_deg[:300], ra_deg[300:, None], dec_deg[300:, None])
    sep_arcsec[sep_arcsec > radius_arcsec] = np.inf
    assert (row == np.where(np.isinf(sep_arcsec).all(axis=1), -1, sep_arcsec.argmin(axis=1))).all()
    assert 100 < (row >= 0).sum() < 900


@pytest.mark.parametrize("file_format", ["csv", "fits", "votable"])
def test_a_watchlist_may_be_sexagesimal_with_radii_in_any_stated_unit(tmp_path, file_format):
    table = Table({"Name": ["one", "two"], "RA": ["10:00:00", "10 04 00.0"], "Dec": ["-00:30:00", "+30 00 00"]})
    table["radius_arcmin" if file_format == "csv" else "radius"] = [0.5, np.nan] * u.arcmin
    table.write(tmp_path / "list", format=file_format)
    watchlist = Watchlist.build(read_watchlist(tmp_path / "list", 2))
    row, sep_arcsec = watchlist.match(
        np.array([150.0, 151, 151]), np.array([-0.5, 30, 30]) + np.array([29, 1, 3]) / 3600
    )
    assert watchlist.names_of(row).tolist() == ["one", "two", None]
    assert sep_arcsec[:2] == pytest.approx([29, 1])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ra_deg,dec,radius\n1,2,3\n", "unit is not stated"),
        ("ra_deg,dec,radius_arcsec\n1,2,-3\n", "row 1"),
        ("name,ra_deg,dec\na,,\n", "no row with a position"),
        ("ra_deg,dec,radius_deg\n" + "".join(f"{ra},0,30\n" for ra in range(99)), "times over"),
    ],
    ids=range(4),
)
def test_a_bad_watchlist_is_refused_with_its_cause(tmp_path, text, words):
    with pytest.raises(SkysieveError, match=words):
        read_watchlist(saved(tmp_path / "list.csv", text.encode()), 2)
