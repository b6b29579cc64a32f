import io
import sqlite3
from contextlib import closing
from unittest.mock import patch

import fastavro
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skysieve.base.errors import SkysieveError
from skysieve.broker import history, pipeline
from skysieve.broker.store import Store
from skysieve.simulate import detection, forced_point, limit, ztf_packet
from tests.offline import Bench, decode

NIGHTS = st.sampled_from([0, 0.05, 1, 2, 3, 10, 19, 20, 40, 110])
HISTORY = st.lists(st.tuples(NIGHTS, st.sampled_from([None, 19.0, 19.5]), st.integers(1, 2)), max_size=6)


@st.composite
def packets(draw):
    """Draw alerts of a few objects, whose histories overlap and disagree."""
    drawn = []
    for name, night in draw(st.lists(st.tuples(st.sampled_from("abc"), NIGHTS), min_size=1, max_size=14, unique=True)):
        history = [
            limit(61000.3 + when, fid=fid) if mag is None else detection(61000.3 + when, mag, fid=fid)
            for when, mag, fid in draw(HISTORY)
        ]
        forced = [
            forced_point(61000.3 + when, draw(st.sampled_from([-40, 40])), 50)
            for when in draw(st.lists(NIGHTS, max_size=2))
        ]
        drb = draw(st.sampled_from([0.01, 0.2, 0.55, 0.99]))
        drawn.append(ztf_packet(name, 61000.3 + night, history, forced, drb=drb, rb=0.2, stamps=True))
    return drawn + draw(st.lists(st.sampled_from([*drawn, b"junk"]), max_size=3))


def by_revision(bench):
    return {
        topic: sorted(messages, key=lambda message: (message["object_id"], message["revision"]))
        for topic, messages in bench.topics.items()
        if topic != "dead-letter"
    }


@settings(max_examples=40)
@given(packets())
def test_batching_changes_nothing_and_every_record_is_accounted_for(drawn):
    together, apart = Bench(), Bench()
    together.feed(*drawn)
    for packet in drawn:
        apart.feed(packet)
    assert by_revision(together) == by_revision(apart)
    counters = together.store.counters()
    assert {
        name: count for name, count in apart.store.counters().items() if "stamp" not in name
    }.items() <= counters.items()
    outcomes = [counters.get(f"outcome/ztf/{name}", 0) for name in ("scored", "dead_letter", "duplicate")]
    assert outcomes[:2] == [len(set(drawn) - {b"junk"}), drawn.count(b"junk")]
    assert sum(outcomes) == counters["received/ztf"] == len(drawn)
    for name in "abc":
        revisions = [each["revision"] for each in together.topics["scored"] if each["object_id"] == name]
        assert revisions == list(range(1, len(revisions) + 1))


@settings(max_examples=15)
@given(packets())
def test_objects_loaded_in_portions_give_the_same_messages(drawn):
    whole, portioned = Bench(), Bench()
    whole.feed(*drawn[::2]), whole.feed(*drawn[1::2])
    with patch.multiple("skysieve.broker.store.objects", PORTION_BYTES=150, _SHORT_CURVE_BYTES=100):
        portioned.feed(*drawn[::2]), portioned.feed(*drawn[1::2])
    assert by_revision(whole) == by_revision(portioned)


def test_long_curves_are_loaded_a_few_at_a_time(monkeypatch, store_location):
    bench, names = Bench(path=store_location), np.array([*"abcde"], object)
    points = {"a": 1000, "b": 1, "c": 1000, "e": 1000}
    histories = {name: [limit(61000.3 - step / 100) for step in range(1, count)] for name, count in points.items()}
    bench.feed(*(ztf_packet(name, history=history) for name, history in histories.items()))
    monkeypatch.setattr("skysieve.broker.store.objects.PORTION_BYTES", 30_000)
    portions = [each.curves.counts.tolist() for each in bench.store.load_in_portions("ztf", names)]
    assert portions == [[1000, 1, 1000], [0, 1000]]


@settings(max_examples=40)
@given(packets(), st.randoms())
def test_a_light_curve_depends_only_on_the_set_of_alerts_and_has_no_future(drawn, random):
    stored = []
    for order in (drawn, random.sample(drawn, len(drawn))):
        bench = Bench()
        for message in bench.feed(*order[:3]) + bench.feed(*order[3:]):
            keys = [
                (point["exposure_id"], point["band"], point["kind"] == "forced") for point in message["light_curve"]
            ]
            assert keys == sorted(set(keys))
            assert message["light_curve"][-1]["mjd"] == pytest.approx(message["mjd"], abs=1e-5)
        stored.append(vars(bench.store.load_objects("ztf", np.array([*"abc"], object)).curves))
    np.testing.assert_equal(*stored)


def test_real_alerts_give_the_same_messages_in_any_batches_and_across_restarts(data, real_catalogs, tmp_path):
    real = [path.read_bytes() for path in sorted((data / "ztf/avro").rglob("*.avro"))]
    real = [real[index] for index in np.random.default_rng(0).permutation(len(real))]
    whole, parts = Bench(real_catalogs), []
    whole.feed(*real)
    for start in range(0, len(real), 61):
        bench = Bench(real_catalogs, tmp_path / "store.db")
        parts += bench.feed(*real[start : start + 61])
        bench.store.close()
    assert sorted(parts, key=lambda each: (each["object_id"], each["revision"])) == by_revision(whole)["scored"]


def test_a_packet_twice_is_one_message_and_an_epoch_in_30_packets_is_one_point():
    bench, first = Bench(), ztf_packet(mjd=61000.3)
    later = [ztf_packet(mjd=61000.3 + night, history=[detection(61000.3, 18.5)]) for night in range(1, 31)]
    messages = bench.feed(first, first, *later) + bench.feed(first)
    assert len(messages) == len(messages[-1]["light_curve"]) == 31


def test_an_alert_already_known_from_a_history_is_no_duplicate():
    packets = ztf_packet(mjd=61001.3, history=[detection(61000.3, 18.5)]), ztf_packet(mjd=61000.3)
    assert [message["late"] for message in Bench().feed(*packets)] == [False, True]


def test_stored_history_is_joined_after_a_gap():
    bench = Bench()
    bench.feed(ztf_packet(mjd=61000.3, history=[limit(60990.3)]))
    (message,) = bench.feed(ztf_packet(mjd=61061.3, history=[limit(61040.3)]))
    assert [round(point["mjd"]) for point in message["light_curve"]] == [60990, 61000, 61040, 61061]


def test_a_message_has_the_newest_points_and_the_store_has_them_all():
    bench, count = Bench(), history.MAX_POINTS_PER_MESSAGE + 50
    (message,) = bench.feed(
        ztf_packet("long", history=[limit(61000.3 - step / 100) for step in range(1, count)], drb=0.3)
    )
    bench.worker.settle_silent("ztf", 62000)
    assert (len(message["light_curve"]), message["light_curve"][-1]["kind"]) == (
        history.MAX_POINTS_PER_MESSAGE,
        "alert",
    )
    assert bench.drain()[0]["light_curve"] == message["light_curve"]
    assert list(bench.store.load_objects("ztf", np.array(["long"], object)).curves.counts) == [count]


def test_an_alert_that_makes_a_stage_raise_is_a_dead_letter_alone(monkeypatch):
    def fussy(alerts, limits, propose=pipeline.propose):
        return 1 / 0 if (alerts["dec_deg"] == 13).any() else propose(alerts, limits)

    monkeypatch.setattr(pipeline, "propose", fussy)
    bench, packets = Bench(), [ztf_packet(f"n{dec}", dec=float(dec)) for dec in range(10, 17)]
    assert [(each["dec_deg"], each["revision"]) for each in bench.feed(*packets)] == [
        (dec, 1) for dec in (10, 11, 12, 14, 15, 16)
    ]
    (letter,) = bench.topics["dead-letter"]
    assert (letter["payload"], "ZeroDivisionError" in letter["cause"]) == (packets[3], True)


def test_a_failed_commit_leaves_nothing_behind(monkeypatch):
    bench = Bench()
    with monkeypatch.context() as failing:
        failing.setattr(bench.store, "enqueue", lambda *_: (_ for _ in ()).throw(OSError("disk full")))
        with pytest.raises(OSError, match="disk full"):
            bench.worker.commit(decode([ztf_packet()]))
    assert [message["revision"] for message in bench.feed(ztf_packet())] == [1]


def test_a_cause_that_quotes_half_a_character_is_still_published():
    bench, header = Bench(), io.BytesIO(b"Obj\x01")
    header.seek(0, io.SEEK_END)
    fastavro.schemaless_writer(header, {"type": "map", "values": "bytes"}, {"avro.schema": rb'"\ud800"'})
    bench.feed(header.getvalue() + bytes(16))
    assert "\\ud800" in bench.topics["dead-letter"][0]["cause"]


def test_an_oversized_dead_letter_carries_a_prefix_and_a_hash():
    bench = Bench()
    bench.feed(bytes(2_000_000))
    (letter,) = bench.topics["dead-letter"]
    assert (letter["truncated"], letter["size_bytes"], len(letter["payload"]), len(letter["sha256"])) == (
        True,
        2_000_000,
        600_000,
        64,
    )


def test_stamps_of_garbage_expire_within_the_budget_and_those_for_people_stay():
    bench = Bench(stamp_budget_mb=0.1)
    bench.feed(*(ztf_packet(f"n{number}", drb=0.01 if number else 0.99, stamps=True) for number in range(8)))
    kept = bench.store.stamps(np.arange(1, 9)).size
    assert list(kept > 1000) == [True, *[False] * 5, True, True]
    assert kept[1:].sum() <= 100_000


def test_a_database_that_is_not_ours_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "store.db")) as database:
        database.execute("CREATE TABLE objects (name)")
    with pytest.raises(SkysieveError, match="not a skysieve store"):
        Store(tmp_path / "store.db")
