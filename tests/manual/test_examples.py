"""Every example in the manual is run, unless it is listed here with the reason."""

import re

import click
import pytest

from skysieve.broker.settings import Settings, setting_names
from skysieve.cli import main
from skysieve.client import find
from tests.kafka_server import MissingToolError
from tests.manual import files
from tests.manual.addresses import ADDRESS, UnmappedAddressError, redirected
from tests.manual.pages import PAGES, blocks
from tests.manual.reader import Reader
from tests.manual.site import ManualKafka, open_site
from tests.parts import missing

NOT_RUN = {
    "it needs containers: tests/deploy runs the stack as processes": [
        "cd deploy",
        "./make-secrets",
        "$EDITOR",
        "docker ",
    ],
    "it installs a system service": ["useradd ", "python3 -m venv /opt", "install -", "cp deploy/skysieve.service"],
    "it runs the tests, or builds their environment": ["make ", ".ci/run", ".venv/bin/python -m tests.fuzz"],
    "it is the script that started this test's Kafka": ["skysieve-kafka"],
    "it asks VizieR: tests/context/test_fetch.py uses a stand-in": ["skysieve catalogs fetch"],
    "it is slow, and other tests train each model in small": [
        "skysieve train ztf",
        "skysieve train stars",
        "skysieve train junk",
        "skysieve evaluate ",
    ],
    "it needs a TOM: tests/client/test_tom.py runs it in one": ["INSTALLED_APPS"],
    "it is a sketch": ["class MyAdapter"],
}
"""By how they start. test_references.py still parses their skysieve commands."""
_STARTS = tuple(start for starts in NOT_RUN.values() for start in starts)


@pytest.fixture(scope="module")
def site(postgres, tmp_path_factory):
    kafka = ManualKafka(tmp_path_factory.mktemp("kafka"))
    try:
        kafka.start()
    except MissingToolError as error:
        missing(f"a Kafka server ({error})")
    try:
        with open_site(kafka, postgres, tmp_path_factory.mktemp("manual")) as opened:
            yield opened
    finally:
        kafka.stop()


@pytest.fixture
def reader(site, tmp_path, monkeypatch):
    return Reader(site, tmp_path, monkeypatch)


def follow(reader, page):
    for block in blocks(page):
        reader.save(block.text)
    for block in blocks(page):
        reader.run(block.language, [each for each in block.examples if not each.startswith(_STARTS)])


@pytest.mark.parametrize("page", [page for page in PAGES if not re.search("README|subscribing|crowd", page)])
def test_a_page_works_as_written(reader, page):
    follow(reader, page)


def test_the_readme_takes_the_demos_alerts_to_a_topic(reader):
    follow(reader, "README.md")
    assert "SIM000001753 is extragalactic" in reader.printed["skysieve explain SIM000001753"]
    assert find(["SIM000001753"], "extragalactic", prefix=Settings().output.prefix)


def test_the_subscribers_page_delivers_alerts(reader, site, capsys):
    follow(reader, "docs/subscribing.md")
    assert "ZTF26aaaaaaa" in capsys.readouterr().out
    assert "ZTF26aaaaaaa" in site.services["skyportal"].objects
    assert all("ZTF26aaaaaaa" in str(site.services[name].posts) for name in ("slack", "webhook"))


def test_the_consensus_page_promotes_a_model(reader):
    files.give_verdicts(Settings().store)
    follow(reader, "docs/crowd.md")
    assert "Promoted" in reader.printed["skysieve train --from-verdicts --survey ztf"]


def test_each_exception_is_still_needed():
    examples = [each for page in PAGES for block in blocks(page) for each in block.examples]
    assert [start for start in _STARTS if not any(each.startswith(start) for each in examples)] == []


def test_every_default_address_is_overridden(site):
    def defaults(command, path):
        yield from ((path, str(option.default)) for option in command.params if isinstance(option, click.Option))
        for name, each in getattr(command, "commands", {}).items():
            yield from defaults(each, f"{path} {name}")

    assert all(path.startswith(_STARTS) for path, default in defaults(main, "skysieve") if ADDRESS.search(default))
    reaching = [name for name in setting_names() if name.endswith((".bootstrap", ".port"))]
    assert {f"SKYSIEVE_{name.upper().replace('.', '__')}" for name in reaching} <= site.defaults.keys()


@pytest.mark.parametrize(
    "example",
    [
        "skysieve run --input elsewhere",
        "skysieve run --metrics-port=80",
        "skysieve status 10.0.0.1",
        "skysieve status HOST:PORT",
        "skysieve status [::1]:9464",
        "skysieve explain X --store postgresql://me@elsewhere/db",
        "skysieve store backup /srv/backup.db",
        "export SKYSIEVE_ZTF__BOOTSTRAP=elsewhere",
        'bootstrap = "elsewhere"',
        'Subscriber("scored", "elsewhere.example.org:9092")',
    ],
)
def test_an_address_with_no_stand_in_is_refused(example):
    with pytest.raises(UnmappedAddressError):
        redirected(example, {"127.0.0.1:9092": "ours"})
