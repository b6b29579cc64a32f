"""Every command that works on files, as a user types it, on small and large inputs. Prints a Markdown table."""

import json
import os
import shutil
from functools import partial

from benchmarks import command_inputs as inputs
from benchmarks import rows
from benchmarks.pipeline import one_core
from skysieve.training.reference_catalogs import add_reference_catalogs
from tests.parts import DATA
from tests.surveys import rubin_schema

FASTAVRO_FOLDER = """
import fastavro, pathlib, sys
for path in pathlib.Path(sys.argv[1]).iterdir():
    list(fastavro.reader(path.open("rb")))
"""
FASTAVRO_ARCHIVE = """
import fastavro, io, sys, tarfile
for member in (archive := tarfile.open(sys.argv[1])):
    list(fastavro.reader(io.BytesIO(archive.extractfile(member).read())))
"""
FASTAVRO_RUBIN = """
import fastavro, io, json, pathlib, sys
schema = fastavro.parse_schema(json.load(open(sys.argv[2])))
for path in pathlib.Path(sys.argv[1]).iterdir():
    fastavro.schemaless_reader(io.BytesIO(path.read_bytes()[5:]), schema)
"""
JSON_LINES = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"
PANDAS = """
import pandas as pd, sys
tables = [pd.read_csv(name) if name.endswith(".csv") else pd.read_parquet(name) for name in sys.argv[1:]]
"""
KD_TREE = (
    PANDAS
    + """
import numpy as np, scipy.spatial
def directions(table):
    ra, dec = np.radians(table["ra_deg"]), np.radians(table["dec_deg"])
    return np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])
tree = scipy.spatial.cKDTree(directions(tables[0]), balanced_tree=False, compact_nodes=False)
for positions in tables[1:]:
    tree.query(directions(positions), distance_upper_bound=1e-5)
"""
)
ASTROQUERY = """
import sys
from astroquery.vizier import VizierClass
VizierClass._server_to_url = lambda *_, **__: sys.argv[1]
server = VizierClass(columns=["_RAJ2000", "_DEJ2000", "Name"], row_limit=-1)
for south in range(-90, 90, 5):
    server.query_constraints(catalog="VII/274/bzcat5", cache=False, DEJ2000=f"{south}..{south + 5}")[0]
"""
NIFTY_LS = (
    PANDAS
    + """
import nifty_ls
for table in tables:
    table = table.rename(columns={"hjd": "mjd", "HJD": "mjd"})
    table["mag"] = pd.to_numeric(table["mag"], errors="coerce")
    for _, star in table.groupby("id") if "id" in table else [(None, table[table["mag"] < 99])]:
        days, mag, error = (star[name].to_numpy(float) for name in ("mjd", "mag", "mag_err"))
        nifty_ls.lombscargle(days, mag, error, fmax=24, samples_per_peak=4, nthreads=1)
"""
)


class Table:
    """Runs commands with caches of its own, and keeps Python's bytecode as an install does."""

    def __init__(self, folder):
        self.folder, self.out = folder, ("--out", folder / "out.parquet")
        self.environment = os.environ | {
            "XDG_CACHE_HOME": str(folder / "cache"),
            "XDG_DATA_HOME": str(folder / "data"),
            "NUMBA_CACHE_DIR": str(folder / "cache" / "numba"),
            "PYTHONDONTWRITEBYTECODE": "",
            "no_proxy": "127.0.0.1",
        }
        self.command = partial(rows.command, env=self.environment, cwd=folder)
        self.script = partial(rows.script, env=self.environment)
        self.imports = "Importing pandas and Numba", rows.least(self.script, "import pandas, numba")

    def row(self, name, given, arguments, baseline=None, times=1):
        """`baseline` is a name and a cost. With `times`, a first run that compiles or builds is left out."""
        cost = rows.least(self.command, *name.split(), *arguments, times=times)
        rows.row(f"`{name}`", given, cost, *(baseline or self.imports))
        return cost

    def peer(self, name, code, *arguments):
        return name, self.script(code, *arguments)


def report(rig):
    (folder := rig.folder / "commands").mkdir(exist_ok=True)
    table = Table(folder)
    with one_core():
        rows.heading()
        for part in (starting, scoring, crossmatching, classifying, variable_stars, crowds, models):
            part(table)
    shutil.rmtree(folder)


def starting(table):
    table.row("--help", "", [], ("Importing NumPy", rows.least(table.script, "import numpy")), times=3)
    for name, given, arguments in (
        ("stars classify", "One curve", [_native("asassn_variables_db_*"), *table.out]),
        ("demo", "Its 2,000 packets", []),
    ):
        shutil.rmtree(table.folder / "cache", ignore_errors=True)
        first = table.command(*name.split(), *arguments)
        second = table.row(name, given, arguments)
        rows.row(f"`{name}`", "**The first run after an install**", first, "Its second run", second)


def scoring(table):
    folder = table.folder
    catalogs = add_reference_catalogs(folder / "reference", DATA)

    flags = *table.out, "--catalogs", catalogs

    def row(given, path, *peer, times=1):
        table.row("score", given, [path, *flags], peer and table.peer(*peer), times)

    row("One alert", min((DATA / "ztf" / "avro" / "fp-hists").iterdir()), times=3)
    path = inputs.ztf_folder(folder / "2018", "night-20181129", 5000)
    row("5,000 files, ZTF schema 3.2", path, "fastavro", FASTAVRO_FOLDER, path)
    path = inputs.ztf_archive(folder / "2023.tar.gz", "spark-20231018", 3000)
    row("A `.tar.gz` of 3,000, schema 4.02", path, "fastavro", FASTAVRO_ARCHIVE, path)
    one, many = (inputs.long_histories(folder / f"long-{objects}", 100, objects) for objects in (1, 100))
    peer = table.peer("fastavro", FASTAVRO_FOLDER, one)  # the packets differ only in names and times
    table.row("score", "100 alerts of one object of 5,000 points", [one, *flags], peer)
    table.row("score", "100 objects of 5,000 points", [many, *flags], peer)
    path, schema = inputs.rubin_folder(folder / "rubin", 3000), folder / "rubin.avsc"
    schema.write_text(json.dumps(rubin_schema(900)))
    table.command("score", min(path.iterdir()), min((DATA / "atlas" / "records").iterdir()), *table.out)  # to compile
    row("3,000 Rubin packets", path, "fastavro", FASTAVRO_RUBIN, path, schema)
    path = inputs.atlas_lines(folder / "atlas.jsonl", 150)
    row("150 ATLAS records (110 MB)", path, "`json.loads`", JSON_LINES, path)


def crossmatching(table):
    folder, tree = table.folder, "pandas and cKDTree"
    one, million = (inputs.plane_positions(folder / f"positions-{count}.csv", count) for count in (1, 10**6))
    for given, name, count in (("3 million", "3.csv", 3 * 10**6), ("30 million", "30.parquet", 30 * 10**6)):
        path, catalogs = inputs.plane_variables(folder / name, count), ("--catalogs", folder / f"plane-{count}")
        peer = table.peer(tree, KD_TREE, path, million)
        form = "CSV" if path.suffix == ".csv" else "Parquet"
        table.row("catalogs add", f"{given} rows of {form}", [path, "--role", "variables", *catalogs], peer)
        table.row("context", f"A million positions among those {given}", [million, *table.out, *catalogs], peer)
    table.row("context", "One position among them", [one, *table.out, *catalogs])
    table.row("catalogs list", "That folder", catalogs)
    with inputs.vizier(200_000) as address:
        peer = "astroquery", table.script(ASTROQUERY, address)
        table.row("catalogs fetch", "200,000 rows", ["bzcat", "--server", address, "--catalogs", "fetched"], peer)


def classifying(table):
    folder, crts = table.folder, DATA / "crts"
    doubled = [
        inputs.repeated(folder / f"{name}.csv", f"crts/{name}.parquet", "id", 2) for name in ("photometry", "objects")
    ]
    long = inputs.long_curves(folder / "long.parquet", 1000), inputs.long_curves_objects(folder / "long.csv", 1000)
    for given, (points, objects), times in (
        ("9,087 CRTS curves, Parquet", (crts / "photometry.parquet", crts / "objects.parquet"), 2),
        ("Twice as many, 210 MB of CSV", doubled, 1),
        ("1,000 curves of 5,000 points", long, 1),
    ):
        peer = table.peer("pandas, reading", PANDAS, points, objects)
        table.row("classify", given, [points, "--objects", objects, *table.out], peer, times)


def variable_stars(table):
    folder = table.folder
    table.command("stars", "classify", _native("asassn_variables_db_*"), _native("tess2023*"), *table.out)  # to compile
    for given, path in {
        "200 ASAS-SN files of 237 rows": inputs.copies_of(folder / "short", _native("asassn_variables_db_*"), 200),
        "100 of 2,809 rows": inputs.copies_of(folder / "longer", _native("asassn_V765_Cas.csv"), 100),
        "100 curves of 5,000 points": inputs.long_curves(folder / "long-stars.parquet", 100),
    }.items():
        peer = table.peer("pandas and nifty-ls", NIFTY_LS, *(path.iterdir() if path.is_dir() else [path]))
        table.row("stars classify", given, [path, *table.out, "--jobs", 1], peer)


def crowds(table):
    folder = table.folder
    for name, unit, source, subset, count, copies in (
        ("crowd aggregate", "votes", "crowd/votes.parquet", "movies", 10_000, 100),
        ("crowd boxes", "boxes", "crowd/boxes.parquet", "objects", 7533, 20),
    ):
        small, large = (inputs.repeated(folder / f"{unit}-{n}.csv", source, "subject", n, subset) for n in (1, copies))
        table.row(name, f"{count:,} {unit}", [small, *table.out], times=2)
        peer = table.peer("pandas, reading", PANDAS, large)
        table.row(name, f"{count * copies:,} {unit}", [large, *table.out], peer)
        table.command(*name.split(), small, *table.out, "--retire")  # to compile
        table.row(name, "The same, with `--retire`", [large, *table.out, "--retire"], peer)
    table.command("score", DATA / "ztf" / "parquet" / "alerts.parquet", "--out", folder / "scored.parquet")
    for copies in (1, 200):
        path = inputs.repeated(folder / f"scored-{copies}.parquet", folder / "scored.parquet", "object_id", copies)
        table.row(
            "crowd outliers",
            f"{1750 * copies:,} alerts",
            [path, *table.out],
            table.peer("pandas, reading", PANDAS, path),
        )


def models(table):
    baseline = table.peer("Importing scikit-learn", "import sklearn.ensemble")
    table.row("evaluate vra", "ATLAS's labelled rows", ["--data", DATA], baseline)


def _native(pattern):
    (path,) = (DATA / "stars" / "native").glob(pattern)
    return path
