"""Does what a page says, from top to bottom, in a folder of its own."""

import json
import os
import re
import secrets
import shlex
import shutil
import subprocess
import sys
import time
import tomllib
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from click.testing import CliRunner

from skysieve.broker.follow_up import Report
from skysieve.broker.settings import Settings
from skysieve.classifiers.cases import Cases
from skysieve.classifiers.custom import CustomCard
from skysieve.cli import main
from skysieve.client import Subscriber
from tests.kafka_server import HOST, TIMEOUT_S
from tests.manual.addresses import redirected
from tests.manual.site import CLUSTERS, PASSWORD
from tests.offline import skysieve
from tests.parts import missing

_ENDINGS = {
    "skysieve archive": "--once",
    "skysieve stars periods": "--once",
    "skysieve listen": "--idle 0",
    "skysieve forward": "--idle 0 --since earliest --rate 1000",
    "kcat": "-e",
    "curl": "--fail --noproxy *",
}
"""Added to a command that would wait for ever, or would hide a failure."""
_SERVER = re.compile(r"skysieve (run|review(?! users))\b")
_PROGRAMS = ("kcat", "curl", "createdb")
_WAITING = r"(?m)^skysieve_(consumer_lag_records\S+|outbox_messages) [1-9]"
_FILTER_TABLES = {"filters", "watchlists", "regions"}


class Reader:
    """Servers run as processes, until their block ends. All other commands of skysieve run in this process."""

    def __init__(self, site, folder, monkeypatch):
        self.printed = {}
        self._site, self._setenv, self._servers, self._python_names = site, monkeypatch.setenv, [], {}
        monkeypatch.chdir(shutil.copytree(site.folder, folder / "reader"))
        variables = {
            "SKYSIEVE_SURVEYS": '["ztf"]',  # since the defaults give every survey an address
            "SKYSIEVE_OUTPUT__PARTITIONS": "1",
            "XDG_DATA_HOME": str(folder / "data"),
            "KAFKA_PASSWORD": PASSWORD,
            "MPLBACKEND": "agg",
            "no_proxy": HOST,
        }
        for name, value in (site.defaults | variables).items():
            monkeypatch.setenv(name, value)
        connect = Subscriber.__init__

        def connect_here(subscriber, topics, bootstrap=site.kafka.bootstrap, **options):
            connect(subscriber, topics, bootstrap, **options)

        monkeypatch.setattr(Subscriber, "__init__", connect_here)

    def save(self, toml):
        """Write a file whose first line is a comment with its name."""
        if named := re.match(r"# (\w+\.toml)\n", toml):
            Path(named[1]).write_text(redirected(toml, self._site.addresses))

    def run(self, language, examples):
        do = dict(sh=self._shell, python=self._python, toml=self._toml, sql=self._sql, json=self._json)[language]
        try:
            for example in examples:
                self.printed[example] = do(redirected(example, self._site.addresses))
            for server, _ in self._servers:
                server.terminate()
            for server, log in self._servers:
                assert server.wait(TIMEOUT_S) == 0, log.read_text()
                assert "Traceback" not in log.read_text(), log.read_text()
        finally:
            while self._servers:
                server, _ = self._servers.pop()
                server.kill()
                server.wait()

    def _shell(self, line):
        line, _, out = line.removesuffix("&").partition(" > ")
        ending = next((ending for start, ending in _ENDINGS.items() if line.startswith(start)), "")
        program, *arguments = shlex.split(f"{line} {ending}")
        if program == "export":
            for name, _, value in (each.partition("=") for each in arguments):
                self._setenv(name, self._site.secrets[name] if value == "..." else value)
            return ""
        if _SERVER.match(line):
            return self._serve(arguments)
        printed = self._skysieve(arguments) if program == "skysieve" else self._other(program, arguments)
        if out:
            Path(out.strip()).write_text(printed)
        if "--out" in arguments:
            assert Path(_after("--out", arguments)).stat().st_size, line
        return printed

    def _skysieve(self, arguments):
        result = CliRunner().invoke(main, arguments, input="a long password\n" * 2, catch_exceptions=False)
        assert result.exit_code == 0, f"skysieve {shlex.join(arguments)}\n{result.output}"
        return result.stdout

    def _other(self, program, arguments):
        assert program in _PROGRAMS, f"Teach the reader to run {program}, or list the example in NOT_RUN."
        assert any(each.startswith(HOST) for each in arguments), f"{program} names none of the test's servers."
        if not shutil.which(program):
            missing(program)
        done = subprocess.run([program, *arguments], capture_output=True, text=True, timeout=TIMEOUT_S, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def _serve(self, arguments):
        if arguments[0] == "run" and not self._servers:  # so that no page sees what another has published
            self._setenv("SKYSIEVE_OUTPUT__PREFIX", f"page{secrets.token_hex(4)}")
        environment = dict(os.environ)
        if config := _after("--config", arguments):  # variables would override its addresses, which are mapped
            sections = tomllib.loads(Path(config).read_text())
            for name in (name for name in CLUSTERS if "bootstrap" in sections.get(name, {})):
                del environment[f"SKYSIEVE_{name.upper()}__BOOTSTRAP"]
            del environment["SKYSIEVE_SURVEYS"]
            environment |= dict.fromkeys(re.findall(r"SKYSIEVE_\w+PASSWORD", Path(config).read_text()), PASSWORD)
        with (log := Path(f"server-{len(self._servers)}.log")).open("w") as file:
            command = [sys.executable, "-m", "skysieve", *arguments]
            server = subprocess.Popen(command, env=environment, stdout=file, stderr=file)
        self._servers.append((server, log))
        deadline_s = time.monotonic() + TIMEOUT_S
        while not _is_up(arguments):
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline_s, log.read_text()
            time.sleep(0.05)
        return ""

    def _python(self, code):
        """A subscriber that would wait for ever ends at the topic's end."""
        exec(re.sub(r"(Subscriber\((?!.*stop=).*)\) as", r'\1, stop="latest") as', code), self._python_names)

    def _toml(self, text):
        (path := Path("example.toml")).write_text(text)
        if not any(isinstance(tomllib.loads(text).get(name), dict) for name in _FILTER_TABLES):
            return Settings.load(path, {"atlas.api.password": PASSWORD})
        return skysieve("filter", "check", path)

    def _sql(self, condition):
        return skysieve("filter", "test", "--where", condition)

    def _json(self, text):
        if "object_id" in json.loads(text):
            Report.model_validate_json(text)
        else:
            assert set(CustomCard.model_validate_json(text).features) <= set(Cases.blank().everything)


def _after(option, arguments):
    return arguments[arguments.index(option) + 1] if option in arguments else None


def _is_up(arguments):
    """A broker is up once it has reached every part, and has published all that was waiting."""
    try:
        if arguments[0] == "review":
            return bool(_get(os.environ["SKYSIEVE_REVIEW__PORT"], "static/app.css"))
        port = _after("--metrics-port", arguments) or os.environ["SKYSIEVE_METRICS__PORT"]
        return _get(port, "readyz") and not re.search(_WAITING, _get(port, "metrics"))
    except OSError:
        return False


def _get(port, path):
    with build_opener(ProxyHandler({})).open(f"http://{HOST}:{port}/{path}", timeout=TIMEOUT_S) as reply:
        return reply.read().decode()
