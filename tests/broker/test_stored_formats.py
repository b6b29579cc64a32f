"""Each file in `stores` holds simulated alerts, and was written or migrated by the code that introduced its format."""

import gzip
from contextlib import closing
from pathlib import Path

import pytest

from skysieve.broker.store import Store
from skysieve.broker.store.migrations import FORMAT, format_of
from skysieve.broker.store.store import open_database
from skysieve.simulate import ztf_packet
from tests.offline import Bench, skysieve


@pytest.mark.parametrize("kept", sorted(Path(__file__).with_name("stores").iterdir()), ids=lambda path: path.name)
def test_a_store_of_every_format_opens_whole(tmp_path, kept):
    path = tmp_path / "store.db"
    path.write_bytes(gzip.decompress(kept.read_bytes()))
    assert "supernova is extragalactic" in skysieve("explain", "supernova", "--store", path)
    assert "bogus" in skysieve("garbage", "list", "--store", path)

    bench = Bench(path=path)
    assert [message["object_id"] for message in bench.drain()] == ["supernova", "undecided", "bogus"]
    assert bench.topics["dead-letter"][0]["payload"] == b"junk"
    assert bench.store.progress("ztf")["night", 0].next_offset == 4
    (later,) = bench.feed(ztf_packet("supernova"), ztf_packet("supernova", 61002.3))
    assert (later["revision"], len(later["light_curve"])) == (2, 5)
    assert bench.worker.settle_silent("ztf", 61100) == 1


def test_an_older_store_is_backed_up_and_restored_without_being_migrated(tmp_path, store_location):
    old, backup = tmp_path / "old.db", tmp_path / "backup.db"
    old.write_bytes(gzip.decompress((Path(__file__).with_name("stores") / "format-1.db.gz").read_bytes()))
    skysieve("store", "backup", backup, "--store", old)
    skysieve("store", "restore", backup, "--store", store_location)
    for untouched in (old, backup):
        with closing(open_database(untouched)) as database:
            assert format_of(database) == 1
    assert "supernova is extragalactic" in skysieve("explain", "supernova", "--store", store_location)
    (later,) = Bench(path=store_location).feed(ztf_packet("supernova", 61002.3))[3:]
    assert later["revision"] == 2


def test_a_newer_release_s_store_is_refused_untouched(store_location):
    with Store(store_location) as store:
        store.database.run("UPDATE alembic_version SET version_num = ?", f"{FORMAT + 1:04}")
    for _ in range(2):
        refusal = skysieve("garbage", "list", "--store", store_location, fails=True)
        assert f"has format {FORMAT + 1}, from a newer skysieve. This one reads up to {FORMAT}." in refusal
