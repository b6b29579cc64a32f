"""What a user gets from a built wheel, away from the checkout."""

import os
import subprocess
import sys
import zipfile

import pytest

from skysieve.simulate import ztf_packet
from tests.kafka_server import RUN
from tests.parts import ROOT


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as built:
        yield built


def test_the_wheel_holds_every_file_of_the_package_and_the_local_kafka(wheel):
    """The build leaves out whatever .gitignore matches, such as a folder named `models`."""
    files = (path for path in (ROOT / "skysieve").rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    assert {str(path.relative_to(ROOT)) for path in files} - set(wheel.namelist()) == set()
    (script,) = (name for name in wheel.namelist() if name.endswith(".data/scripts/skysieve-kafka"))
    assert wheel.read(script) == RUN.read_bytes()


def test_the_demo_and_score_work_from_a_wheel_that_cannot_hold_compiled_code(wheel, tmp_path):
    site = tmp_path / "site"
    wheel.extractall(site)
    for package in list(site.rglob("__init__.py")):  # as good as read-only, even for root
        package.with_name("__pycache__").touch()
    environment = os.environ | {"PYTHONPATH": str(site), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    environment.pop("NUMBA_CACHE_DIR", None)

    def run(*arguments, fails=False):
        done = subprocess.run(
            [sys.executable, "-m", "skysieve", *arguments],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == fails, done.stderr
        return done.stderr if fails else done.stdout

    (tmp_path / "cache").touch()
    assert run("demo", fails=True).startswith("Error: There is nowhere to keep compiled code")
    (tmp_path / "cache").unlink()

    printed = run("demo")
    assert all(words in printed for words in ("simulated", "solar-system", "beside a galaxy", "dead letter     1"))
    assert (tmp_path / "skysieve-demo/light-curves.png").read_bytes().startswith(b"\x89PNG")
    (tmp_path / "one.avro").write_bytes(ztf_packet())
    compiled = []
    for _ in range(2):
        run("score", "one.avro", "--out", "one.csv")
        compiled.append({path: path.stat().st_mtime for path in (tmp_path / "cache").rglob("*.nbc")})
    assert "extragalactic" in (tmp_path / "one.csv").read_text()
    assert compiled[0] == compiled[1] != {}
