import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import astropy.units as u
import pytest
from mocpy import MOC

from skysieve.base.errors import SkysieveError
from skysieve.broker.filters import backwards, keeper, shelf
from skysieve.simulate import ztf_packet
from tests.filtering import FilterBench, filters
from tests.offline import Bench, decode, skysieve
from tests.sky_maps import notice, sky_map

GW = "[regions.gw]\nnotices = true\n"
SAID = ("object_id", "kind", "filter_matches", "region_name")


def alert(name, days=0.3, dec=30.0, **fields):
    return ztf_packet(name, 61000 + days, dec=dec, **({"drb": 0.99} | fields))


@pytest.mark.parametrize("send", ["every", "first", "change", "track"])
def test_a_notice_is_matched_backwards_and_forwards_then_updated_and_retracted(tmp_path, send):
    bench = FilterBench(tmp_path, GW + filters(gw=("in_region('gw') AND mag < 19", send)))
    bench.feed(
        alert("before", -0.1), alert("centre"), alert("north", dec=40), alert("faint", magpsf=20), alert("far", dec=-10)
    )
    assert len(bench.notify(notice())) == 1
    bench.feed(alert("later", 0.4, dec=35), alert("too-late", 15))
    bench.notify(notice("UPDATE", minutes=60, dec_deg=38), notice("INITIAL", minutes=30, dec_deg=-10))
    bench.notify(notice("RETRACTION", minutes=90), notice("UPDATE", minutes=60))
    bench.feed(alert("after", 0.5, dec=38))
    assert bench.got("gw", *SAID) == [
        ("centre", "region", True, "S251121a"),
        ("later", "alert", True, "S251121a"),
        ("centre", "region", False, None),
        ("north", "region", True, "S251121a"),
        ("later", "region", False, None),
        ("north", "region", False, None),
    ]
    assert bench.topics["gw"][1]["credible_level"] == pytest.approx(0.75, abs=0.03)


def test_matching_backwards_changes_nothing_about_the_object(tmp_path, store_location):
    bench = FilterBench(tmp_path, GW + filters(gw="first_detection_mjd > event_mjd('gw')"), path=store_location)
    (before,) = bench.feed(alert("doubtful", drb=0.5, stamps=True))
    (after,) = bench.notify(notice())
    assert after == before | {"revision": 2, "kind": "region", "previous_route": "watch"}
    assert bench.topics["gw"][0]["stamp_science"]
    assert bench.worker.settle_silent("ztf", 61020) == 1


def test_mock_subthreshold_and_broken_notices_match_nothing_unless_asked_for(tmp_path):
    regions = GW + "[regions.all]\nnotices = true\nmock = true\nsubthreshold = true\n"
    bench = FilterBench(tmp_path, regions + filters(gw="in_region('gw')", all="in_region('all')"))
    bench.feed(alert("north"), alert("south", dec=-10))
    bench.notify(notice(name="MS251121b"), b"{}", notice(significant=False, dec_deg=-10))
    assert (bench.got("gw"), bench.got("all", "region_name")) == ([], [("MS251121b",), ("S251121a",)])
    assert "not a gravitational-wave notice" in bench.topics["dead-letter"][0]["cause"]


def test_two_events_with_one_file_name_are_refused_and_not_merged(tmp_path):
    (maps := tmp_path / "maps").mkdir()
    for name, mjd in {"bayestar.fits": 61000.0, "bayestar.multiorder.fits": 61003.0}.items():
        (maps / name).write_bytes(sky_map(mjd=mjd))
    with pytest.raises(SkysieveError, match="two events are both named bayestar"):
        FilterBench(tmp_path, '[regions.gw]\nfile = "maps"')


def test_maps_in_a_folder_come_and_go_and_a_restart_repeats_nothing(tmp_path):
    (maps := tmp_path / "maps").mkdir()
    text = '[regions.gw]\nfile = "maps"\ncredible_level = 0.5\n' + filters(gw="in_region('gw')")
    bench = FilterBench(tmp_path, text, path=tmp_path / "store.db")
    bench.feed(alert("centre"), alert("edge", dec=35), alert("south", dec=-10))
    (maps / "S1.multiorder.fits").write_bytes(sky_map())
    (maps / "notice.json").write_bytes(notice(dec_deg=-10))
    bench.reload()
    assert bench.got("gw", *SAID) == [("centre", "region", True, "S1"), ("south", "region", True, "S251121a")]
    bench.store.close()
    bench = FilterBench(tmp_path, text, path=tmp_path / "store.db")
    assert bench.drain() == []
    (maps / "S1.multiorder.fits").unlink()
    (maps / "a-retraction.json").write_bytes(notice("RETRACTION", minutes=9))
    bench.reload()
    assert bench.got("gw", *SAID) == [("centre", "region", False, None), ("south", "region", False, None)]


def test_a_moc_is_matched_over_the_last_days_only(tmp_path):
    MOC.from_cone(lon=150 * u.deg, lat=30 * u.deg, radius=1 * u.deg, max_depth=8).save(tmp_path / "field.fits")
    bench = FilterBench(tmp_path, "")
    bench.feed(alert("old"))
    bench.store.database.run("INSERT INTO marks VALUES (?, 1)", time.time() - 4 * 86_400)
    bench.feed(alert("recent"))
    bench.reload('[regions.field]\nfile = "field.fits"\n' + filters(field="in_region('field')"))
    assert bench.got("field", *SAID, "credible_level") == [("recent", "region", True, "field", None)]


def test_an_alert_that_another_worker_had_in_hand_as_the_map_came_is_not_missed(tmp_path, postgres, monkeypatch):
    (maps := tmp_path / "maps").mkdir()
    url = postgres.create_database()
    bench = FilterBench(tmp_path, '[regions.gw]\nfile = "maps"\n' + filters(gw="in_region('gw')"), path=url)
    other = Bench(path=url)
    other.feed(alert("far", dec=-10))
    (maps / "S1.fits").write_bytes(sky_map())
    with ThreadPoolExecutor(1) as thread, other.store.transaction():
        other.worker.commit(decode([alert("in-hand")]))
        thread.submit(bench.reload).result()
    bench.keeper.follow(leading=True)
    bench.drain()
    assert bench.got("gw") == []
    monkeypatch.setattr(keeper, "IN_FLIGHT_S", 0)
    for _ in range(2):
        bench.keeper.follow(leading=True)
        bench.drain()
    assert bench.got("gw", *SAID) == [("in-hand", "region", True, "S1")]


def test_a_notice_that_makes_a_stage_fail_is_undone_and_can_be_replayed(tmp_path, store_location, monkeypatch):
    bench = FilterBench(tmp_path, GW + filters(gw="in_region('gw')"), path=store_location)
    bench.feed(alert("centre"))
    with monkeypatch.context() as patch:
        patch.setattr(backwards, "match_backwards", lambda *_: 1 / 0)
        bench.notify(notice())
    assert "ZeroDivisionError" in bench.topics["dead-letter"][0]["cause"]
    assert not shelf.stored_pieces(bench.store).names("notice")
    assert bench.store.progress("notices")["notices", 0].next_offset == 1
    assert "1 taken in" in skysieve("dead-letters", "replay", "--store", store_location)
    bench.drain()
    assert bench.got("gw", *SAID) == [("centre", "region", True, "S251121a")]


def test_the_leader_asks_once_a_turn_for_the_filters_in_force(tmp_path, store_location):
    bench = FilterBench(tmp_path, filters(every="true"), path=store_location)
    with mock.patch.object(shelf, "stored_pieces", wraps=shelf.stored_pieces) as asked:
        bench.keeper.follow(leading=True)
    assert asked.call_count == 1
