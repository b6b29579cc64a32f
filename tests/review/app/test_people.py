import re

import pytest
from click.testing import CliRunner

from skysieve.broker.people import verdicts
from skysieve.cli import main
from skysieve.review.app import accounts, api_people
from skysieve.simulate import ztf_packet
from tests.offline import skysieve

PASSWORD = "correct horse"
VERDICT = "/api/objects/ztf/best/verdicts", {"verdict": "good"}
HOST = {"east_arcsec": 6, "north_arcsec": -8, "width_arcsec": 10, "height_arcsec": 10}


def member(desk, name, role="volunteer"):
    """Return a client with a token. The account has no usable password, which saves hashing one."""
    store = desk.bench.store
    store.database.run("INSERT INTO accounts VALUES (?, ?, '')", name, role)
    return desk.client(Authorization=f"Bearer {accounts.issue_token(store, name, 1)}")


def token_on(page):
    return {"X-CSRF-Token": re.search('name="csrf-token" content="(.*?)"', page.text)[1]}


def add_user(desk, name, role, password=PASSWORD):
    arguments = ["review", "users", "add", name, "--role", role, "--store", str(desk.location)]
    return CliRunner().invoke(main, arguments, input=f"{password}\n" * 2, catch_exceptions=False).output


def vote(client, name, answer):
    return client.post("/api/tasks/transients/votes", json={"subject": f"ztf/{name}", "answer": answer})


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:9999", "Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "rebound.example:8465", "Origin": "http://rebound.example:8465", "Sec-Fetch-Site": "same-origin"},
        {"X-Forwarded-For": "192.0.2.1"},
        {"Cookie": "skysieve=a-browser-s"},
    ],
)
def test_without_sign_in_other_sites_still_cannot_post(desk, headers):
    client = desk.open()
    assert client.post(VERDICT[0], json=VERDICT[1], headers=headers).status_code == 403
    assert not desk.bench.drain()
    assert client.post(VERDICT[0], json=VERDICT[1]).status_code == 201


def test_without_sign_in_another_name_for_this_machine_reads_nothing(desk):
    client = desk.open()
    for address in ("/", "/api/queue"):
        assert client.get(address, headers={"Host": "rebound.example:8465"}).status_code == 403
        assert client.get(address, headers={"Host": "[::1]:8465"}).status_code == 200


@pytest.mark.parametrize("wider", [{"host": "0.0.0.0"}, {"url": "https://review.example"}])
def test_it_does_not_open_wider_without_accounts_nor_open_up_when_they_go(desk, wider):
    with pytest.raises(Exception, match="users add"):
        desk.open(**wider)
    desk.bench.store.database.run("INSERT INTO accounts VALUES ('ada', 'operator', '')")
    client = desk.open(**wider)
    skysieve("review", "--store", desk.location, "users", "remove", "ada")
    assert client.get("/api/queue").status_code == 401


def test_signing_in_and_out(desk, monkeypatch):
    assert "at least 10" in add_user(desk, "ada", "expert", "short")
    assert "can now sign in" in add_user(desk, "ada", "expert")
    assert PASSWORD not in str(desk.bench.store.database.rows("SELECT * FROM accounts"))
    client = desk.open()
    form = client.get("/garbage?before=5")
    assert (form.url.path, 'data-then="/garbage?before=5"' in form.text) == ("/sign-in", True)
    assert 'data-then="/"' in client.get("/sign-in?then=//elsewhere.example").text

    def sign_in(password):
        body = {"name": "ada", "password": password}
        return client.post("/api/session", json=body, headers=token_on(client.get("/sign-in"))).status_code

    assert [sign_in("wrong"), sign_in(PASSWORD)] == [401, 204]
    assert client.post(VERDICT[0], json=VERDICT[1], headers=token_on(form)).status_code == 403
    signed = token_on(client.get("/queue"))
    assert client.post(VERDICT[0], json=VERDICT[1], headers=signed).json()["author"] == "ada"
    client.delete("/api/session", headers=signed)
    assert client.get("/api/queue").status_code == 401
    desk.app.state.site.limiter.hit(api_people.WRONG_PASSWORDS, "testclient", cost=9)
    assert sign_in(PASSWORD) == 429

    token = skysieve("review", "users", "token", "ada", "--store", desk.location).strip()
    assert desk.client(Authorization=f"Bearer {token}").get("/api/queue").status_code == 200
    assert "expert" in skysieve("review", "users", "list", "--store", desk.location)


def test_each_role_reaches_only_its_part_of_the_api(desk):
    nobody = desk.open()
    volunteer, expert = member(desk, "vera"), member(desk, "eve", "expert")
    reached = {nobody: set(), volunteer: set(), expert: set()}
    for path, methods in nobody.get("/api/openapi.json").json()["paths"].items():
        for method in methods:
            for client, own in reached.items():
                if path != "/api/session" and client.request(method, re.sub("{.*?}", "1", path)).status_code not in (
                    401,
                    403,
                ):
                    own.add(path.removeprefix("/api/"))
    assert not reached[nobody]
    assert reached[volunteer] == {
        "tasks/{task}/next",
        "tasks/{task}/votes",
        "marks/next",
        "objects/{survey}/{object_id}/marks",
    }
    assert not any(path.startswith("people") for path in reached[expert])
    for address in ("/queue", "/garbage", "/outliers", "/search?q=b", "/objects/ztf/best", "/people"):
        assert volunteer.get(address).status_code == 403
    assert volunteer.get("/").url.path == "/classify"


def test_volunteers_are_tested_on_gold_and_their_consensus_becomes_a_verdict(each_desk, monkeypatch):
    desk = each_desk
    truths = {f"gold{number}": ("good", "galactic", "proper-motion", "garbage")[number % 4] for number in range(8)}
    desk.bench.feed(*(ztf_packet(name) for name in truths))
    desk.open()
    expert, *volunteers = (member(desk, f"person{n}", "volunteer" if n else "expert") for n in range(6))
    for name, truth in truths.items():
        expert.post(f"/api/objects/ztf/{name}/verdicts", json={"verdict": truth})
    monkeypatch.setattr("skysieve.review.app.voting.gold_share", lambda cast: cast < len(truths))
    for client in volunteers:
        for _ in truths:
            given = client.get("/api/tasks/transients/next").json()
            name = given["subject"].removeprefix("ztf/")
            assert "judged" not in given["html"]
            assert vote(client, name, truths[name]).json() == {"truth": truths[name]}
    given = volunteers[0].get("/api/tasks/transients/next").json()
    assert (given["subject"], given["grade"]["gold_right"]) == ("ztf/doubtful", 8)
    desk.bench.drain()

    assert vote(volunteers[0], "doubtful", "garbage").json() == {"truth": None}
    assert "already" in vote(volunteers[0], "doubtful", "garbage").json()["detail"]
    assert not desk.bench.drain()
    for client in volunteers[1:]:
        vote(client, "doubtful", "garbage")
    assert [(each["object_id"], each["verdict"]) for each in desk.bench.drain()] == [("doubtful", "garbage")]
    standing = expert.get("/api/tasks/transients/subjects/ztf/doubtful").json()
    assert (standing["state"], standing["label"], standing["strength"]) == ("retired", "garbage", 1)
    assert verdicts.history(desk.bench.store, "ztf", "doubtful")[0].chosen_by == "volunteers"
    assert "not waiting" in vote(volunteers[0], "bogus0", "good").json()["detail"]


def test_what_volunteers_cannot_settle_goes_to_the_head_of_the_experts_queue(desk):
    desk.open(retirement="fixed")
    expert, late = member(desk, "eve", "expert"), member(desk, "late")
    for number in range(10):
        vote(member(desk, f"person{number}"), "doubtful", "unsure" if number else "good")
    card = expert.get("/api/queue/next").json()
    assert (card["view"]["object_id"], card["votes"]) == ("doubtful", {"unsure": 9, "good": 1})
    assert late.get("/api/tasks/transients/next").json()["subject"] == "ztf/third"
    assert expert.get("/api/tasks/transients/next").json()["subject"] == "ztf/doubtful"
    vote(expert, "doubtful", "galactic")
    assert [each["route"] for each in desk.bench.drain()] == ["galactic"]


def test_volunteers_alone_do_not_bin_what_was_sent_as_extragalactic(each_desk):
    each_desk.open()
    for number in range(6):
        client = member(each_desk, f"person{number}")
        vote(client, "third", "garbage"), vote(client, "second", "good")
    assert [(each["object_id"], each["verdict"]) for each in each_desk.bench.drain()] == [("second", "good")]
    card = member(each_desk, "eve", "expert").get("/api/queue/next").json()
    assert (card["view"]["object_id"], card["votes"]) == ("third", {"garbage": 6})


def test_a_host_that_volunteers_agree_on_feeds_the_context(each_desk):
    each_desk.open()
    for number in range(5):
        client = member(each_desk, f"person{number}")
        if (view := client.get("/api/marks/next").json())["object_id"] != "best":
            break
        assert "rank" not in view["decision"]
        assert not each_desk.bench.drain()
        client.put("/api/objects/ztf/best/marks", json={"host": HOST | {"east_arcsec": 5.8 + number / 10}})
        assert client.get("/api/marks/next").json()["object_id"] == "second"
    (message,) = each_desk.bench.drain()
    assert (message["host_marked"], message["host_sep_arcsec"]) == (True, pytest.approx(10, abs=0.2))
    assert list(member(each_desk, "eve", "expert").get("/api/objects/ztf/best").json()["boxes"]) == ["host"]
