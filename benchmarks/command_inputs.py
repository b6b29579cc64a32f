"""The files that the part `commands` gives to each command: real data, repeated or lengthened, and a made-up sky."""

import io
import json
import tarfile
import threading
from contextlib import contextmanager
from functools import cache, wraps
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import cycle, islice

import erfa
import fastavro
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from astropy.table import Table

from benchmarks.load import Load, Template
from benchmarks.rubin import RubinLoad
from tests.parts import DATA
from tests.surveys import ATLAS_ID

LONG_POINTS = 5000


def made(write):
    """Turn `write(path, ...)` into a function that returns the path, and writes it only once."""

    @wraps(write)
    def once(path, *arguments):
        if not path.exists():
            write(path, *arguments)
        return path

    return once


@made
def ztf_archive(path, night, count):
    load = Load(DATA / "ztf" / "avro" / night, count)
    with tarfile.open(path, "w:gz", compresslevel=1) if path.suffix == ".gz" else tarfile.open(path, "w") as archive:
        for number in range(count):
            (packet,), member = load.take(1), tarfile.TarInfo(f"{number}.avro")
            member.size = len(packet)
            archive.addfile(member, io.BytesIO(packet))


@made
def ztf_folder(path, night, count):
    _write_each(path, ".avro", Load(DATA / "ztf" / "avro" / night, count).take(count))


@made
def long_histories(path, count, objects):
    """Alerts of a real packet whose detections are repeated, three to a day, back to 5,000. Each adds one."""
    with min((DATA / "ztf" / "avro" / "object-ZTF20aaelulu").iterdir()).open("rb") as file:
        reader = fastavro.reader(file)
        (alert,) = reader
    now = alert["candidate"]
    point = {name: now.get(name) for name in alert["prv_candidates"][0]}
    alert["prv_candidates"] = [
        point | {"jd": now["jd"] - back / 3, "magpsf": 18 + np.sin(back), "fid": 1 + back % 2, "candid": back}
        for back in range(LONG_POINTS, 0, -1)
    ]
    fastavro.writer(packet := io.BytesIO(), reader.writer_schema, [alert], sync_interval=2**24)
    template, first_candid = Template(packet.getvalue()), alert["candid"]
    packets = (
        template.issue(
            f"ZTF26{number % objects:07}", first_candid + number, jd=now["jd"] + number // objects / 3, ra=150, dec=30
        )
        for number in range(count)
    )
    _write_each(path, ".avro", packets)


@made
def rubin_folder(path, count):
    _write_each(path, ".bin", RubinLoad("v9_0_fink_onsky.avro", 900, 0).take(count))


@made
def atlas_lines(path, count):
    records = sorted((DATA / "atlas" / "records").iterdir())
    lines = cycle([(json.dumps(json.loads(each.read_text())), each.name.split("_")[0]) for each in records])
    with path.open("w") as file:
        for number, (line, own_id) in enumerate(islice(lines, count)):
            print(line.replace(own_id, str(ATLAS_ID + number)), file=file)


def _write_each(folder, suffix, packets):
    folder.mkdir()
    for number, packet in enumerate(packets):
        (folder / f"{number}{suffix}").write_bytes(packet)


def plane_deg(count, seed):
    """Return positions within a few degrees of the Galactic plane, crowded towards its centre."""
    random = np.random.default_rng(seed)
    ra_rad, dec_rad = erfa.g2icrs(*(random.normal(0, np.radians(sigma_deg), count) for sigma_deg in (30, 2)))
    return {"ra_deg": np.degrees(ra_rad), "dec_deg": np.degrees(dec_rad)}


@made
def plane_positions(path, count):
    _write_table(pa.table(plane_deg(count, seed=1)), path)


@made
def plane_variables(path, count):
    names = pc.binary_join_element_wise("V", pa.array(np.arange(count)).cast(pa.string()), "")
    types = pa.array(["EA", "RRAB", "SR", "UG", "M", "DSCT", "EW"]).take(np.arange(count) % 7)
    _write_table(pa.table({"name": names, **plane_deg(count, seed=2), "type": types}), path)


@made
def repeated(path, source, column, copies, subset=None):
    """A real table, or one of its sets, several times over, each time with new names in one column."""
    table = pq.read_table(DATA / source, filters=subset and [("set", "=", subset)])
    names, at = table[column].cast(pa.string()), table.column_names.index(column)
    parts = (table.set_column(at, column, pc.binary_join_element_wise(names, str(copy), "-")) for copy in range(copies))
    _write_table(pa.concat_tables(parts), path)


@made
def long_curves(path, count):
    """Sinusoids in noise, with 5,000 points in eight years."""
    random = np.random.default_rng(0)
    mjd = np.sort(random.uniform(57_000, 60_000, (count, LONG_POINTS)), axis=1)
    mag = 17 + 0.3 * np.sin(mjd * random.uniform(1, 20, (count, 1))) + random.normal(0, 0.05, mjd.shape)
    ids = np.repeat(np.arange(count), LONG_POINTS)
    _write_table(pa.table({"id": ids, "mjd": mjd.ravel(), "mag": mag.ravel(), "mag_err": 0 * mag.ravel() + 0.05}), path)


@made
def long_curves_objects(path, count):
    _write_table(pa.table({"id": np.arange(count), **plane_deg(count, seed=3)}), path)


@made
def copies_of(path, source, count):
    path.mkdir()
    for number in range(count):
        (path / f"{number}-{source.name}").symlink_to(source.resolve())


def _write_table(table, path):
    if path.suffix == ".csv":
        pa.csv.write_csv(table, path)
    else:
        pq.write_table(table, path)


@contextmanager
def vizier(rows):
    """Yield the address of a stand-in on loopback, whose tables have about so many rows."""

    @cache
    def reply(south_deg, columns):
        random = np.random.default_rng(south_deg + 90)
        count = rows // 36 + south_deg
        table = Table({"_RAJ2000": random.uniform(0, 360, count), "_DEJ2000": south_deg + random.uniform(0, 5, count)})
        for name in columns.split(","):
            if name not in table.colnames:
                table[name] = [f"J{south_deg}.{number}" for number in range(count)]
        table.write(body := io.BytesIO(), format="votable")
        return body.getvalue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            lines = self.rfile.read(int(self.headers["Content-Length"])).decode().splitlines()
            query = dict(line.split("=", 1) for line in lines)
            body = reply(int(query["DEJ2000"].split("..")[0]), query["-out"])
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
