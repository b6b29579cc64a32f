import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from distributed import Client, LocalCluster

from skysieve.broker.stars import bulk, chunks
from skysieve.broker.stars.known import KnownVariables
from skysieve.training.stars import space
from tests.offline import skysieve
from tests.stars import algol, constant, rr_lyrae, star_table

STARS = [star_table("rr", rr_lyrae, 0.5612), star_table("ea", algol, 1.7321), star_table("flat", constant, 1)]


def classify(folder, *arguments):
    printed = skysieve("stars", "classify", *arguments, "--out", folder / "out.parquet")
    return pd.read_parquet(folder / "out.parquet").set_index("id"), printed


def write_sector(path, tic, sector, signal):
    """In the layout of SPOC's files, at 10 minutes."""
    time_days = 1325 + 27.4 * sector + np.arange(0, 27, 1 / 144)
    flux = 1e4 * (1 + signal(time_days) + np.random.default_rng(sector).normal(0, 3e-4, len(time_days)))
    quality = np.where(np.abs(time_days - time_days.mean()) < 0.7, 8, 0)
    flux[quality > 0] *= 1.001
    rows = np.rec.fromarrays([time_days, flux, quality], names="TIME,PDCSAP_FLUX,QUALITY")
    header = fits.Header({"TICID": tic, "SECTOR": sector, "TEFF": 2 * 5772, "RADIUS": 2, "RA_OBJ": None})
    fits.HDUList([fits.PrimaryHDU(np.zeros((5, 5)), header), fits.BinTableHDU(rows)]).writeto(path)


def scuti(time_days):
    return sum(
        size * np.sin(2 * np.pi * per_day * time_days) for size, per_day in ((4e-3, 11.3), (2e-3, 14.1), (1e-3, 9.2))
    )


def test_a_folder_becomes_a_catalogue_and_what_cannot_be_read_is_listed(tmp_path):
    for table in STARS:
        table.drop(columns="id").to_csv(tmp_path / f"{table['id'][0]}.csv", index=False)
    STARS[0][:5].assign(id="few").to_csv(tmp_path / "few.csv")
    (tmp_path / "notes.txt").write_text("a,b\n1,2\n")
    (tmp_path / "tess").mkdir()
    for tic, sector, signal in ((7, 1, scuti), (7, 14, scuti), (8, 1, constant)):
        write_sector(tmp_path / "tess" / f"{sector}-{tic}.fits", tic, sector, signal)
    (tmp_path / "tess" / "cut.fits").write_bytes((tmp_path / "tess" / "1-7.fits").read_bytes()[:9000])

    for _ in range(2):  # the second run finds the first one's output among its input
        stars, printed = classify(tmp_path, tmp_path)
        assert stars["top_class"].to_dict() == {
            "ea": "ECL", "flat": "JUNK", "rr": "RRAB", "TIC 7": "DSCT_BCEP", "TIC 8": "INSTRUMENT",
        }  # fmt: skip
        assert "3 could not be classified" in printed
    causes = " ".join(pd.read_csv(tmp_path / "out.unreadable.csv")["cause"])
    assert all(words in causes for words in ("5 usable points", "notes.txt needs a column", "cut.fits: it is damaged"))
    assert stars.loc["TIC 7", ["sectors", "luminosity_sun", "class_checked"]].tolist() == ["1 14", 64, True]
    assert stars.loc["TIC 7", ["frequency_per_day", "amplitude_mag"]].tolist() == pytest.approx([11.3, 4e-3], rel=0.03)
    assert not stars["class_checked"]["TIC 8"]
    assert stars["is_new"].isna().all()
    assert list(classify(tmp_path, tmp_path / "tess", "--by-sector")[0]["sector"]) == [1, 14, 1]


def test_known_variables_mark_discoveries_and_disagreements_and_parallaxes_give_plots(tmp_path):
    pd.concat([*STARS, STARS[0].assign(id="new"), STARS[0].assign(id="nowhere")]).to_parquet(
        tmp_path / "curves.parquet"
    )
    (tmp_path / "objects.csv").write_text(
        "id,ra,dec,parallax,phot_g_mean_mag,bp_rp\nrr,10,0,1,11,0.5\nea,20,0,-1,15,1\nflat,30,0,,,\nnew,40,0,,,\n"
    )
    (tmp_path / "vsx.csv").write_text(
        "Name,ra,dec,Type,Period\nA,10,0.004,RRAB/BL,0.5611\nB,20,0,DSCT,0.866\nC,40,0.005,M,9:\n"
    )
    catalogs = "--catalogs", tmp_path / "catalogs"
    skysieve("catalogs", "add", tmp_path / "vsx.csv", "--role", "variables", *catalogs)
    flags = "--objects", tmp_path / "objects.csv", "--plots", tmp_path / "plots", *catalogs
    stars = classify(tmp_path, tmp_path / "curves.parquet", *flags)[0]
    marks = stars[["is_new", "class_differs", "period_differs"]].astype("Float64").fillna(-1).to_numpy().tolist()
    assert marks == [[0, 0, 0], [0, 1, 1], [0, -1, -1], [1, -1, -1], [-1, -1, -1]]
    assert stars["abs_g_mag"].dropna().to_dict() == {"rr": 1}
    assert len(list((tmp_path / "plots").glob("*.png"))) == 2


def test_other_spellings_of_a_table_give_the_same_answer(tmp_path):
    STARS[0].to_csv(tmp_path / "plain.csv", index=False)
    other = STARS[0].assign(mjd=STARS[0]["mjd"] + 2_400_000.5).set_axis(["Name", "HJD", "Mag", "Mag Error"], axis=1)
    text = other[::-1].to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "other.csv").write_text(f"My star\n\n{text};;;\n")
    (tmp_path / "limits.csv").write_text(
        f"{STARS[0].to_csv(index=False)}rr,58000.1,>13.7,99.990\nrr,58001.1,99.990,99.990\n"
    )
    stars = classify(tmp_path, tmp_path)[0]
    assert (list(stars["n_points"]), list(stars["period_days"])) == ([250] * 3, pytest.approx([0.5612] * 3, rel=1e-4))


def test_fluxes_and_times_that_would_give_a_wrong_answer_are_listed_with_the_cause(tmp_path):
    star, time_days = STARS[0], np.arange(0, 27, 1 / 48)
    flux = 10 ** (-0.4 * (star["mag"] - 23.9))
    tables = {
        "total": {"mjd": star["mjd"], "flux": flux},
        "difference": {"mjd": star["mjd"], "flux": flux - flux.quantile(0.2)},
        "seconds": {"time": star["mjd"] * 86_400, "mag": star["mag"]},
        "relative": {"time": time_days, "flux": scuti(time_days) + 1e-3},
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(tmp_path / f"{name}.csv", index=False)
    assert classify(tmp_path, tmp_path)[0]["top_class"].to_dict() == {"total": "RRAB"}
    cause = {Path(row.file).stem: row.cause for row in pd.read_csv(tmp_path / "out.unreadable.csv").itertuples()}
    assert "20% of its fluxes are negative" in cause["difference"]
    assert "is not in days" in cause["seconds"]
    assert "If the mean was subtracted" in cause["relative"]


def test_the_filters_and_flags_of_ztfs_light_curves_are_read(tmp_path):
    row = np.arange(250)
    table = STARS[0].assign(filtercode=np.where(row % 2, "zg", "zr"), catflags=np.where(row < 30, 32768, 0))
    table.assign(mag=table["mag"] + row % 2).to_csv(tmp_path / "irsa.csv", index=False)
    star = classify(tmp_path, tmp_path)[0].loc["rr"]
    assert (star["top_class"], star["n_points"], star["string_p"] < 0.1) == ("RRAB", 220, True)


def test_stars_that_share_only_the_name_of_a_file_are_not_averaged(tmp_path):
    time_days = np.arange(0, 54, 1 / 48)
    for signal in (constant, scuti):
        (tmp_path / signal.__name__).mkdir()
        flux = 1 + signal(time_days) + np.random.default_rng(0).normal(0, 2e-4, len(time_days))
        pd.DataFrame({"time": time_days, "flux": flux}).to_csv(tmp_path / signal.__name__ / "lc.csv", index=False)
    stars = classify(tmp_path, tmp_path)[0]
    assert stars[["top_class", "sectors"]].to_numpy().tolist() == [["INSTRUMENT", "0 1"], ["DSCT_BCEP", "0 1"]]


def test_a_harmonic_of_a_known_orbit_is_no_disagreement_from_tess_alone(tmp_path):
    (tmp_path / "vsx.csv").write_text("Name,ra_deg,dec,Type,Period\nA,10,0,EA,8.4\nB,20,0,RR01,0.4\n")
    skysieve("catalogs", "add", tmp_path / "vsx.csv", "--role", "variables", "--catalogs", tmp_path / "catalogs")
    rows = [("ECLIPSE", 2.1, 10), ("ECLIPSE", 2.4, 10), ("ECLIPSE", 20, 10), ("ECL", 4.2, 10), ("RRc/RRd", 0.4, 20)]
    stars = pd.DataFrame(rows, columns=["top_class", "period_days", "ra_deg"]).assign(dec_deg=0.0)
    marks = KnownVariables(tmp_path / "catalogs").matched(stars.astype({"ra_deg": float}))
    assert list(marks["period_differs"]) == [False, True, True, True, False]
    assert not marks["class_differs"].any()


@pytest.fixture
def many(tmp_path, monkeypatch):
    """Twelve chunks of two stars each."""
    monkeypatch.setattr(chunks, "CHUNK_CURVES", 2)
    (folder := tmp_path / "curves").mkdir()
    for number in range(24):
        star_table(f"{number:02}a", rr_lyrae, 0.55 + number / 300, 80, 200, number).to_csv(folder / f"{number:02}.csv")
    return folder


def test_an_interrupted_run_goes_on_and_redoes_a_file_that_changed(tmp_path, many, monkeypatch):
    keep = bulk.Parts.keep

    def keep_three(parts, result):
        keep(parts, result)
        if len(parts.paths("faults")) == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(bulk.Parts, "keep", keep_three)
        skysieve("stars", "classify", many, "--out", tmp_path / "out.parquet", "--jobs", 1, fails=True)
    assert not (tmp_path / "out.parquet").exists()
    STARS[1].to_csv(many / "00.csv")
    resumed, printed = classify(tmp_path, many, "--jobs", 2)
    assert "4 curves were done by an earlier run" in printed
    assert (resumed.index[0], len(resumed)) == ("ea", 24)
    pd.testing.assert_frame_equal(resumed, classify(tmp_path, many, "--jobs", 1)[0])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["curves", "out.parquet"]


def test_a_dask_cluster_gives_the_same_catalogue_though_a_worker_is_killed(tmp_path, many, monkeypatch):
    alone, keep, killed = classify(tmp_path, many, "--jobs", 1)[0], bulk.Parts.keep, threading.Event()
    options = dict(n_workers=0, processes=False, protocol="tcp://", host="127.0.0.1", dashboard_address=None)
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny"]
        command += ["--nthreads", "1", "--host", "127.0.0.1", "--no-dashboard", "--local-directory", tmp_path]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]

        def keep_and_kill(parts, result):
            keep(parts, result)
            workers[0].kill()
            killed.set()

        try:
            client.wait_for_workers(2, timeout=120)
            monkeypatch.setattr(bulk.Parts, "keep", keep_and_kill)
            shared = classify(tmp_path, many, "--scheduler", cluster.scheduler_address)[0]
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert killed.is_set()
    pd.testing.assert_frame_equal(shared, alone)


def test_the_archives_own_files(tmp_path, data):
    stars = classify(tmp_path, data / "stars" / "native")[0]
    assert len(stars) == 6
    assert stars.loc["asassn_V765_Cas", ["subclass", "period_days"]].tolist() == [
        "EA",
        pytest.approx(1.715771, rel=1e-5),
    ]
    assert stars["sectors"]["TIC 218795833"] == "7 34"


def test_the_tess_models_are_refitted_from_a_users_labels(tmp_path, monkeypatch):
    monkeypatch.setattr(space, "MODELLED_OF_EACH_CLASS", 6)
    monkeypatch.setattr(space, "EPOCHS", 9)
    monkeypatch.setattr(space, "ROUNDS", 10)
    for tic in range(10):
        write_sector(tmp_path / f"{tic + 1}.fits", tic + 1, tic, scuti if tic % 2 else constant)
    labels = tmp_path / "labels.csv"
    train = (
        "train",
        "stars",
        "--curves",
        tmp_path,
        "--labels",
        labels,
        "--data",
        tmp_path,
        "--out",
        tmp_path / ".models",
    )
    labels.write_text("tic,label\n1,RRAB\n")
    assert "'RRAB' is not one of APERIODIC" in skysieve(*train, fails=True)
    labels.write_text(
        "tic,label\n" + "".join(f"{tic + 1},{'gdor_spb' if tic % 2 else 'instrument'}\n" for tic in range(10))
    )
    skysieve(*train)
    stars = classify(tmp_path, tmp_path / "1.fits", tmp_path / "2.fits", "--models", tmp_path / ".models")[0]
    assert stars[["top_class", "class_checked"]].to_numpy().tolist() == [["INSTRUMENT", True], ["GDOR_SPB", True]]
