import subprocess
import sys
import zipfile

import pytest

from skysieve.broker.filters.built_in import BUILT_IN
from skysieve.broker.filters.file import EXAMPLES
from skysieve.schemas.messages import FILTERED
from skysieve.simulate import detection
from tests.filtering import FilterBench, alert, filters, mixed_night
from tests.offline import decode, skysieve
from tests.parts import ROOT

NAME = "ZTF26aaaaaaa"
MODES = filters(**{send: ("mag < 18", send) for send in ("every", "first", "change", "track")})


def test_what_each_way_of_sending_sends(tmp_path, store_location):
    bench = FilterBench(tmp_path, MODES, path=store_location)
    for packet in [*map(alert, range(1, 7), [19, 17, 17, 19, 19, 17]), alert(0.5, 19), alert(7, 19), alert(0.6, 17)]:
        bench.feed(packet)
    assert bench.got("every") == [(2, True), (3, True), (6, True), (9, True)]
    assert bench.got("first") == [(2, True)]
    assert bench.got("change") == [(2, True), (4, False), (6, True), (8, False)]
    assert bench.got("track") == [(2, True), (3, True), (4, False), (6, True), (7, True), (8, False)]


def test_a_message_is_the_scored_one_with_stamps_and_the_filters_fields(tmp_path):
    bench = FilterBench(tmp_path, filters(doubtful="route = 'watch'"))
    (scored,) = bench.feed(alert(0, drb=0.5, stamps=True))
    (message,) = bench.topics["doubtful"]
    added = dict.fromkeys(field["name"] for field in FILTERED["fields"]) | {
        "filter": "doubtful",
        "filter_matches": True,
    }
    stamps = {name: image for name, image in message.items() if name.startswith("stamp_")}
    assert all(stamps.values())
    assert message == scored | stamps | added


def test_batching_restarts_and_rollbacks_change_no_filters_topic(tmp_path):
    packets = mixed_night()
    whole = FilterBench(tmp_path, MODES)
    whole.feed(*packets)
    pieces = []
    for start in range(0, len(packets), 50):
        pieces.append(bench := FilterBench(tmp_path, MODES, path=tmp_path / "store.db"))
        with pytest.raises(InterruptedError), bench.store.transaction():  # noqa: PT012
            bench.worker.commit(decode(packets[start : start + 9]))
            raise InterruptedError
        for at in range(start, start + 50, 5):
            bench.feed(*packets[at : at + 5], packets[0])
        bench.store.close()
    for topic in ("every", "first", "change", "track"):
        assert len(whole.topics[topic]) > 10
        assert [message for each in pieces for message in each.topics[topic]] == whole.topics[topic]


def test_the_built_in_topics_are_what_their_conditions_say(tmp_path):
    names = {f"as-{topic.replace('.', '-')}": topic for topic in BUILT_IN}
    bench = FilterBench(tmp_path, filters(**{name: (BUILT_IN[topic].where, "track") for name, topic in names.items()}))
    bench.feed(*mixed_night())
    bench.worker.settle_silent("ztf", 62000)
    bench.drain()
    assert sum(bool(bench.topics[topic]) for topic in BUILT_IN) >= 6
    for name, topic in names.items():
        assert bench.got(name, "object_id", "revision") == bench.got(topic, "object_id", "revision")


def test_garbage_is_left_out_unless_asked_for_and_a_restore_by_another_process_is_filtered(tmp_path, store_location):
    text = filters(bright=("mag < 18", "first"), binned="route = 'garbage'", all="mag < 18") + "garbage = true"
    bench = FilterBench(tmp_path, text, path=store_location)
    bench.feed(alert(0, 17, drb=0.01, stamps=True))
    skysieve("garbage", "restore", NAME, "--store", store_location)
    bench.drain()
    assert [bench.got(topic, "kind") for topic in ("bright", "binned", "all")] == [
        [("restore",)],
        [("alert",)],
        [("alert",), ("restore",)],
    ]
    assert bench.topics["bright"][0]["stamp_science"]


@pytest.mark.parametrize("batch_size", [1, 7])
def test_a_filter_that_fails_is_switched_off_at_that_message_and_the_others_go_on(tmp_path, batch_size):
    text = filters(frail=("CASE WHEN mag > 19.5 THEN band::INTEGER > 0 ELSE true END", "first"), sound="true")
    bench = FilterBench(tmp_path, text + filters(typo="magg < 1", scored="true", mode=("true", "once")))
    assert bench.count_off() == 3
    packets = [alert(0, mag, f"ZTF26aaaaaa{number}") for number, mag in enumerate([18, 18, 18, 20, 18, 18, 18])]
    for at in range(0, 7, batch_size):
        bench.feed(*packets[at : at + batch_size])
    assert [len(bench.topics[topic]) for topic in ("frail", "sound", "scored")] == [3, 7, 7]
    assert bench.count_off() == 4
    bench.reload(filters(frail=("true", "first")))
    bench.feed(*(alert(1, 18, f"ZTF26aaaaaa{number}") for number in range(7)))
    assert (bench.count_off(), len(bench.topics["frail"]), len(bench.topics["sound"])) == (0, 7, 7)


def test_a_worker_with_no_file_keeps_the_stores_filters_and_an_empty_file_stops_them(tmp_path):
    for night, (text, sent) in enumerate([(filters(all="true"), 1), (None, 1), ("", 0)]):
        bench = FilterBench(tmp_path, text, path=tmp_path / "store.db")
        bench.feed(alert(night))
        assert len(bench.got("all")) == sent
        bench.store.close()


def test_a_broken_file_or_watchlist_leaves_the_old_filters_in_force(tmp_path):
    (tmp_path / "list.csv").write_text("name,ra,dec\nmine,10:00:00,+30:00:01\n")
    text = (
        filters(near="in_watchlist('list') AND watchlist_sep_arcsec('list') < 1.5")
        + '[watchlists.list]\nfile = "list.csv"'
    )
    bench = FilterBench(tmp_path, text)
    bench.reload("[filters.near")
    assert bench.keeper.stale
    bench.feed(alert(0), alert(0, name="ZTF26elsewhere", dec=30.001))
    (tmp_path / "list.csv").write_text("name,ra,dec\nmine,25:00:00,0\n")
    bench.reload(text)
    assert bench.keeper.stale
    (tmp_path / "list.csv").write_text("name,ra,dec\nrenamed,150,30\n")
    bench.reload()
    bench.feed(alert(1))
    assert not bench.keeper.stale
    assert bench.got("near", "watchlist_name", "watchlist_sep_arcsec") == [("mine", pytest.approx(1)), ("renamed", 0)]


def test_hostless_and_unreported_need_their_catalogues_and_a_report_counts_from_its_time(tmp_path):
    (tmp_path / "galaxies.csv").write_text("name,ra_deg,dec\nfar away,10,10\n")
    with zipfile.ZipFile(tmp_path / "tns_public_objects.csv.zip", "w") as dump:
        dump.writestr(
            "tns_public_objects.csv",
            '2025-11-30 00:00:00\n"objid","name_prefix","name","ra","declination","redshift","discoverydate",'
            '"time_received","internal_names"\n'
            '"1","AT","2025abc","150.0001","30.0","","2025-11-21 07:00:00.000","2025-11-22 12:00:00","ZTF26a, X"\n',
        )
    packets = [alert(night, history=[detection(60999.3, 19.0)]) for night in range(3)]
    bare = FilterBench(tmp_path, EXAMPLES.read_text())
    bare.feed(*packets)
    assert (bare.count_off(), bare.got("hostless"), bare.got("unreported")) == (0, [], [])
    for file, role in {"galaxies.csv": "galaxies", "tns_public_objects.csv.zip": "transients"}.items():
        skysieve("catalogs", "add", tmp_path / file, "--role", role, "--catalogs", tmp_path / "catalogs")
    bench = FilterBench(tmp_path, EXAMPLES.read_text(), catalogs=tmp_path / "catalogs")
    bench.feed(*packets)
    assert bench.got("hostless") == [(1, True)]
    assert bench.got("unreported", "revision", "filter_matches", "transient_name") == [
        (1, True, None),
        (3, False, "AT 2025abc"),
    ]


def test_with_no_filter_file_the_broker_loads_no_duckdb():
    program = """import sys, skysieve.broker.streaming.service, skysieve.cli, skysieve.simulate, tests.offline
tests.offline.Bench().feed(skysieve.simulate.ztf_packet())
sys.exit(bool({"duckdb", "mocpy"} & sys.modules.keys()))"""
    subprocess.run([sys.executable, "-c", program], check=True, cwd=ROOT)
