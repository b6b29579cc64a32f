"""Real data and real servers that tests need."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("SKYSIEVE_DATA", ROOT.parent / "shared" / "data"))


def missing(part):
    """Skip the test for want of a part; in CI, where nothing may be missing, fail it."""
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {part}")
