"""Variable stars: the period search against three libraries, and what a curve costs from file to catalogue row."""

import resource
import threading
import time
from collections import defaultdict

import light_curve
import nifty_ls
import numpy as np
import pandas as pd
from astropy.timeseries import LombScargle

from benchmarks.pipeline import one_core
from benchmarks.rig import command_seconds
from skysieve.broker.settings import Settings
from skysieve.broker.stars.periods import PeriodWorker
from skysieve.classifiers.stars.candidates import search
from skysieve.classifiers.stars.cleaning import clean
from skysieve.classifiers.stars.ground import GroundClassifier, chosen_per_day
from skysieve.classifiers.stars.periodogram import Grid, lomb_scargle
from skysieve.consumers.stars.files import read_curves
from tests.offline import Bench
from tests.parts import DATA
from tests.stars import rr_lyrae, star_packets

GRID = Grid(0.0, 20 / 2**18, 2**18 + 1)
OF_EACH_CLASS, ASTROPY_EVERY = 30, 10
FILES = {
    "TGLC, 30 minutes": "hlsp_tglc_*-s0007-*",
    "TGLC, 10 minutes": "hlsp_tglc_*-s0034-*",
    "SPOC, 30 minutes": "hlsp_tess-spoc_*",
    "SPOC, 2 minutes": "tess2023*",
}
COPIES = 300


def report(rig):
    with one_core():
        _period_search()
        _from_files(rig.folder)
        _period_worker()


def _period_search():
    listed = (
        pd.read_parquet(DATA / "stars" / "crts_stars.parquet").groupby("label").sample(OF_EACH_CLASS, random_state=0)
    )
    period_days = dict(zip(listed["id"].astype(str), listed["period"], strict=True))
    curves = [each for each in read_curves(DATA / "stars" / "crts_points.parquet") if each.id in period_days]
    classifier, frequency = GroundClassifier.load(), GRID.at(np.arange(1, GRID.size))
    fast = light_curve.Periodogram(peaks=1, freqs=2 * np.pi * GRID.at(np.arange(GRID.size)), fast=True)
    ways = {
        "nifty-ls": lambda t, mag, weight: frequency[
            nifty_ls.lombscargle(
                t, mag, weight**-0.5, frequency[0], frequency[-1], len(frequency), nthreads=1
            ).power.argmax()
        ],
        "light-curve": lambda t, mag, _: 1 / fast(t, mag)[0],
        "astropy": lambda t, mag, weight: frequency[
            np.nanargmax(LombScargle(t, mag, weight**-0.5).power(frequency, method="fast"))
        ],
        "skysieve, periodogram": lambda *curve: GRID.at(lomb_scargle(*curve, GRID).argmax()),
    }
    ways = {name: lambda curve, way=way: way(*curve) for name, way in ways.items()}
    ways["skysieve, period search"] = lambda curve: chosen_per_day(classifier.period, [search(curve, GRID)])[0]
    seconds, cycles = defaultdict(list), defaultdict(list)
    for number, curve in enumerate([curves[0], *curves]):  # the first is to warm up
        cleaned = clean(curve)
        for name, way in ways.items():
            if name != "astropy" or number % ASTROPY_EVERY == 0:
                start_s = time.process_time()
                cycles[name].append(way(cleaned) * period_days[curve.id])
                seconds[name].append(time.process_time() - start_s)
        start_s = time.process_time()
        classifier.classify(classifier.features([clean(curve)]))
        seconds["skysieve, whole classification"].append(time.process_time() - start_s)
    print(f"{len(curves)} Catalina curves, one at a time, on 2^18 frequencies:")
    for name, each_s in seconds.items():
        off = np.abs(np.array(cycles[name][1:])[:, None] / [0.5, 1, 2] - 1).min(axis=1)
        found = f"; {np.mean(off < 0.01):.1%} of {len(off)} at the period, half or double" if len(off) else ""
        ratio = np.mean(seconds["nifty-ls"][1:]) / np.mean(each_s[1:])
        print(f"  {name}: {1e3 * np.mean(each_s[1:]):.1f} ms, {ratio:.2f}x nifty-ls's rate{found}")


def _from_files(folder):
    def cpu_seconds(path):
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        command_seconds("stars", "classify", path, "--out", folder / "stars.parquet", "--jobs", 1)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])

    print("`stars classify` on one core, less its start-up:")
    for number, (title, pattern) in enumerate(FILES.items()):
        (path,) = (DATA / "stars" / "native").glob(pattern)
        (copies := folder / f"curves-{number}").mkdir()
        for copy in range(COPIES + 1):
            (copies / f"{copy}-{path.name}").symlink_to(path.resolve())
        start_s = cpu_seconds(path)
        each_s = (cpu_seconds(copies) - start_s) / COPIES
        print(f"  {title}: {1e3 * each_s:.1f} ms a file, {1 / each_s:.0f}/s (start-up {start_s:.1f} s)")
    table = DATA / "stars" / "asas_points.parquet"
    each_s = (cpu_seconds(table) - start_s) / len(pd.read_parquet(folder / "stars.parquet"))
    print(f"  One Parquet table of ASAS curves: {1e3 * each_s:.1f} ms a curve, {1 / each_s:.0f}/s")


def _period_worker():
    bench = Bench()
    worker = PeriodWorker(bench.store, Settings(), GroundClassifier.load())
    for first, count in ((0, 1), (1, 200)):  # the first is to warm up
        bench.feed(*(star_packets(f"star{at}", rr_lyrae, 0.56, seed=at)[0] for at in range(first, first + count)))
        start_s = time.process_time()
        published = worker.run(threading.Event(), once=True)
    print(f"`stars periods`, on curves of 121 points in 300 days: {published / (time.process_time() - start_s):.0f}/s")
