"""Each limit in docs/limits.md: what is just below it is read, and what is far past it is refused, both under caps."""

import gzip
import json
from functools import partial
from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fastapi.testclient import TestClient

from skysieve.base.errors import SkysieveError
from skysieve.base.tables import read_table
from skysieve.base.toml import read_toml
from skysieve.broker.filters.conditions import clauses_of
from skysieve.broker.filters.file import read_filter_file
from skysieve.broker.settings import Settings
from skysieve.broker.store import Store
from skysieve.consumers.adapter import MAX_LETTERS_PER_PACKET
from skysieve.context.watchlist import read_watchlist
from skysieve.review.app.server import open_app
from skysieve.review.crowd.boxes import agree
from skysieve.review.crowd.votes import Votes
from skysieve.schemas.codec.container import ContainerReader, split_blocks
from skysieve.simulate import limit, ztf_packet
from tests.fuzz import avro
from tests.fuzz.caps import capped
from tests.fuzz.mutations import zigzag
from tests.fuzz.targets.packets import PROJECTION
from tests.fuzz.targets.tables import written
from tests.surveys import MJD, atlas_record, decode_as

MIB = 2**20
CAP_S, CAP_MB = 20, 600
TEXT = avro.record("R", {"text": "bytes"})
ITEMS = avro.record("R", {"items": {"type": "array", "items": avro.record("I", {"text": "bytes"})}})


def read_container(packet):
    for cause in ContainerReader(PROJECTION).read([packet]).failures.values():
        raise SkysieveError(cause)


def decode(survey, packet):
    for letter in decode_as(survey, [packet]).dead_letters:
        raise SkysieveError(letter.cause)


def text_packet(size, codec="null", noise=0):
    return avro.container(TEXT, [(1, avro.sized(Random(0).randbytes(noise) + bytes(size - noise)))], codec)


def items_packet(count, item_bytes):
    return avro.container(ITEMS, [(1, zigzag(count) + avro.sized(bytes(item_bytes - 1)) * count + b"\0")])


def nested_packet(depth):
    schema = "int"
    for level in range(depth):
        schema = avro.record(f"R{level}", {"inner": schema})
    return avro.container(schema, [(1, b"\0")])


def doubling_packet(levels):
    """Each level names the one before twice, so a short schema has 2 ** levels fields."""
    schema = avro.record("R0", {"a": "int"})
    for level in range(1, levels + 1):
        schema = avro.record(f"R{level}", {"a": schema, "b": f"R{level - 1}"})
    return avro.container(schema, [(1, bytes(2 ** min(levels, 20)))])


def long_history(points):
    return ztf_packet(history=[limit(60_990.3, 20.0)] * (points - 1))


def atlas_with(**rows):
    return json.dumps(atlas_record() | rows).encode()


def atlas_days(days):
    """With no limits between them, so that each day with a detection calls for one alert."""
    return atlas_record(detected=range(days), missed=[], mjd=MJD - 10_500)


def atlas_list(count):
    record = {"object": {"id": 1, "ra": 1, "dec": 1}, "lc": [{"mjd": MJD, "filter": "o", "mag": 18}]}
    return json.dumps([record] * count).encode()


def gzipped_zeros(mebibytes):
    return written(gzip.compress(bytes(16 * MIB)) * (mebibytes // 16))


def sparse_file(size):
    with Path("sparse.csv").open("wb") as file:
        file.truncate(size)
    return Path(file.name)


def parquet_of_nulls(columns):
    pq.write_table(pa.table({f"c{at}": pa.nulls(2_000_000) for at in range(columns)}), "nulls.parquet")
    return Path("nulls.parquet")


def wide_table(columns):
    return written((",".join(f"c{at:x}" for at in range(columns)) + "\n" + ",".join("1" * columns)).encode())


def watchlist(rows, radius_arcsec=1.0):
    table = {"ra": np.linspace(0, 359, rows), "dec": np.zeros(rows), "radius_arcsec": radius_arcsec}
    pd.DataFrame(table).to_parquet("mine.parquet")
    return Path("mine.parquet")


def filter_file(count, padding=0):
    filters = "".join(f'[filters.f{at}]\nwhere = "mag < 19"\n' for at in range(count))
    return written((filters + "#" * padding).encode())


def box_consensus(count):
    agree(["a"] * count, np.arange(count) // 10, 9.0 * (np.arange(count) % 10)[:, None] + [0, 0, 5, 5])


ztf, atlas = partial(decode, "ztf"), partial(decode, "atlas")
LIMITS = {
    # What reads it; what makes an input of a size; a size just below; one far past; words of the refusal.
    "packet": (read_container, text_packet, 16 * MIB - 200, 200 * MIB, "16 MiB"),
    "deflated": (read_container, partial(text_packet, codec="deflate", noise=MIB), 15 * MIB, 200 * MIB, "16 MiB"),
    "snapped": (read_container, partial(text_packet, codec="snappy"), 15 * MIB, 200 * MIB, "16 MiB"),
    "inflation": (read_container, partial(text_packet, codec="deflate", noise=9000), 450_000, 15 * MIB, "50 times"),
    "header": (read_container, lambda n: avro.container(TEXT | {"doc": "x" * n}, [(1, b"\0")]), 10**6, 10**7, "1 MiB"),
    "nesting": (read_container, nested_packet, 32, 200, "deeper than 32"),
    "fields": (read_container, doubling_packet, 12, 30, "20000 fields"),
    "items": (read_container, partial(items_packet, item_bytes=16), 500_000, 1_000_000, "500,000"),
    "item density": (read_container, partial(items_packet, item_bytes=1), 100, 400_000, "one in 16 bytes"),
    "empty records": (read_container, lambda n: avro.container(avro.record("R", {}), [(n, b"")]), 100, 2**62, "one in"),
    "history": (ztf, long_history, 20_000, 60_000, "20,000 points"),
    "name": (ztf, lambda n: ztf_packet("x" * n), 64, 10**7, "64 bytes"),
    "days ahead": (ztf, lambda days: ztf_packet(mjd=61_400 + days), 0.99, 10**5, "more than a day"),
    "json": (atlas, lambda n: atlas_with() + b" " * n, 63 * MIB, 200 * MIB, "64 MiB"),
    "json nesting": (atlas, lambda n: atlas_with()[:-1] + b',"x":' + b"[" * n + b"]" * n + b"}", 99, 10**7, "not JSON"),
    "atlas records": (atlas, atlas_list, 1000, 300_000, "10,000 records"),
    "atlas rows": (atlas, lambda n: atlas_with(lcnondets=[{}] * n), 100_000, 2_000_000, "at most 100000"),
    "atlas matches": (atlas, lambda n: atlas_with(sherlock_crossmatches=[{}] * n), 100_000, 2_000_000, "at most"),
    "atlas alerts": (atlas, atlas_days, 3990, 10_000, "4,000 alerts"),
    "table": (read_table, sparse_file, None, 2**40, "2,147,483,648 bytes"),
    "gzipped table": (read_table, gzipped_zeros, None, 100_000, "2,147,483,648 bytes"),
    "columns": (read_table, wide_table, 300, 20_000, "10,000 columns"),
    "parquet cells": (read_table, parquet_of_nulls, 5, 501, "1,000,000,000 cells"),
    "watchlist rows": (partial(read_watchlist, radius_arcsec=2), watchlist, 1_000_000, 4_000_000, "1,000,000"),
    "watchlist area": (partial(read_watchlist, radius_arcsec=2), partial(watchlist, 99), 58_000, 108_000, "times over"),
    "filter file": (read_filter_file, partial(filter_file, 1), MIB - 100, 100 * MIB, "1,048,576 bytes"),
    "filters": (read_filter_file, filter_file, 500, 25_000, "limit is 500"),
    "settings file": (Settings.load, lambda n: written(b"#" * n), MIB, 100 * MIB, "1,048,576 bytes"),
    "key": (lambda path: read_toml(path, ""), lambda n: written(b"a." * n + b"a = 1"), 99, 500_000, "100 parts"),
    "condition length": (clauses_of, lambda n: f"object_id = '{'x' * (n - 14)}'", 20_000, 10**8, "20,000 letters"),
    "condition depth": (clauses_of, lambda n: f"{'abs(' * n}mag{')' * n} > 1", 29, 3900, "limit of 30|too deep|depth"),
    "open brackets": (clauses_of, lambda n: f"{'(' * n}mag > 1{')' * min(n, 30)}", 30, 19_000, "limit of 30"),
    "condition cost": (clauses_of, lambda n: " OR ".join(["mag<1"] * n), 333, 2200, "1,000 operations"),
    "pattern": (clauses_of, lambda n: f"regexp_matches(object_id, '{'a?' * n}')", 50, 9000, "100 letters"),
    "wildcards": (clauses_of, lambda n: f"object_id LIKE '{'%a' * n}'", 3, 50, "3 of %"),
    "classes": (lambda votes: Votes.of(*votes), lambda n: [np.arange(n)] * 3, 200, 1_000_000, "limit is 200"),
    "boxes": (box_consensus, int, 1000, 1_000_000, "1,000 boxes"),
}


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_lets_in_what_is_below_it_and_refuses_the_rest_cheaply(name):
    read, make, below, past, words = LIMITS[name]
    if below is not None:
        given = make(below)
        with capped(3 * CAP_S, CAP_MB):  # which leaves time to compile
            read(given)
    given = make(past)
    with capped(CAP_S, CAP_MB), pytest.raises(SkysieveError, match=words):
        read(given)


def test_a_small_gzipped_table_takes_little_memory():
    with capped(CAP_S, CAP_MB):
        assert len(read_table(written(gzip.compress(b"ra,dec\n1,2\n")))) == 1


def test_one_long_history_does_not_make_room_for_a_batch_of_them():
    reader, long, short = ContainerReader(PROJECTION), items_packet(500_000, 16), items_packet(1, 16)
    reader.read([long])
    with capped(CAP_S, CAP_MB):
        assert len(reader.read([short] * 2000)) == 2000


def test_a_batch_of_small_packets_cannot_unpack_to_gigabytes():
    bomb = text_packet(15 * MIB, "deflate")
    read_container(text_packet(1))
    with capped(CAP_S, CAP_MB):
        assert len(ContainerReader(PROJECTION).read([bomb] * 500).failures) == 500


def test_a_packet_of_many_faulty_records_is_not_stored_for_each():
    decoded = decode_as("atlas", [json.dumps([atlas_record(), *[{}] * 5000]).encode()])
    assert (len(decoded.alerts), len(decoded.dead_letters)) == (1, MAX_LETTERS_PER_PACKET)
    assert decoded.received == 1 + MAX_LETTERS_PER_PACKET
    assert "4,980 more" in decoded.dead_letters[-1].cause


def test_a_block_of_no_records_is_no_packet():
    with written(avro.container(TEXT, [(0, b""), (1, b"\0"), (0, b"")], "deflate")).open("rb") as file:
        assert list(split_blocks(file)) == [avro.container(TEXT, [(1, b"\0")], "deflate")]


@pytest.fixture
def web(tmp_path):
    """It speaks to the app in this process, over no socket."""
    Store(tmp_path / "store.db").close()
    with open_app(Settings(store=tmp_path / "store.db")) as app:
        yield TestClient(app, "http://127.0.0.1:8465", headers={"Content-Type": "application/json"})


@pytest.mark.parametrize("sent_as", [b"".join, iter], ids=["whole", "in pieces of no stated length"])
def test_the_size_of_a_request(web, sent_as):
    def status(kilobytes):
        pieces = [b'{"name": "ada", "password": "wrong"}', *[b" " * 1000] * kilobytes]
        return web.post("/api/session", content=sent_as(pieces)).status_code

    with capped(CAP_S, CAP_MB):
        assert (status(99), status(100_000)) == (401, 413)


def test_the_rate_of_requests(tmp_path):
    Store(tmp_path / "store.db").close()
    with open_app(Settings(store=tmp_path / "store.db", review={"requests_per_minute": 30})) as app:
        one, other = (TestClient(app, "http://127.0.0.1:8465", client=(f"127.0.0.{each}", 1)) for each in (1, 2))
        with capped(CAP_S, CAP_MB), one:
            replies = [one.get(path) for path in ("/api/queue", "/static/app.css", "/absent") * 100]
        assert [each.status_code for each in replies] == [200, 200, 404] * 10 + [429] * 270
        assert "review.requests_per_minute" in replies[-1].json()["detail"]
        assert other.get("/api/queue").status_code == 200


def test_the_rate_of_wrong_passwords(web):
    with capped(CAP_S, CAP_MB):
        statuses = [web.post("/api/session", json={"name": "ada", "password": "wrong"}).status_code for _ in range(200)]
    assert statuses == [401] * 10 + [429] * 190
