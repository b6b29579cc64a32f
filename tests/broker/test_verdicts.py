import numpy as np
import pytest

from skysieve.base.sky import shifted_deg
from skysieve.broker import tallies
from skysieve.broker.operations.metrics import Readings
from skysieve.broker.people import audits, marking, verdicts
from skysieve.broker.people.marked_hosts import MARKED_GALAXY, Box
from skysieve.broker.people.restoring import restore_objects
from skysieve.broker.settings import Retention, Thresholds
from skysieve.broker.streaming.retention import prune
from skysieve.schemas.vocabulary import Route, Verdict
from skysieve.simulate import ztf_packet
from tests.broker.test_classes import report
from tests.offline import Bench

NAME = "ZTF26aaaaaaa"
LIMITS = Thresholds()
NGC_4993_DEG = 197.44875, -23.38389


def alert(night=0, drb=0.99, name=NAME, **fields):
    return ztf_packet(name, 61000.3 + night, drb=drb, **({"rb": 0.1} | fields))


def give(bench, verdict, name=NAME, **more):
    return verdicts.give(bench.store, "ztf", name, Verdict.of(verdict), "ada", LIMITS, **more)


def told(messages):
    return [(each["kind"], each["route"], each["verdict"]) for each in messages]


@pytest.mark.parametrize(
    ("drb", "verdict", "route"),
    [
        (0.01, "good", "extragalactic"),
        (0.99, "galactic", "galactic"),
        (0.99, "proper-motion", "garbage"),
        (0.99, "garbage", "garbage"),
    ],
)
def test_a_verdict_is_published_and_outranks_later_and_late_alerts(drb, verdict, route):
    bench = Bench()
    (first,) = bench.feed(alert(0, drb))
    give(bench, verdict)
    assert told(bench.drain()) == [("verdict", route, verdict)]
    assert bench.topics[first["route"]][-1]["kind"] == "verdict"  # the topic that it left is told too
    later = bench.feed(alert(1, drb), alert(-1, drb), alert(2, drb, ssdistnr=1.0))
    assert told(later) == [("alert", route, verdict)] * 3
    assert "judged by eye" in later[0]["reason"]


def test_shadow_mode_does_not_soften_a_person_s_garbage():
    bench = Bench(garbage="shadow")
    bench.feed(alert())
    give(bench, "garbage")
    assert told(bench.feed(alert(1)))[-1] == ("alert", "garbage", "garbage")


def test_doubt_keeps_the_route_and_lasts_until_the_next_alert():
    bench = Bench()
    bench.feed(alert())
    give(bench, "unsure")
    assert told(bench.feed(alert(1))) == [("verdict", "extragalactic", "unsure"), ("alert", "extragalactic", None)]


def test_doubt_does_not_stop_a_silent_object_from_being_settled():
    bench = Bench()
    assert bench.routes(alert(drb=0.5)) == ["watch"]
    give(bench, "unsure")
    assert bench.worker.settle_silent("ztf", 61100) == 1


def test_a_corrected_verdict_is_learned_from_with_the_machine_s_route(store_location):
    bench = Bench(path=store_location)
    bench.feed(alert(name="sent"), alert(drb=0.01, name="binned"), alert(drb=0.01, name="lifted"))
    for name, verdict in (("sent", "garbage"), ("binned", "good"), ("lifted", "unsure")):
        give(bench, verdict, name)
    bench.feed(alert(1, name="lifted"))
    for name in ("lifted", "binned", "sent"):
        give(bench, "galactic", name)
    assert verdicts.labelled(bench.store, "ztf")[["object_id", "verdict", "route"]].to_numpy().tolist() == [
        ["lifted", "galactic", "extragalactic"],
        ["binned", "galactic", "garbage"],
        ["sent", "galactic", "extragalactic"],
    ]


@pytest.mark.parametrize(("verdict", "left"), [("garbage", []), ("galactic", []), ("good", ["good"])])
def test_a_verdict_that_a_spectrum_contradicts_is_not_learned_from(verdict, left):
    bench = Bench()
    bench.feed(alert())
    give(bench, verdict)
    assert report(bench, NAME, spectral_type="SN Ia")[-1]["route"] == "extragalactic"
    assert verdicts.labelled(bench.store, "ztf")["verdict"].tolist() == left


def test_undoing_goes_back_through_earlier_verdicts_to_the_machine(store_location):
    bench = Bench(path=store_location)
    assert bench.routes(alert(drb=0.5)) == ["watch"]
    first, second = give(bench, "good"), give(bench, "garbage")
    with pytest.raises(verdicts.VerdictError, match="replaced"):
        verdicts.undo(bench.store, first.id, LIMITS)
    bench.drain()
    for given in (second, first):
        verdicts.undo(bench.store, given.id, LIMITS)
    assert told(bench.drain()) == [("verdict", "extragalactic", "good"), ("verdict", "watch", None)]
    assert verdicts.labelled(bench.store, "ztf").empty
    assert bench.worker.settle_silent("ztf", 61100) == 1  # it is waiting again


def test_undoing_after_another_alert_asks_again():
    bench = Bench()
    bench.feed(alert())
    given = give(bench, "garbage")
    bench.feed(alert(1))
    verdicts.undo(bench.store, given.id, LIMITS)
    assert told(bench.drain()) == [("verdict", "eyeball", None)]
    assert bench.routes(alert(2)) == ["extragalactic"]


def test_restoring_withdraws_a_person_s_garbage():
    bench = Bench()
    bench.feed(alert())
    give(bench, "garbage")
    restore_objects(bench.store, "ztf", [NAME], Route.EYEBALL, LIMITS)
    assert told(bench.feed(alert(1)))[1:] == [("restore", "eyeball", None), ("alert", "extragalactic", None)]
    assert verdicts.labelled(bench.store, "ztf").empty


def test_what_the_person_saw_is_stored_and_outlasts_retention(store_location):
    bench = Bench(path=store_location)
    bench.feed(alert(0, 0.75), alert(name="other"))
    seen_id, other_id = (bench.store.standing("ztf", name)[1] for name in (NAME, "other"))
    bench.feed(alert(1, 0.875))
    with pytest.raises(verdicts.VerdictError, match="not about"):
        give(bench, "good", seen_id=other_id)
    give(bench, "good", seen_id=seen_id, chosen_by="rank")
    for now_unix_s in (0.0, 1e9):
        prune(bench.store, Retention(), now_unix_s)
    assert seen_id not in bench.store.chain(bench.store.standing("ztf", NAME)[2])
    (row,) = verdicts.labelled(bench.store, "ztf").itertuples()
    assert (row.verdict, row.author, row.chosen_by, row.feature_drb) == ("good", "ada", "rank", 0.75)
    assert np.isnan(row.audit_probability)


def test_audits_are_drawn_with_a_known_chance_and_weighed_by_it(store_location):
    bench, random = Bench(path=store_location), np.random.default_rng(0)
    for night, (binned, verdict) in enumerate([(40, "garbage"), (10, "good")]):
        bench.feed(*(alert(drb=0.01, name=f"bogus-{night}-{number}") for number in range(binned)))
        audits.draw(bench.store, "ztf", 2, random)
        given = [give(bench, verdict, name) for name in audits.waiting(bench.store, "ztf")]
        assert [(each.chosen_by, each.audit_probability) for each in given] == [("audit", 2 / binned)] * 2
    assert not audits.waiting(bench.store, "ztf")
    metric = Readings(["ztf"], bench.store.counters()).registry().get_sample_value
    assert metric("skysieve_garbage_real_share", {"survey": "ztf", "bound": "estimate"}) == 10 / 50
    assert metric("skysieve_garbage_audits_total", {"survey": "ztf", "outcome": "real"}) == 2

    verdicts.undo(bench.store, given[0].id, LIMITS)
    give(bench, "garbage", given[1].object_id)
    loss = audits.loss(bench.store.counters(), "ztf")
    assert (loss.rate, loss.audited, loss.stands_for) == (0, 3, 45)


def test_the_loss_interval_covers_the_truth():
    random, covered = np.random.default_rng(0), 0
    for _ in range(400):
        weight = random.choice([5, 20, 100], 150)
        real = random.random(150) < 0.05
        sums = {"count": 150, "all": weight.sum(), "real": weight[real].sum(), "squared": (weight**2).sum()}
        loss = audits.loss({f"audit_weights/ztf/{name}": each for name, each in sums.items()}, "ztf")
        covered += loss.low <= 0.05 <= loss.high < 0.3
    assert covered >= 0.95 * 400


def test_a_marked_host_feeds_the_context_and_a_catalogue_names_it():
    bench = Bench()

    def mark(box):
        bench.store.atomically(lambda: marking.mark_host(bench.store, "ztf", NAME, box, LIMITS))
        return bench.drain()

    (ra_deg,), (dec_deg,) = shifted_deg(*np.array([[*NGC_4993_DEG, 6.0, 8.0]]).T)
    (first,) = bench.feed(alert(ra=ra_deg, dec=dec_deg))
    assert (first["host_marked"], first["redshift"] > 0) == (False, True)
    assert mark(Box(-5, -7, 10, 10)) == []  # the crossmatch was right

    (marked,), (later,) = mark(Box(12, 5, 6, 6)), bench.feed(alert(1, ra=ra_deg, dec=dec_deg))
    for each in (marked, later):
        assert (each["host_name"], each["redshift"], each["route"]) == (MARKED_GALAXY, None, first["route"])
        assert each["host_sep_arcsec"] == pytest.approx(13)

    mark(Box(-6, -8, 4, 4))
    (named,) = bench.feed(alert(2, ra=ra_deg, dec=dec_deg))
    assert [named[name] for name in ("host_name", "redshift", "abs_mag")] == [
        first[name] for name in ("host_name", "redshift", "abs_mag")
    ]
    assert [(each["host_marked"], each["host_name"]) for each in mark(None)] == [(False, None)]


def test_tallies_give_the_latest_night_whatever_the_batches(store_location):
    bench = Bench(path=store_location)
    bench.feed(alert(-1, name="yesterday"), alert(0, name="a"), alert(0.1, 0.01, name="b"))
    bench.feed(alert(0.0001, name="c"))
    night = tallies.latest_night(bench.store, "ztf")
    assert night.alerts[[0, -1]][:, [Route.EXTRAGALACTIC, Route.GARBAGE]].tolist() == [[2, 0], [0, 1]]
    assert night.alerts.sum() == 3
    assert night.start_mjd[-1] == pytest.approx(61000.4 - 1 / 288, abs=1 / 288)
