import pytest
from hypothesis import settings

from tests.parts import DATA, missing

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data."""
    if not DATA.is_dir():
        missing(f"the real data in {DATA} (set SKYSIEVE_DATA)")
    return DATA


@pytest.fixture(scope="session", autouse=True)
def _empty_data_home(tmp_path_factory):
    """Keep the developer's own catalogues out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data-home")))
        patch.delenv("SKYSIEVE_CATALOGS", raising=False)
        yield
