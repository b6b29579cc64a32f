"""Users' tables, and the angles and dates in them."""

import csv
import gzip
import io
import json
import re
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from astropy.table import Table

from skysieve.base import tables
from skysieve.consumers.atlas.forced import forced_curve, forced_record
from skysieve.consumers.photometry import photometry_of
from skysieve.consumers.stars.files import read_curves
from skysieve.context.layouts import to_catalogue
from skysieve.context.roles import Role
from skysieve.context.watchlist import read_watchlist
from skysieve.review.crowd.files import aggregate_boxes, aggregate_votes
from tests.fuzz.mutations import mutated_bytes, mutated_fits, mutated_text, mutated_tree

MARKS = [*',;|\t "#:.-\n\r', "\r\n", "---", "ra", "dec", "#Table"]
DELIMITED = [
    'name,ra_deg,dec_deg,mjd,flag\na,150.1,-30.5,60000.5,true\n"b, c",10,2e1,2460000.5,false\n7,0.5,,2024-01-31,\n',
    "My list\n\nname;RA;Dec;mjd\nx;150,1;-30,5;31.01.2024\ny;1,25;2,5;1.234,5\n",
    "#INFO\n#Table\tI\nname|RAJ2000|DEJ2000|mjd\n |h|deg|d\n---|---|---|---\na|12 30 49.4|-00 23 28|6\nb|1|2|3\n",
    "# name ra dec mjd\n1 12:30:49.4 +12:23:28 60000\n2 12h30m49s -12d23m28s 60001\n",
    '{"name": 1, "ra": 150.1, "dec": -30.5, "mjd": "2024-01-31"}\n{"name": null, "ra": 1, "dec": 2, "mjd": 6e4}\n',
]
ANGLES = ["12:30:49.4", "12 30 49,4", "12h30m49.4s", "-12°23'28\"", "-00 30.5", "12.5"]
DATES = ["2024-01-31T05:30:00Z", "31/01/2024 05:30", "2024 Jan 31.25", "Jan 31, 2024 5:30 PM", "2460000.5"]
ATLAS_TEXT = """###MJD m dm uJy duJy F err chi/N RA Dec x y maj min phi apfit mag5sig Sky Obs
60800.30 18.1 0.05 210 10 o 0 1.1 150.0 40.0 5000 5000 2.5 2.4 10 -0.4 19.5 19.9 01a60800o0001o
60801.30 18.2 0.05 190 12 c 0 1.1 150.0 40.0 5000 5000 2.5 2.4 10 -0.4 19.5 19.9 01a60801o0001c
"""
STARS = [
    "HJD,UT Date,Camera,FWHM,Limit,mag,mag_err,flux(mJy),flux_err,Filter\n"
    "2458000.5,2017-09-04.0,bd,1.5,16.9,13.7,0.02,12.6,0.2,V\n2458001.5,2017-09-05.0,bh,1.6,13.7,>13.7,99.990,9,9,g\n",
    "asas_sn_id,jd,flux,flux_err,quality,camera,ra,dec,sector\n1,2458000.5,12.6,0.2,G,bd,150,2,3\n"
    + "".join(f"2,{hour / 48:.3f},12,0.2,G,bd,1,2,\n" for hour in range(200)),
]
PHOTOMETRY = "id,mjd,band,mag,mag_err,is_limit,limit_mag\na,60000.5,g,18.2,0.1,false,\na,60001.5,r,,,true,20.1\n"
SOURCES = """name,ra,dec,type,major_arcsec,z,mag,pmra,period,radius_arcsec,mjd
a,150.1,30.5,RRab,12.5,0.03,11.0,-3.5,0.56,2.0,60000
b,10.25,-2.5,,,-999,99,,(120),,2024-01-31
"""
VOTES = [
    "subject,voter,answer,task\n1,a,yes,T0\n1,b,no,T0\n2,a,Yes,T0\n2,,,T1\n",
    "subject,voter,x1,y1,x2,y2\n1,a,0,0,10,10\n1,b,1.5,1,11,12\n2,a,,,,\n",
]
ZOONIVERSE_TASKS = [
    {"task": "T0", "value": "Yes"},
    {"task": "T1", "value": [{"task": "T2", "value": [{"choice": "FOX"}]}]},
    {
        "task": "T3",
        "value": [
            {"x": 1.0, "y": 2.0, "width": 5.0, "height": 6.0, "angle": 30.0, "tool": 0, "frame": 0},
            {"x_center": 1.0, "y_center": 2.0, "rx": 3.0, "ry": 4.0, "toolIndex": 0},
            {"points": [{"x": 0.0, "y": 0.0}, {"x": 1.0, "y": 5.0}, {"x": 4.0, "y": 2.0}]},
        ],
    },
]


def saved(random, text):
    """Return text as a file: mostly plain, sometimes packed or damaged."""
    content = text.encode(random.choice(["utf-8"] * 8 + ["utf-8-sig", "utf-16"]), "surrogatepass")
    match random.randrange(20):
        case 0:
            content = gzip.compress(content, 1, mtime=0)
        case 1:
            with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
                archive.writestr(zipfile.ZipInfo("t.csv"), content, zipfile.ZIP_DEFLATED)
            content = packed.getvalue()
        case 2:
            pass
        case _:
            return content
    return mutated_bytes(random, content)


def file_like(*samples, words=MARKS):
    return lambda random: saved(random, mutated_text(random, random.choice(samples), words))


def written(content, name="input.csv"):
    """The fuzzer works in a folder of its own."""
    Path(name).write_bytes(content)
    return Path(name)


def read_table(content):
    frame = tables.read_table(path := written(content))
    tables.positions(frame, path)
    tables.times_mjd(frame, "mjd", path)
    return True


def _cells(samples):
    def make(random):
        text = random.choice(samples)
        digits = re.sub(r"\d", lambda found: random.choice([found[0]] * 20 + ["0", "6", "9", ""]), text)
        return pd.Series([random.choice([digits, mutated_text(random, text, MARKS)]), samples[0]], dtype="str")

    return make


def read_angles(cells):
    ra_deg, dec_deg = tables.positions(pd.DataFrame({"ra": cells, "dec": cells}), Path("angles"))
    assert not np.any((ra_deg < 0) | (ra_deg >= 360) | (np.abs(dec_deg) > 90))
    return True


def read_dates(cells):
    return not np.isinf(tables.times_mjd(pd.DataFrame({"time": cells}), "time", Path("dates"))).any()


def read_atlas_text(content):
    forced_record("name", [path := written(content)])
    return bool(len(forced_curve(tables.read_table(path), path).mjd))


@cache
def _binary_tables():
    frame = pd.DataFrame({"name": ["a", "b"], "ra": [150.5, 2.5], "dec": [3.5, None], "mjd": [60_000, 60_001]})
    files = {kind: io.BytesIO() for kind in ("fits", "votable")}
    for kind, file in files.items():
        Table.from_pandas(frame).write(file, format=kind)
    return files["fits"].getvalue(), files["votable"].getvalue().decode(), frame.to_parquet(compression=None)


def binary_table(random):
    fits, votable, parquet = _binary_tables()
    match random.randrange(3):
        case 0:
            return mutated_fits(random, fits)
        case 1:
            return mutated_text(random, votable, ["char", "double", "bit", "*", "2x2"]).encode()
    return mutated_bytes(random, parquet[:-8], 4)[: len(parquet) - 8].ljust(len(parquet) - 8) + parquet[-8:]


def zooniverse_export(random):
    export = csv.writer(text := io.StringIO())
    export.writerow(["user_name", "workflow_id", "created_at", "annotations", "subject_ids"])
    for number in range(3):
        tasks = mutated_tree(random, ZOONIVERSE_TASKS) if number else ZOONIVERSE_TASKS
        export.writerow([f"user{number}", 7, "2024-01-31 05:30:00 UTC", json.dumps(tasks), 100 + number % 2])
    return (mutated_text(random, text.getvalue(), MARKS) if random.random() < 0.3 else text.getvalue()).encode()


def read_crowd(content):
    if b"x1" not in content:
        aggregate_votes(written(content), None, None, None, None)
    if b"answer" not in content:
        aggregate_boxes(written(content), False, 0.02, None)
    return True


def read_stars(content):
    return bool(list(read_curves(written(content))))


def read_sources(content):
    frame = tables.read_table(path := written(content))
    read_watchlist(path, 2.0)
    return all(len(to_catalogue(frame, role, path)) for role in Role if role is not Role.DUST)


TARGETS = {
    "tables": (file_like(*DELIMITED), read_table),
    "angles": (_cells(ANGLES), read_angles),
    "dates": (_cells(DATES), read_dates),
    "atlas-text": (file_like(ATLAS_TEXT), read_atlas_text),
    "binary-tables": (binary_table, read_table),
    "zooniverse": (zooniverse_export, read_crowd),
    "votes": (file_like(*VOTES), read_crowd),
    "asas-sn": (file_like(*STARS), read_stars),
    "photometry": (file_like(PHOTOMETRY), lambda content: bool(photometry_of("a", written(content)))),
    "catalogues": (file_like(SOURCES), read_sources),
}
