import json
import logging
import secrets
import subprocess
import sys
import threading
from contextlib import closing
from functools import partial

import numpy as np
import pytest

from skysieve.client import Alert, SkysieveError
from skysieve.client.forward import http, skyportal
from skysieve.client.forward.forwarder import forward
from skysieve.client.forward.journal import Journal
from skysieve.client.forward.webhooks import send_to_slack, send_to_webhook
from skysieve.client.frames import to_frame
from skysieve.client.tns import draft_report
from skysieve.simulate import ztf_packet
from tests.client.messages import BIG_ID, MJD, Topic, alert, in_band, numbered
from tests.client.services import DROP, HANG, SECRET, SkyPortal, Slack, Webhook
from tests.filtering import FilterBench, filters
from tests.offline import skysieve
from tests.surveys import atlas_record, feed, rubin_packet


@pytest.fixture(autouse=True)
def _quick_and_discreet(monkeypatch, caplog):
    monkeypatch.setattr(http, "FIRST_WAIT_S", 0.001)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    caplog.set_level(logging.DEBUG)
    yield
    assert not any(SECRET in record.getMessage() for record in caplog.get_records("call"))


@pytest.fixture
def slack():
    with closing(Slack()) as server:
        yield server


@pytest.fixture
def webhook():
    with closing(Webhook()) as server:
        yield server


@pytest.fixture
def portal():
    with closing(SkyPortal()) as server:
        yield server


@pytest.fixture
def run(tmp_path):
    """One run of a forwarder. All runs of a test share a journal."""

    def run(server, alerts, resend=False, per_s=1e5, stop=None, journal="journal.db", filter_id=5, ids=(), **options):
        service = http.Service("it", server.url, stop or threading.Event(), per_s, 30, f"token {SECRET}")
        with closing(service), closing(Journal(tmp_path / journal)) as sent:
            send = {
                Slack: partial(send_to_slack, service, sent),
                Webhook: partial(send_to_webhook, service, sent, **options),
                SkyPortal: skyportal.SkyPortal(service, sent, filter_id, [3], dict(ids)).send,
            }[type(server)]
            return +forward(alerts, send, sent, resend)

    return run


def posted(slack):
    return [post["text"].split()[0] for post in slack.posts]


def test_slack_gets_each_alert_once_at_its_pace_through_busy_spells_and_repeats(run, slack):
    slack.faults = [(429, {"Retry-After": "0.3"}), (503, {}), (500, {"Retry-After": "soon"})]
    assert run(slack, numbered(1, 2, 1), per_s=20) == {"sent": 2, "seen before": 1}
    assert run(slack, numbered(2)) == {"seen before": 1}
    assert posted(slack) == ["ZTF1", "ZTF2"]
    assert (np.diff(slack.times_s) >= [0.3, 0.05, 0.05, 0.05]).all()


@pytest.mark.parametrize(("fault", "arrived"), [(DROP, True), ((504, {}), False), ((400, {}), False)])
def test_an_alert_in_doubt_or_refused_is_kept_and_sent_again_only_on_request(run, slack, fault, arrived):
    slack.faults = [fault]
    assert run(slack, numbered(1, 2)) == {"set aside": 1, "sent": 1}
    assert run(slack, numbered(1, 2)) == {"seen before": 2}
    assert posted(slack) == ["ZTF1"] * arrived + ["ZTF2"]
    slack.faults = [(404, {})]
    with pytest.raises(SkysieveError):
        run(slack, [], resend=True)
    assert [run(slack, [], resend=True) for _ in range(2)] == [{"sent": 1}, {}]
    assert posted(slack)[-1] == "ZTF1"


def test_a_dead_address_stops_the_forwarder_and_loses_nothing(run, slack):
    slack.faults = [(410, {})]
    with pytest.raises(SkysieveError, match=r"410: 'Cannot POST /\*\*\*/\*\*\* token \*\*\*'"):
        run(slack, numbered(1))
    assert run(slack, numbered(1)) == {"sent": 1}
    slack.faults = [(400, {})] * 5
    with pytest.raises(SkysieveError, match="5 alerts in a row"):
        run(slack, numbered(*range(2, 9)))
    assert run(slack, numbered(*range(2, 9)), resend=True) == {"sent": 7, "seen before": 5}


def test_a_service_that_is_down_is_waited_for_and_a_redirect_is_not_followed(run, slack, caplog):
    down = Slack()
    down.close()
    for url, cause in [(down.url, "ConnectionRefusedError"), (slack.url.replace("http", "https"), "SSL")]:
        down.url = url
        threading.Timer(0.5, (stop := threading.Event()).set).start()
        assert run(down, numbered(1), stop=stop) == {}
        assert f"Cannot reach it: {cause}" in caplog.text
    slack.faults = [(307, {"Location": slack.url})]
    with pytest.raises(SkysieveError, match="307"):
        run(slack, numbered(1))
    assert (run(slack, numbered(1)), posted(slack)) == ({"sent": 1}, ["ZTF1"])


def test_a_netrc_file_does_not_replace_the_token(run, webhook, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    run(webhook, numbered(1))
    assert webhook.headers[0]["Authorization"] == f"token {SECRET}"


def test_an_alert_that_was_waiting_for_its_turn_is_sent_by_the_next_run(run, slack):
    slack.faults, stop = [(429, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"})], threading.Event()
    threading.Timer(0.5, stop.set).start()
    assert run(slack, numbered(1), stop=stop) == {}
    assert run(slack, numbered(1)) == {"sent": 1}


def test_names_and_reasons_stay_text_in_slack(run, slack):
    nasty = "<!channel> *a* <https://example.org|b> & " * 200
    url = "https://example.org/objects/a?b=1&c=2"
    run(slack, [alert(object_id=nasty, reason=nasty, url=url), alert(route="garbage", url=url + "|x><!here>")])
    (*texts, link), left = [block["text"] for block in slack.posts[0]["blocks"]], slack.posts[1]
    assert all(each["type"] == "plain_text" and each["text"].count("&lt;!channel&gt;") for each in texts)
    assert link["text"] == "<https://example.org/objects/a?b=1&amp;c=2|Review it>"
    assert "<" not in json.dumps([texts, slack.posts[0]["text"], left])
    assert (left["text"], left["mrkdwn"]) == (f"{alert().object_id} (ztf) has left extragalactic", False)


def test_slack_dates_a_magnitude_by_its_detection_and_not_by_a_later_non_detection(run, slack):
    run(slack, [alert(mjd=MJD + 5, detection_mjd=MJD + 2, age_days=5.0)])
    assert "2.0 days after the first detection" in json.dumps(slack.posts)


def test_a_webhook_is_sent_again_in_doubt_only_if_it_drops_repeats(run, webhook):
    webhook.faults = [DROP, DROP]
    assert run(webhook, numbered(1)) == {"set aside": 1}
    assert run(webhook, numbered(2), idempotent=True) == {"sent": 1}
    first, second, again = (headers["Idempotency-Key"] for headers in webhook.headers)
    assert first != second == again
    assert (webhook.posts[0]["alert_id"], webhook.posts[0]["withdrawn"]) == (str(BIG_ID), False)


def assert_whole_and_single(portal):
    (known,) = portal.objects.values()
    assert list(portal.candidates.values()) == [BIG_ID]
    assert sorted(each["type"] for each in known["thumbnails"]) == ["new", "ref", "sub"]
    assert [each["data"]["route"] for each in known["annotations"]] == ["extragalactic"]
    assert len(portal.points) == 6


@pytest.mark.parametrize("faults", [[None] * at + [DROP] for at in range(8)] + [[None, (502, {}), (429, {})] * 12])
def test_skyportal_has_all_once_whichever_call_fails_and_even_if_the_journal_is_lost(run, portal, faults):
    portal.faults = list(faults)
    assert run(portal, [alert()]) == {"sent": 1}
    assert_whole_and_single(portal)
    assert run(portal, [alert()], journal="new.db") == {"sent": 1}
    assert_whole_and_single(portal)


def test_skyportal_follows_an_object(run, portal):
    rounded = [point | {"mjd": point["mjd"] + 1e-7} for point in alert().light_curve]
    curve = [*rounded, rounded[-1] | {"exposure_id": 1, "mjd": MJD + 1}]
    run(portal, [alert(), alert(revision=2, mjd=MJD + 1, light_curve=curve, url="https://example.org/a")])
    run(portal, [alert(revision=3, late=True, reason="late")])
    (annotation,) = portal.objects[alert().object_id]["annotations"]
    assert (len(portal.candidates), len(portal.points), annotation["data"]["url"]) == (2, 7, "https://example.org/a")
    limit, forced, *_, own = portal.points[:6]
    assert (limit["flux"], limit["zp"] - 2.5 * np.log10(5 * limit["fluxerr"])) == (None, pytest.approx(20.1))
    assert (forced["flux"] < 0, own["zp"] - 2.5 * np.log10(own["flux"])) == (True, pytest.approx(18.5))

    run(portal, [alert(revision=4, route="garbage", mjd=MJD + 2), alert(object_id="other", route="garbage")])
    assert (len(portal.candidates), annotation["data"]["withdrawn_from"]) == (2, "extragalactic")


@pytest.mark.filterwarnings("ignore:Error validating header")
def test_skyportal_takes_other_surveys_and_names_what_it_lacks(run, portal):
    rubin = alert(survey="rubin", object_id="17", stamp_science=None, stamp_reference=b"damaged", **in_band("y"))
    assert run(portal, [rubin, alert(object_id="../a")]) == {"sent": 1, "set aside": 1}
    assert ({each["filter"] for each in portal.points}, portal.objects["17"]["thumbnails"]) == (
        {"lssty"},
        [{"type": "sub"}],
    )
    with pytest.raises(SkysieveError, match="--instrument atlas=ID"):
        run(portal, [alert(survey="atlas")])
    with pytest.raises(SkysieveError, match="no filter 6"):
        run(portal, [alert()], filter_id=6)


def test_what_a_filter_sends_of_three_surveys_reaches_every_tool(run, slack, portal, tmp_path):
    bench = FilterBench(tmp_path, filters(bright=("mag < 23 AND NOT (survey = 'ztf' AND mag > 19)", "change")))
    bench.feed(ztf_packet(mjd=60_798.3, dec=40.0, stamps=True), ztf_packet(mjd=60_799.3, dec=40.0, magpsf=20.0))
    feed(bench, "rubin", rubin_packet())
    feed(bench, "atlas", atlas_record(missed=(-3, -1, 2)))
    alerts = [Alert(message) for message in bench.topics["bright"]]
    assert [each.withdrawn for each in alerts[:3]] == [False, True, False]
    assert alerts[0].name in alerts[2].other_names

    assert run(slack, alerts, journal="slack.db") == run(portal, alerts, ids={"atlas": 3}) == {"sent": len(alerts)}
    assert {point["filter"] for point in portal.points} == {"ztfr", "lsstr", "atlaso"}
    assert sum(point["filter"] == "atlaso" for point in portal.points) == len(alerts[-1].light_curve)
    assert to_frame(alerts)[["filter_matches", "withdrawn"]].to_numpy().tolist()[:2] == [[True, False], [False, True]]
    assert draft_report(alerts[-1], "A. Person", 7, 1, 2)["at_report"]["0"]["non_detection"]["filterid"] == 72


def test_the_commands_forward_a_topic(kafka, portal, webhook, monkeypatch):
    topic = Topic(kafka).publish(alert())
    common = *topic.arguments, "--since", "earliest", "--idle", 0, "--rate", 1000, "--timeout", 1
    to_portal = "skyportal", *common, "--group", topic.prefix, "--url", portal.url, "--filter-id", 5, "--share-with", 3
    assert "SKYSIEVE_SKYPORTAL_TOKEN" in skysieve("forward", *to_portal, fails=True)
    for wrong in (f"{SECRET}\nx", f"{SECRET}x"):
        monkeypatch.setenv("SKYSIEVE_SKYPORTAL_TOKEN", wrong)
        assert SECRET not in skysieve("forward", *to_portal, fails=True)
    monkeypatch.setenv("SKYSIEVE_SKYPORTAL_TOKEN", SECRET)
    assert "1 sent" in skysieve("forward", *to_portal)
    assert_whole_and_single(portal)

    monkeypatch.setenv("SKYSIEVE_WEBHOOK_URL", webhook.url)
    monkeypatch.setenv("SKYSIEVE_WEBHOOK_TOKEN", SECRET)
    webhook.faults = [HANG]
    assert "1 set aside" in skysieve("forward", "webhook", *common, "--group", f"{topic.prefix}-hook")
    assert [headers["Authorization"] for headers in webhook.headers] == [f"Bearer {SECRET}"]


def test_a_forwarder_killed_in_the_middle_of_a_request_neither_doubles_nor_loses(kafka, slack, tmp_path, monkeypatch):
    topic, slack.faults = Topic(kafka).publish(*numbered(1, 2, 3)), [None, HANG]
    monkeypatch.setenv("SKYSIEVE_SLACK_URL", slack.url)

    def command():
        """A new group each time: every alert comes again, and the dead one's session need not run out."""
        place = "--group", secrets.token_hex(4), "--since", "earliest", "--journal", str(tmp_path / "journal.db")
        return "forward", "slack", *topic.arguments, *place, "--rate", "1000"

    with subprocess.Popen([sys.executable, "-m", "skysieve", *command()], stderr=subprocess.PIPE) as process:
        try:
            assert slack.hanging.wait(120)
            assert "another forwarder" in skysieve(*command(), fails=True)
        finally:
            process.kill()
        assert SECRET not in process.stderr.read().decode()
    assert "1 sent, 2 seen before" in skysieve(*command(), "--idle", 0)
    assert posted(slack) == ["ZTF1", "ZTF2", "ZTF3"]
