import re

import numpy as np
import pytest

from skysieve.broker.people import audits
from skysieve.simulate import ztf_packet
from skysieve.simulate.night import Galaxy, simulate_night
from tests.offline import skysieve

HOSTILE = "<img src=x onerror=alert(1)>/'\"?#%"


def names(rows):
    return [row["object_id"] for row in rows]


def judge_next(client, verdict, **query):
    card = client.get("/api/queue/next", params=query).json()
    body = {"verdict": verdict, "decision_id": card["view"]["decision_id"], "chosen_by": "rank"}
    return card, client.post(f"/api/objects/ztf/{card['view']['object_id']}/verdicts", json=body).json()


def test_the_queue_is_cleared_in_order_of_rank_and_subscribers_hear_of_it(each_desk):
    each_desk.bench.feed(ztf_packet("stale", 60990.3, drb=1.0))
    client = each_desk.open()
    assert names(client.get("/api/queue").json()) == ["best", "second", "third"]
    done = [judge_next(client, verdict) for verdict in ("good", "garbage", "unsure", "galactic")]
    assert names(card["view"] for card, _ in done) == ["best", "second", "third", "stale"]
    assert done[0][0]["left"] == {"recent": 3, "older": 1}
    assert client.get("/api/queue/next").json() is None
    assert [each["verdict"] for each in each_desk.bench.drain()] == ["good", "garbage", "unsure", "galactic"]

    assert client.delete(f"/api/verdicts/{done[1][1]['id']}").status_code == 204
    assert names(client.get("/api/queue").json()) == ["second"]
    found = client.get("/api/objects/ztf/second").json()
    assert [each["route"] for each in found["decisions"]] == ["extragalactic", "garbage", "extragalactic"]
    assert found["verdicts"][0]["undone_unix_s"]
    assert list(found["view"]["stamps"]) == ["science", "reference", "difference"]
    assert any("drb" in each["meaning"] for each in found["view"]["drivers"])


def test_the_queue_reads_its_index_in_order(desk):
    desk.open()
    queue, database, plans = desk.app.state.site.queue, desk.app.state.site.desk.store.database, []
    rows = database.rows

    def explaining(query, *values):
        if "FROM objects" in query:
            plans.append(" ".join(row[-1] for row in rows(f"EXPLAIN QUERY PLAN {query}", *values)))
        return rows(query, *values)

    database.rows = explaining
    queue.ranked(5), queue.left()
    assert len(plans) == 3
    assert all(
        "objects_waiting (survey=? AND <expr>=? AND newest_mjd" in each and "B-TREE" not in each for each in plans
    )


def test_two_browsers_get_different_objects_and_a_reload_the_same(desk):
    one, other = desk.open(), desk.client()
    shown = [re.search('data-name="(.*?)"', each.get("/queue").text)[1] for each in (one, other, one, other)]
    assert shown == ["best", "second", "best", "second"]


def test_active_learning_asks_first_about_what_the_scorers_are_least_sure_of(desk):
    client = desk.open()
    order = [judge_next(client, "good", order="learning")[0]["view"]["object_id"] for _ in range(4)]
    assert order == ["doubtful", "third", "second", "best"]


def test_garbage_is_mixed_in_blind_and_gives_the_loss_rate(each_desk):
    client = each_desk.open(audit_share=0.5)
    audited = []
    while card := client.get("/api/queue/next").json():
        name, decision = card["view"]["object_id"], card["view"]["decision"]
        if name.startswith("bogus"):
            audited.append(name)
            assert card["blind"]
            assert not {"route", "reason", "real", "rank", "p_rest", "survey_real_bogus"} & decision.keys()
            assert not card["view"]["drivers"]
        client.post(f"/api/objects/ztf/{name}/verdicts", json={"verdict": "good" if len(audited) == 1 else "garbage"})
    loss = client.get("/api/audit").json()["ztf"]
    assert len(audited) == loss["audited"] == 2
    assert loss["low"] < loss["rate"] == 0.5 < loss["high"]
    assert loss["stands_for"] == 4


def test_a_survey_whose_queue_nobody_opens_does_not_hold_up_the_audit_of_another(each_desk):
    store = each_desk.bench.store
    store.database.run("UPDATE objects SET survey = 'atlas' WHERE object_id = 'bogus0'")
    store.count({"received/atlas": 1, "outcome/atlas/scored": 1})
    audits.draw(store, "atlas", 1, np.random.default_rng(0))
    client = each_desk.open(audit_share=0.5)
    for name in (first := audits.waiting(store, "ztf")):
        client.post(f"/api/objects/ztf/{name}/verdicts", json={"verdict": "garbage"})
    each_desk.bench.feed(ztf_packet("bogus4", drb=0.01, rb=0.1))
    client.post("/api/objects/ztf/best/verdicts", json={"verdict": "good"})
    assert sorted(first) == ["bogus1", "bogus2", "bogus3"]
    assert [audits.waiting(store, survey) for survey in ("atlas", "ztf")] == [["bogus0"], ["bogus4"]]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (" best ", ["best"]),
        ("BOG", ["bogus0", "bogus1", "bogus2", "bogus3"]),
        ("150.01 30", ["best"]),
        ("150.012, +30.0, 60", ["best", "second", "third"]),
        ("10:00:02.4 +30:00:00", ["best"]),
        ("10h00m02.4s +30°00'00\u2033", ["best"]),
        ("10 00 02.4 +30 00 00 5", ["best"]),
        ("%", []),
    ],
)
def test_search(desk, text, found):
    assert names(desk.open().get("/api/search", params={"q": text}).json()) == found


def test_tags_and_comments(each_desk):
    client = each_desk.open()
    for kind, text in (("tag", "#Fast riser"), ("tag", "fast-riser"), ("comment", "Worth a spectrum")):
        assert client.post("/api/objects/ztf/best/notes", json={"kind": kind, "text": text}).status_code == 204
    assert names(client.get("/api/search", params={"q": "#fast-riser"}).json()) == ["best"]
    assert names(client.get("/api/search?q=150.012 30 20").json()) == ["best"]
    tag, _ = client.get("/api/objects/ztf/best").json()["notes"]
    client.delete(f"/api/notes/{tag['id']}")
    assert [each["text"] for each in client.get("/api/objects/ztf/best").json()["notes"]] == ["Worth a spectrum"]


def test_garbage_is_listed_with_reasons_and_restored_to_the_queue(each_desk):
    client = each_desk.open()
    listed = client.get("/api/garbage").json()["objects"]
    assert (len(listed), "real score below" in listed[0]["reason"]) == (4, True)
    assert client.post("/api/objects/ztf/bogus1/restore").status_code == 204
    assert "not in garbage" in client.post("/api/objects/ztf/bogus1/restore").json()["detail"]
    assert names(client.get("/api/queue").json())[-1] == "bogus1"
    night = client.get("/api/tonight").json()
    assert (night["alerts"], night["by_route"]["garbage"], night["left"]["recent"]) == (8, 4, 4)
    assert sum(len(dots["ra_deg"]) for dots in night["sky"]) >= 8


def test_a_group_of_outliers_is_named_at_once(each_desk):
    each_desk.bench.feed(*(each.packet for each in simulate_night(200, [Galaxy(10, 10, 20, 35)], stamps=False)))
    client = each_desk.open()
    groups = client.get("/api/outliers").json()
    named = set(groups[0]["subjects"])
    assert len(named) > 1
    assert client.post("/api/tags", json={"subjects": list(named), "text": "Dippers"}).status_code == 204
    assert {f"ztf/{name}" for name in names(client.get("/api/search?q=%23dippers").json())} == named
    left = {each for group in client.get("/api/outliers").json() for each in group["subjects"]}
    assert left == {each for group in groups[1:] for each in group["subjects"]}
    assert "Name this group" in client.get("/outliers").text


def test_a_message_links_to_a_page_on_which_users_text_stays_text(desk):
    desk.bench.worker.pipeline = type(desk.bench.worker.pipeline).from_settings(
        desk.open(url="http://localhost:8465/").app.state.site.desk.settings
    )
    (message,) = desk.bench.feed(ztf_packet(HOSTILE, drb=1.0))
    path, client = message["url"].removeprefix("http://localhost:8465"), desk.client()
    for kind in ("tag", "comment"):
        assert client.post(f"/api{path}/notes", json={"kind": kind, "text": HOSTILE}).status_code == 204
    for address in (path, "/", "/queue", "/search?q=<img", "/classify"):
        reply = client.get(address)
        assert (reply.status_code, "<img src=x" in reply.text) == (200, False), address
    assert "&lt;img src=x" in client.get(path).text


@pytest.mark.parametrize(
    ("method", "address", "body", "status", "words"),
    [
        ("GET", "/api/objects/ztf/nothing", None, 404, "No alert of 'nothing'"),
        ("GET", "/objects/mars/best", None, 404, "No alert of"),
        ("GET", "/api/objects/ztf/a%00", None, 422, "object_id"),
        ("GET", "/api/search?q=400 30", None, 400, "RA"),
        ("GET", "/api/search?q=150 30 99999", None, 400, "radius"),
        ("GET", "/api/garbage?before=" + "9" * 30, None, 422, "before"),
        ("GET", "/queue?order=whim", None, 422, "order"),
        ("POST", "/api/objects/ztf/best/verdicts", {"verdict": "great"}, 422, "proper-motion"),
        ("POST", "/api/objects/ztf/best/verdicts", {"verdict": "good", "decision_id": 99}, 400, "not about"),
        ("POST", "/api/objects/ztf/best/notes", {"kind": "tag", "text": " # "}, 422, "from 1 to 40"),
        ("POST", "/api/objects/ztf/best/notes", {"kind": "comment", "text": "x" * 200_000}, 413, "Too Large"),
        ("POST", "/api/tags", {"subjects": ["ztf/best", "ztf/none"], "text": "a"}, 404, "Nothing was tagged"),
        ("DELETE", "/api/verdicts/7", None, 400, "no verdict 7"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_refused_with_its_cause(desk, method, address, body, status, words):
    reply = desk.open().request(method, address, json=body)
    assert (reply.status_code, words in reply.text) == (status, True), reply.text


def test_every_page_loads_only_what_the_app_serves(desk):
    client = desk.open()
    for address in ("/", "/queue", "/garbage", "/outliers", "/classify", "/mark", "/guide", "/people", "/api"):
        reply = client.get(address)
        assert reply.status_code == 200, address
        assert "default-src 'self'" in reply.headers["content-security-policy"]
        assert not re.search(r'(src|href)="(https?:)?//', reply.text)
    assert "/api/objects/{survey}/{object_id}/verdicts" in client.get("/api/openapi.json").json()["paths"]


def test_the_command_needs_a_store(tmp_path):
    assert "There is no store" in skysieve("review", "--store", tmp_path / "none.db", fails=True)


def test_a_verdict_replaces_a_different_one_only_by_naming_it(each_desk):
    client = each_desk.open()

    def say(verdict, **more):
        return client.post("/api/objects/ztf/best/verdicts", json={"verdict": verdict, **more})

    first, agreeing = say("good").json(), say("good").json()
    each_desk.bench.drain()
    for refused in (say("garbage"), say("garbage", replaces=first["id"])):
        assert (refused.status_code, refused.headers["X-Standing-Verdict"]) == (409, str(agreeing["id"]))
        assert f"the verdict good, from {first['author']}" in refused.json()["detail"]
    assert each_desk.bench.drain() == []
    assert say("garbage", replaces=agreeing["id"]).status_code == 201
    assert [each["verdict"] for each in each_desk.bench.drain()] == ["garbage"]
