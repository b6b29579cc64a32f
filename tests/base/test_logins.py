"""No test here can open a connection: what would send is replaced."""

import io
import threading
from contextlib import closing

import pytest
import requests

from skysieve.base.errors import SkysieveError
from skysieve.base.logins import travels_in_clear, with_safe_login
from skysieve.broker.settings import Settings
from skysieve.client import Subscriber
from skysieve.client.forward.http import Service
from skysieve.consumers.atlas.api import Api
from skysieve.consumers.registry import Schemas
from tests.offline import skysieve

SAFE = {"security.protocol": "SASL_SSL", "sasl.mechanism": "SCRAM-SHA-512"}


class ConnectingError(Exception):
    pass


@pytest.fixture(autouse=True)
def sent(monkeypatch):
    """Each request with its proxies. The first is redirected to plain HTTP, and any other is refused."""
    seen = []

    def send(_, request, proxies, **options):
        seen.append((request, proxies))
        reply = requests.Response()
        reply.request, reply.url, reply.raw = request, request.url, io.BytesIO()
        reply.status_code, reply.headers["Location"] = 403 if seen[1:] else 307, "http://service.invalid/moved"
        return reply

    def connect(properties):
        raise ConnectingError(properties)

    monkeypatch.setattr("requests.adapters.HTTPAdapter.send", send)
    monkeypatch.setattr("skysieve.client.subscriber.Consumer", connect)
    return seen


def forward(url):
    with closing(Service("it", url, threading.Event(), 100, authorization="Bearer hunter2")) as service:
        service.request("POST", repeatable=False)


def poll(url):
    Api(url, "hunter2", None, 100, threading.Event()).listed(1, "2026-01-01")


def ask_registry(url):
    Schemas(None, url.replace("//", "//me:hunter2@")).by_id(1)


def test_a_password_among_raw_properties_goes_by_tls_and_scram():
    login = {"sasl.username": "me", "sasl.password": "hunter2"}
    with pytest.raises(ConnectingError) as connecting:
        Subscriber("scored", kafka=login)
    assert connecting.value.args[0].items() >= SAFE.items()
    assert Settings(ztf={"kafka": login}).ztf.properties().items() >= SAFE.items()


@pytest.mark.parametrize(
    ("given", "added"),
    [
        ({"client.id": "me"}, {}),
        ({"sasl.password": "x", "security.protocol": "SASL_PLAINTEXT"}, {"sasl.mechanism": "SCRAM-SHA-512"}),
        ({"sasl.password": "x", "sasl.mechanisms": "PLAIN"}, {"security.protocol": "SASL_SSL"}),
        ({"sasl.oauthbearer.client.secret": "x"}, SAFE | {"sasl.mechanism": "OAUTHBEARER"}),
    ],
)
def test_what_the_user_chose_stands(given, added):
    assert with_safe_login(given) == given | added


def test_only_tls_and_loopback_are_private():
    private = ["https://service.invalid", "http://localhost:80/a", "http://127.0.0.2", "http://me:x@[::1]:5000"]
    clear = ["HTTP://service.invalid", "http://localhost.invalid", "http://127.0.0.1@service.invalid"]
    assert [url for url in private + clear if travels_in_clear(url)] == clear


@pytest.mark.parametrize("command", ["slack", "webhook", "skyportal --url URL --filter-id 1 --share-with 1"])
def test_a_forwarder_takes_plain_http_only_when_told_to(command, tmp_path, monkeypatch):
    url = "http://service.invalid/hunter2"
    for name, value in {"SLACK_URL": url, "WEBHOOK_URL": url, "SKYPORTAL_TOKEN": "hunter2"}.items():
        monkeypatch.setenv(f"SKYSIEVE_{name}", value)

    def subscribe(*_, **__):
        raise SkysieveError("It got as far as Kafka.")

    monkeypatch.setattr("skysieve.client.Subscriber", subscribe)
    words = ["forward", *command.replace("URL", url).split(), "scored", "--group", "g", "--journal", tmp_path / "j.db"]
    said = skysieve(*words, fails=True)
    assert "--allow-http" in said
    assert "hunter2" not in said
    assert "as far as Kafka" in skysieve(*words, "--allow-http", fails=True)


@pytest.mark.parametrize(
    ("flags", "allowing"),
    [
        ({"atlas.api.url": "http://service.invalid", "atlas.api.token": "hunter2"}, "atlas.api.allow_http"),
        ({"rubin.registry": "http://me:hunter2@service.invalid"}, "rubin.allow_http"),
    ],
)
def test_a_surveys_login_takes_plain_http_only_when_told_to(flags, allowing):
    with pytest.raises(SkysieveError, match=r"in the clear.*allow_http") as refusal:
        Settings.load(None, flags)
    assert "hunter2" not in str(refusal.value)
    Settings.load(None, flags | {allowing: True})


def test_a_registry_with_no_login_may_be_plain():
    assert Settings.load(None, {"rubin.registry": "http://service.invalid"}).rubin.registry


@pytest.mark.parametrize("call", [forward, poll, ask_registry])
def test_a_redirect_carries_no_login(call, sent):
    with pytest.raises(SkysieveError):
        call("https://service.invalid")
    assert [request.url[:6] for request, _ in sent if "Authorization" in request.headers] == ["https:"]


@pytest.mark.parametrize("call", [forward, poll, ask_registry])
def test_a_login_for_this_machine_is_not_handed_to_a_proxy(call, sent, monkeypatch):
    monkeypatch.setenv("http_proxy", "http://proxy.invalid")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(SkysieveError):
        call("http://127.0.0.1:5000")
    assert "http" not in sent[0][1]
