import io
import subprocess
import sys
import tarfile

import fastavro
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from skysieve.simulate import ztf_packet
from tests.offline import skysieve

COLUMNS = ["survey", "alert_id", "object_id", "mjd", "ra_deg", "dec_deg", "band", "flux_njy", "mag", "real", "galactic"]


def score(folder, *arguments, fails=False):
    printed = skysieve("score", *arguments, "--out", folder / "out.parquet", fails=fails)
    return printed, None if fails else pd.read_parquet(folder / "out.parquet")


def archive(path, packets):
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as opened:
        for number, packet in enumerate(packets):
            member = tarfile.TarInfo(f"night/{number}.avro")
            member.size = len(packet)
            opened.addfile(member, io.BytesIO(packet))
    return path


def test_every_real_alert_gets_a_row_and_every_broken_file_a_cause(data, real_catalogs, tmp_path):
    printed, table = score(
        tmp_path, *(data / "ztf" / name for name in ("avro", "tar", "parquet", "broken")), "--catalogs", real_catalogs
    )
    assert "2,886 scored, 0 duplicates, 17 unreadable" in printed
    assert all(path.name in printed for path in (data / "ztf/broken").glob("*.avro"))
    assert table[[*COLUMNS, "rank", "route", "reason", "ebv_sfd"]].notna().all().all()
    assert set(table["alert_id"]) >= set(pd.read_parquet(data / "ztf/index.parquet")["candid"].astype(str))


def test_parquet_and_avro_give_the_same_rows(data, tmp_path):
    files = sorted((data / "ztf/avro/fp-hists").iterdir())
    alerts = [next(fastavro.reader(io.BytesIO(path.read_bytes()))) for path in files]
    pq.write_table(pa.Table.from_pylist(alerts), tmp_path / "alerts.parquet")
    pd.testing.assert_frame_equal(score(tmp_path, tmp_path / "alerts.parquet")[1], score(tmp_path, *files)[1])


def test_a_container_of_many_alerts_is_read_whatever_its_size(tmp_path):
    reader = fastavro.reader(io.BytesIO(ztf_packet(stamps=True)))
    alert = next(reader)
    with (tmp_path / "many.avro").open("wb") as file:
        fastavro.writer(
            file, reader.writer_schema, (alert | {"candidate": alert["candidate"] | {"candid": n}} for n in range(600))
        )
    assert list(score(tmp_path, tmp_path / "many.avro")[1]["alert_id"]) == list(map(str, range(600)))


@pytest.mark.parametrize("name", ["night.tar.gz", "night.tar"])
def test_an_archive_cut_short_gives_what_it_has_and_says_so(tmp_path, name):
    path = archive(tmp_path / name, [ztf_packet(f"n{number}", stamps=True) for number in range(20)])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    printed, table = score(tmp_path, path)
    assert ("cut short" in printed, 5 < len(table) < 15) == (True, True)


@pytest.mark.parametrize(("name", "content"), [("a.avro", b""), ("a.parquet", b"junk"), ("a.tar.gz", b"junk")])
def test_with_nothing_readable_it_fails_and_writes_nothing(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert name in score(tmp_path, tmp_path / name, fails=True)[0]
    assert not (tmp_path / "out.parquet").exists()


def test_explain_and_garbage_work_on_a_store_that_score_filled(tmp_path):
    store = "--store", tmp_path / "store.db"
    night = archive(
        tmp_path / "night.tar.gz",
        [ztf_packet("[b]ad", drb=0.01), ztf_packet("good", drb=0.02), ztf_packet("good", 61002.3)],
    )
    first, (printed, again) = score(tmp_path, night, *store)[1], score(tmp_path, night, night, *store)
    assert "0 scored, 6 duplicates" in printed
    pd.testing.assert_frame_equal(again, first)
    (tmp_path / "out.parquet").unlink()
    assert "also an input or the store" in score(tmp_path, night, "--store", tmp_path / "out.parquet", fails=True)[0]
    explained = skysieve("explain", "good", *store)
    assert explained.startswith("good is extragalactic")
    assert all(
        words in explained for words in ("drb", "distance from the Galactic plane", "garbage", "2025-11-23 07:12")
    )
    listed = skysieve("garbage", "list", *store)
    assert ("[b]ad" in listed, "good" in listed) == (True, False)
    skysieve("garbage", "list", *store, "--out", tmp_path / "garbage.csv")
    assert list(pd.read_csv(tmp_path / "garbage.csv")["object_id"]) == ["[b]ad"]
    assert "Nothing was restored" in skysieve("garbage", "restore", "[b]ad", "good", *store, fails=True)
    skysieve("garbage", "restore", "[b]ad", *store)
    assert "restored from garbage" in skysieve("explain", "[b]ad", *store)
    assert "0 in garbage" in skysieve("garbage", "list", *store)
    assert "No alert of 'other'" in skysieve("explain", "other", *store, fails=True)
    assert "no store" in skysieve("explain", "good", "--store", tmp_path / "absent.db", fails=True)


def test_no_command_writes_over_its_input(tmp_path):
    positions, store, link = tmp_path / "positions.csv", tmp_path / "store.parquet", tmp_path / "link.csv"
    positions.write_text("ra_deg,dec_deg\n10,20\n")
    link.symlink_to(positions)
    score(tmp_path, archive(tmp_path / "night.tar", [ztf_packet()]), "--store", store)
    for arguments in (["context", link, "--out", positions], ["garbage", "list", "--store", store, "--out", store]):
        assert "also an input" in skysieve(*arguments, fails=True)
    assert positions.read_text() == "ra_deg,dec_deg\n10,20\n"


def test_help_loads_nothing_heavy():
    code = "import sys, skysieve.cli; sys.exit(bool({'numpy', 'pydantic', 'rich'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
