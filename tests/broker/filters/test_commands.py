import pandas as pd
import pytest

from skysieve.broker.archive.rows import rows_of
from skysieve.broker.archive.writing import ArchiveWriter
from skysieve.schemas.messages import to_json
from tests.filtering import FilterBench, alert, filters, mixed_night
from tests.offline import skysieve
from tests.sky_maps import notice

NAME = "ZTF26aaaaaaa"


def archived(bench, folder):
    rows, read, _ = rows_of([to_json(message).encode() for message in bench.topics["scored"]])
    with ArchiveWriter(folder) as writer:
        writer.add("t-0", rows, read)
    return "--archive", folder


def said(*arguments, **options):
    return " ".join(skysieve(*arguments, **options).split())


def test_a_filter_sends_from_the_archive_just_what_it_sent_live(tmp_path):
    (tmp_path / "list.csv").write_text("ra,dec\n280,-6\n")
    conditions = {
        "bright": ("mag < 18 AND sqrt(rise_rate_mag_per_day) IS NULL", "change"),
        "words": ("route > 'f' AND previous_route IS DISTINCT FROM route", "track"),
        "listed": ("in_watchlist('list') AND real >= 0.5", "first"),
        "mapped": ("credible_level('gw') < 0.5 AND n_detections % 2 = 0 AND reason LIKE '%rank%'", "every"),
    }
    text = '[watchlists.list]\nfile = "list.csv"\n[regions.gw]\nnotices = true\ndays = 9\n' + filters(**conditions)
    bench = FilterBench(tmp_path, text, path=tmp_path / "store.db")
    bench.notify(notice())
    bench.feed(*mixed_night(late=False))
    flags = *archived(bench, tmp_path / "archive"), "--store", tmp_path / "store.db", "--since", "2025-01-01"
    for name in conditions:
        skysieve("filter", "test", name, *flags, "--out", tmp_path / "sent.parquet")
        tried = pd.read_parquet(tmp_path / "sent.parquet")[["object_id", "revision", "filter_matches"]]
        assert len(tried) >= 4
        assert sorted(tried.itertuples(index=False)) == sorted(bench.got(name, *tried.columns))


def test_a_night_is_counted_as_it_was_then(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bench = FilterBench(tmp_path, "", path=tmp_path / "store.db")
    bench.feed(alert(0), alert(1), alert(1.1), alert(2), alert(0, name="bogus", drb=0.01))
    skysieve("garbage", "restore", "bogus", "--store", tmp_path / "store.db")
    bench.drain()
    archived(bench, tmp_path / "archive")
    printed = said("filter", "test", "--where", "n_nights >= 2 OR object_id = 'bogus'")
    assert "2025-11-21 2 0 0 0 2025-11-22 2 2 2 1 2025-11-23 1 1 1 1" in printed
    assert f"3 of the 3 sent object_id mjd band mag route n_nights {'─' * 10}" in printed
    assert "2025-11-22 2 2 1 1 2025-11-23 1 1 0 0" in said(
        "filter", "test", "--where", "n_nights > 1", "--send", "first"
    )
    assert "2025-11-21 3 1 1 1" in said("filter", "test", "--where", "kind = 'restore'", "--until", "2025-11-21")
    assert "redshift < 0.03 0 5" in said("filter", "test", "young-nearby-supernova", "--out", "none.csv")
    assert "object_id" in pd.read_csv("none.csv")
    assert "2025-11-21 2 1 1 1" in said("filter", "test", "garbage")
    assert "The nearest is fast-riser" in said("filter", "test", "fast_riser", fails=True)
    assert "would have been switched off" in said("filter", "test", "--where", "object_id::INT > 1", fails=True)
    assert "none of those nights" in said("filter", "test", "hostless", "--since", "2030-01-01", fails=True)


def test_explain_names_the_clause_and_the_value_or_garbage_or_absence(tmp_path):
    text = filters(mine=("mag < 18 AND (redshift < 0.1 OR band = 'g')", "first"))
    bench = FilterBench(tmp_path, "", path=tmp_path / "store.db")
    bench.feed(alert(0, 17, fid=1))
    bench.reload(text)
    bench.feed(alert(1, 18.25), alert(2, 17, fid=1), alert(3, 17, fid=1), alert(0, 17, "bogus", drb=0.01, fid=1))

    def explained(name, topic="mine"):
        return said("explain", name, "--filter", topic, "--store", tmp_path / "store.db")

    printed = explained(NAME)
    assert bench.got("mine") == [(3, True)]
    for words in (
        f"{NAME} was sent to mine in #3.",
        "took its present form after message #1",
        "would match",
        "no match mag < 18 is false: mag is 18.25",
        "(band = 'g') is unknown: redshift is null, band is 'r'",
        "matches, not sent it was on the topic already",
    ):
        assert words in printed
    assert "it was garbage: " + bench.topics["garbage"][0]["reason"] in explained("bogus")
    assert "No alert of that name ever arrived" in explained("ZTF26nothing")
    assert "was sent to extragalactic in #1, #2, #3, #4" in explained(NAME, "extragalactic")
    assert "is not running this filter" in explained(NAME, "fast-riser")


def test_explain_does_not_credit_a_watchlist_with_alerts_from_before_its_change(tmp_path):
    (tmp_path / "list.csv").write_text("ra_deg,dec\n10,10\n")
    text = filters(near="in_watchlist('list')") + '[watchlists.list]\nfile = "list.csv"'
    bench = FilterBench(tmp_path, text, path=tmp_path / "store.db")
    bench.feed(alert(0))
    (tmp_path / "list.csv").write_text("ra,dec,radius_arcmin\n10,10,\n150,30,1\n")
    bench.reload()
    arguments = "explain", NAME, "--filter", "near", "--store", tmp_path / "store.db"
    assert "was not sent to near as it now stands. Its watchlists or maps took" in said(*arguments)
    bench.feed(alert(1))
    assert bench.got("near") == [(2, True)]
    assert "was sent to near in #2." in said(*arguments)
    assert "2 rows, of radius 2 to 60 arcsec" in said("filter", "check", bench.file)


def test_the_examples_pass_the_check(tmp_path):
    (tmp_path / "mine.toml").write_text(skysieve("filter", "examples"))
    assert "cv-outburst change" in said("filter", "check", tmp_path / "mine.toml")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (filters(a="true", b="magg < 1"), "[filters.b]: there is no column 'magg'. The nearest is mag"),
        (filters(a="in_region('gw')"), "there is no region 'gw'"),
        (filters(scored="true"), "built-in topic"),
        ('[filters.a]\nsql = "true"', "there is no key 'sql'. The keys are where"),
        ('[filters]\na = "true"', "where = ..."),
        ('[filter.a]\nwhere = "true"', "[filters.NAME]"),
        ('[filters."a b"]\nwhere = "true"', "letters, digits"),
        ('[watchlists.a]\nfile = "absent.csv"', "[watchlists.a]: Cannot read"),
        ('[regions.a]\nfile = "absent.fits"', "[regions.a]: Cannot read"),
        ("[regions.a]\nnotices = true\ncredible_level = 90", "credible_level"),
        ("[regions.a]", "give it a file"),
        ("where = mag < 19", "is not TOML"),
    ],
    ids=range(12),
)
def test_check_names_the_fault(tmp_path, text, words):
    (tmp_path / "mine.toml").write_text(text)
    assert words in said("filter", "check", tmp_path / "mine.toml", fails=True)
