"""Each file in `stores` was written, from simulated alerts, by the code that introduced its format."""

import gzip
from pathlib import Path

import pytest

from skysieve.broker.store.database import FORMAT
from skysieve.simulate import ztf_packet
from tests.offline import Bench, skysieve


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_store_of_every_format_opens_whole(tmp_path, version):
    path = tmp_path / "store.db"
    path.write_bytes(gzip.decompress((Path(__file__).parent / f"stores/format-{version}.db.gz").read_bytes()))
    assert "supernova is extragalactic" in skysieve("explain", "supernova", "--store", path)
    assert "bogus" in skysieve("garbage", "list", "--store", path)

    bench = Bench(path=path)
    assert [message["object_id"] for message in bench.drain()] == ["supernova", "undecided", "bogus"]
    assert bench.topics["dead-letter"][0]["payload"] == b"junk"
    assert bench.store.progress("ztf")["night", 0].next_offset == 4
    (later,) = bench.feed(ztf_packet("supernova"), ztf_packet("supernova", 61002.3))
    assert (later["revision"], len(later["light_curve"])) == (2, 5)
    assert bench.worker.settle_silent("ztf", 61100) == 1
