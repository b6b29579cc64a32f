"""One store in two databases: the same results, copies between them, retention, and writers that meet."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from skysieve.broker.settings import Retention
from skysieve.broker.store import OvertakenError, Store
from skysieve.broker.streaming.retention import prune
from skysieve.consumers.bookmarks import UNREAD, Bookmark, Move
from skysieve.schemas.encoding import HEAD
from skysieve.simulate import ztf_packet
from tests.offline import Bench, decode, skysieve

DAY_S = 86_400


def night_of_packets(count=300):
    chance = random.Random(1)
    return [
        ztf_packet(f"object{chance.randrange(40)}", 61000.3 + number / 7, drb=chance.random() ** 2, stamps=number < 30)
        for number in range(count)
    ]


def history(store, object_id):
    decisions = store.decisions(store.chain(store.standing("ztf", object_id)[2]), HEAD)
    return decisions["revision"].tolist()


def test_postgresql_gives_the_messages_that_sqlite_does(postgres):
    packets = [*night_of_packets(), b"junk", ztf_packet("nul\0")]
    plain, shared = Bench(), Bench(path=postgres.create_database())
    for bench in (plain, shared):
        for start in range(0, len(packets), 70):
            bench.feed(*packets[max(start - 3, 0) : start + 70])
        bench.worker.settle_silent("ztf", 62_000)
        bench.drain()
    assert len(plain.topics["scored"]) > 300
    assert shared.topics == plain.topics
    assert shared.store.counters() == plain.store.counters()


def test_workers_that_meet_on_objects_lose_no_point_and_repeat_no_revision(postgres):
    url = postgres.create_database()
    packets = [ztf_packet(f"object{number % 10}", 61000.3 + number / 100) for number in range(240)]
    with ThreadPoolExecutor(3) as threads:
        benches = list(threads.map(lambda _: Bench(path=url), range(3)))  # and they race to make the tables

        def work(bench, share):
            for start in range(0, len(share), 8):
                bench.worker.commit(decode(share[start : start + 8]))

        list(threads.map(work, benches, [packets[::2], packets[1::2], packets[::3]]))
    scored, counters = benches[0].drain(), benches[0].store.counters()
    assert (counters["outcome/ztf/scored"], counters["outcome/ztf/duplicate"], counters["backlog"]) == (240, 80, 0)
    for name in (f"object{number}" for number in range(10)):
        assert [each["revision"] for each in scored if each["object_id"] == name] == list(range(1, 25))
        assert len(benches[0].feed(ztf_packet(name, 61005.3))[0]["light_curve"]) == 25


def test_only_one_reader_of_some_records_commits_them(store_location):
    bench, partition = Bench(path=store_location), ("night", 0)

    def commit(name, start, end):
        moves = {partition: Move(start, Bookmark(end, "id"))}
        bench.worker.commit(decode([ztf_packet(name)]), None, lambda: bench.store.move_bookmarks("ztf", moves))

    commit("first", UNREAD, 1)
    for stale in (UNREAD, Bookmark(0, "id"), Bookmark(1, "another topic")):
        with pytest.raises(OvertakenError):
            commit("stale", stale, 2)
    commit("second", Bookmark(1, "id"), 2)
    assert [each["object_id"] for each in bench.drain()] == ["first", "second"]


def test_a_writer_frozen_in_the_middle_of_a_copy_does_not_hold_up_the_rest(postgres_url, monkeypatch):
    monkeypatch.setattr("skysieve.broker.store.postgres.STALLED_S", 1)
    frozen, other, thaw, inside = Bench(path=postgres_url), Bench(path=postgres_url), *(threading.Event() for _ in "ab")

    def rows():
        inside.set()
        thaw.wait(60)
        yield "never", "stored"

    def freeze():
        with frozen.store.transaction():
            frozen.worker.commit(decode([ztf_packet("shared")]))
            frozen.store.database.insert_rows("meta", ["name", "value"], rows())

    with ThreadPoolExecutor(1) as threads:
        freezing = threads.submit(freeze)
        inside.wait(60)
        assert [each["revision"] for each in other.feed(ztf_packet("shared", 61001.3))] == [1]
        thaw.set()
        assert "Cannot use the store" in str(freezing.exception())
        threads.submit(frozen.worker.commit, decode([ztf_packet("shared", 61002.3)])).result()
    assert [each["revision"] for each in other.drain()] == [2]


@pytest.fixture
def postgres_url(postgres):
    return postgres.create_database()


def test_a_store_moved_backed_up_and_restored_goes_on_as_the_original_would(postgres_url, store_location, tmp_path):
    packets, first = night_of_packets(), Bench(path=tmp_path / "first.db")
    first.worker.commit(decode([*packets[:200], b"junk"]))
    skysieve("store", "move", postgres_url, "--store", tmp_path / "first.db")
    skysieve("store", "backup", tmp_path / "backup.db", "--store", postgres_url)
    printed = skysieve("store", "restore", tmp_path / "backup.db", "--store", store_location)
    copy = Bench(path=store_location)
    for bench in (first, copy):
        bench.feed(*packets[190:], b"more junk")
    assert (copy.topics, copy.store.counters()) == (first.topics, first.store.counters())

    refusal = skysieve("store", "restore", tmp_path / "backup.db", "--store", store_location, fails=True)
    assert "already" in refusal
    assert copy.store.counters() == first.store.counters()
    assert postgres_url.split(":")[2].split("@")[0] not in printed + refusal


def test_a_backup_needs_no_log_beside_it_until_a_broker_takes_it_up(store_location, tmp_path):
    """SQLite cannot open a file that keeps a log in a read-only folder, where backups often are."""
    Bench(path=store_location).feed(ztf_packet())
    skysieve("store", "backup", backup := tmp_path / "backup.db", "--store", store_location)
    for create, mode in ((False, "delete"), (True, "wal")):
        with Store(backup, create) as store:
            assert store.database.rows("PRAGMA journal_mode") == [(mode,)]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@[::1/x",
        "postgresql://me:hun@ter2@127.0.0.1/x",
        "postgresql:/me:hunter2@127.0.0.1/x",
        "mysql://me:hunter2@127.0.0.1/x",
    ],
)
def test_a_bad_url_is_refused_without_its_password(url):
    refusal = skysieve("garbage", "list", "--store", url, fails=True)
    assert "URL" in refusal
    assert "ter2" not in refusal


def test_retention_keeps_what_stands_and_what_people_did(store_location):
    bench, start_s, keep = Bench(path=store_location), time.time(), Retention()
    bench.feed(*(ztf_packet("busy", 61000.3 + night, stamps=True) for night in range(4)), b"junk")
    bench.feed(ztf_packet("restored", drb=0.01, rb=0.01), ztf_packet("overtaken", 61003.3), ztf_packet("overtaken"))
    skysieve("garbage", "restore", "restored", "--store", store_location)
    bench.feed(*(ztf_packet("restored", 61001.3 + night) for night in range(3)))

    def left(after_days):
        while prune(bench.store, keep, start_s + after_days * DAY_S):
            pass
        counts = (
            bench.store.database.rows(f"SELECT count(*) FROM {each}")[0][0] for each in ("stamps", "dead_letters")
        )
        return *(history(bench.store, name) for name in ("busy", "restored", "overtaken")), *counts

    assert left(0) == left(89) == ([1, 2, 3, 4], [1, 2, 3, 4, 5], [1, 2], 1, 1)
    bench.feed(ztf_packet("restored", 61005.3))
    assert left(91) == ([4], [2, 5, 6], [1, 2], 0, 0)
    bench.feed(ztf_packet("overtaken", 61005.3))
    assert left(92) == ([4], [2, 5, 6], [1, 2, 3], 0, 0)
    assert left(183) == ([4], [2, 6], [3], 0, 0)
    assert len(bench.feed(ztf_packet("busy", 61005.3))[0]["light_curve"]) == 5
    assert "restore" in skysieve("explain", "restored", "--store", store_location)


def test_no_store_is_made_by_looking_for_one(store_location):
    for _ in range(2):
        assert "There is no store at" in skysieve("garbage", "list", "--store", store_location, fails=True)
    Store(store_location).close()
    assert "0 in garbage" in skysieve("garbage", "list", "--store", store_location)


def test_a_store_may_lie_in_a_schema_with_capitals(postgres_url):
    with psycopg.connect(postgres_url) as connection:
        connection.execute('CREATE SCHEMA "Sky"')
    with Store(f"{postgres_url}?options=-csearch_path%3D%22Sky%22") as store:
        assert "objects" in store.database.tables()


def test_checkpoints_beside_a_writer_keep_the_log_short_and_the_file_whole(tmp_path):
    path, log = tmp_path / "store.db", tmp_path / "store.db-wal"
    with Store(path) as store:
        for number in range(200):
            store.meta(f"name{number}", "x" * 100_000)
            store.checkpoint()
            time.sleep(0.002)
        assert log.stat().st_size < path.stat().st_size / 2
        assert store.database.rows("PRAGMA integrity_check") == [("ok",)]
        assert store.database.rows("SELECT sum(length(value)) FROM meta") == [(200 * 100_000,)]
