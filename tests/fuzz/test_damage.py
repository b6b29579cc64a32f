"""What the fuzzer has found, each as its smallest case, and a few seconds of the fuzzer itself."""

import base64
import io
import json
import subprocess
import sys
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from skysieve.base import tables
from skysieve.base.errors import SkysieveError
from skysieve.broker.filters.file import read_filter_file
from skysieve.broker.settings import Settings
from skysieve.broker.surveys import adapters
from skysieve.client import Alert
from skysieve.consumers.files import read_files
from skysieve.consumers.stars.files import read_curves
from skysieve.context.dust_maps import read_dust
from skysieve.context.sky_maps import read_notice, read_sky_map
from skysieve.review.app.stamps import pictures
from skysieve.review.crowd import zooniverse
from tests.fuzz.caps import capped
from tests.fuzz.targets import TARGETS, curves, files
from tests.fuzz.targets.tables import written
from tests.sky_maps import fits_bytes, notice

SLOW_TO_COMPILE = {"pipeline", "searches", "reports", "zooniverse", "votes", *curves.TARGETS}
MOC_CARDS = {"MOCVERS": "2.0", "MOCDIM": "SPACE", "MOCORD_S": 0}
_BROKEN_TARGETS = """
import ctypes
from tests.fuzz import running
running.MAX_CPU_S = 0.02
reads = dict(crash=lambda _: ctypes.string_at(0), hang=lambda _: sum(range(2**62)), greed=lambda _: bytearray(2**33))
tallies = running.fuzz({name: (id, read) for name, read in (reads | {"sound": bool}).items()}, 0, 60, 2)
print([int(each["faults"]) for each in tallies.values()])
"""


@pytest.fixture
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)


def test_a_short_run_finds_nothing():
    done = python("-m", "tests.fuzz", "--inputs", "25", *(name for name in TARGETS if name not in SLOW_TO_COMPILE))
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_fuzzer_notices_a_crash_a_hang_and_a_runaway_allocation():
    assert python("-c", _BROKEN_TARGETS).stdout.splitlines()[-1] == "[2, 2, 2, 0]"


def with_card(content, keyword, value):
    at = content.rindex(f"{keyword:8}=".encode())
    return content[:at] + f"{keyword:8}= {value:>20}".ljust(80).encode() + content[at + 80 :]


def read_as_notice(content):
    given = json.loads(notice(refinements=0))
    given["event"]["skymap"] = base64.b64encode(content).decode()
    read_notice(json.dumps(given).encode())


@pytest.mark.usefixtures("_own_folder")
@pytest.mark.parametrize("read", [read_as_notice, lambda content: tables.read_table(written(content))])
@pytest.mark.parametrize(
    "card",
    [
        ("NAXIS", 2**31),
        ("TFIELDS", 10**9),
        ("NAXIS2", 2**62),
        ("NAXIS1", -1),
        ("TTYPE1", 7),
        ("TFORM1", "'99999999D'"),
        ("TFORM1", ""),
    ],
)
def test_a_fits_header_is_not_believed(read, card):
    content = with_card(fits_bytes({"PROB": np.ones(48) / 48}, ORDERING="RING"), *card)
    with capped(20, 600), pytest.raises(SkysieveError, match="damaged"):
        read(content)


@pytest.mark.parametrize("card", [("NAXIS", 2**31), ("PC1_1", "1E308"), ("CRPIX1", "")])
def test_a_stamp_with_a_wild_header_is_not_drawn(card):
    with capped(20, 600):
        assert pictures({"science": with_card(files.stamp()[: 2 * 2880], *card)}) == {}


def test_a_subscriber_is_told_of_a_wild_stamp():
    with capped(20, 600), pytest.raises(ValueError, match="NAXIS"):
        Alert(stamp_science=with_card(files.stamp()[: 2 * 2880], "NAXIS", 2**31)).stamp()


@pytest.mark.usefixtures("_own_folder")
@pytest.mark.parametrize(("kind", "size"), [(b"0", -512), (b"0", 2**63), (b"L", 2**40), (b"x", 2**32)])
def test_a_tar_header_is_not_believed(kind, size):
    content = files.tar_header(b"0", 0) + files.tar_header(kind, size) + bytes(1024)
    with capped(60, 600):
        (batch,) = read_files([written(content, "night.tar")], adapters(Settings()), 100)
    assert "header is damaged" in batch.dead_letters[0].cause


def votable(field="", data="<TABLEDATA><TR><TD>a</TD></TR></TABLEDATA>", table=""):
    columns = f'<FIELD name="a" datatype="char" {field}/><DATA>{data}</DATA>'
    return f"<VOTABLE><RESOURCE><TABLE {table}>{columns}</TABLE></RESOURCE></VOTABLE>".encode()


def locked_zip():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", "ra,dec\n1,2\n")
        archive.filelist[0].flag_bits |= 1
    return file.getvalue()


def read_angles(path):
    tables.positions(tables.read_table(path), path)


def read_drawing(path):
    cells = dict.fromkeys(["subject_ids", "user_name", "workflow_id"], 1) | {"created_at": "2024-01-31"}
    zooniverse.boxes(pd.DataFrame([cells | {"annotations": path.read_text()}]), path)


@pytest.mark.usefixtures("_own_folder")
@pytest.mark.parametrize(
    ("read", "content", "words"),
    [
        (tables.read_table, votable('arraysize="2000000000"'), "arraysize"),
        (tables.read_table, votable(table='nrows="2000000000"'), "nrows"),
        (tables.read_table, votable(data='<BINARY><STREAM href="file:rows.bin"/></BINARY>'), "only links"),
        (tables.read_table, locked_zip(), "Unzip it"),
        (tables.read_table, b"a,b\n" + b"-" * 100_000 + b"x,1,2\n", "more cells"),
        (tables.read_table, b"a" * 120_000 + b",b" * 1500 + b"\n1,2" + b",3" * 1499, "'b' twice"),
        (read_angles, "ra,dec\n\N{ARABIC-INDIC DIGIT THREE}.5,1\n".encode(), "not an angle"),
        (read_drawing, b'[{"task": 1, "value": [{"x": 1, "y": 1, "r": 1%s}]}]' % (b"0" * 400), "annotations"),
        (read_drawing, b'[{"task": 1, "value": [{"x": 1, "y": 1, "r": 1, "frame": 1%s}]}]' % (b"0" * 30), "too large"),
        (read_sky_map, fits_bytes({"RANGE": [0, 2**62]}, ORDERING="RANGE", **MOC_CARDS), "no cell"),
        (read_dust, with_card(fits_bytes({"EBV": np.ones(12)}), "COORDSYS", "'G"), "COORDSYS"),
        (read_dust, b'{"ebv": [1, "x"]}', ""),
        (read_filter_file, b'watchlists.a.file = "%s"' % (b"x" * 300), "too long"),
        (read_filter_file, b'regions.a.file = "~nobody0/map"', "home"),
        (read_filter_file, b"a = " + b"9" * 5000, "not TOML"),
        (Settings.load, b"a = " + b"9" * 5000, "not TOML"),
        (Settings.load, b"a = " + b"[" * 5000, "not TOML"),
    ],
    ids=lambda each: each if isinstance(each, str) else "-",
)
def test_a_wild_file_is_refused_by_name(read, content, words):
    with capped(20, 600), pytest.raises(SkysieveError, match=f"input.csv.*{words}"):
        read(written(content))


@pytest.mark.usefixtures("_own_folder")
def test_a_light_curve_whose_format_is_a_number_is_refused():
    with pytest.raises(SkysieveError, match="damaged"):
        list(read_curves(written(with_card(files.space_curve(), "TFORM1", 7), "star.fits")))


def test_a_far_date_beside_one_in_nanoseconds_does_not_overflow():
    dates = pd.DataFrame({"date": ["2024-01-31T12:00:00.000000001", "Jan 31, 6024"]}, dtype="str")
    with suppress(SkysieveError):
        assert tables.times_mjd(dates, "date", "dates.csv")[0] == 60_340.5


def test_half_an_emoji_in_a_volunteers_answer_does_not_stop_the_rest():
    cells = dict.fromkeys(["subject_ids", "user_name", "workflow_id"], 1) | {"created_at": "2024-01-31"}
    export = pd.DataFrame([cells | {"annotations": r'[{"task": "T\ud800", "value": "yes \ud83d"}]'}])
    assert zooniverse.votes(export, "export.csv")[["task", "answer"]].to_numpy().tolist() == [["T?", "yes ?"]]
