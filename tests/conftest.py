import logging
import os

import pytest
from hypothesis import settings

from skysieve.training.reference_catalogs import add_reference_catalogs
from tests.kafka_server import KafkaServer, MissingToolError
from tests.parts import DATA, missing
from tests.postgres_server import PostgresServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data."""
    if not DATA.is_dir():
        missing(f"the real data in {DATA} (set SKYSIEVE_DATA)")
    return DATA


@pytest.fixture(scope="session")
def real_catalogs(data, tmp_path_factory):
    """A catalogue folder with all the real catalogues."""
    return add_reference_catalogs(tmp_path_factory.mktemp("catalogs"), data)


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """A real Kafka node, shared by all tests: give topics and groups names of their own."""
    server = KafkaServer(tmp_path_factory.mktemp("kafka"))
    try:
        server.start()
    except MissingToolError as error:
        missing(f"a Kafka server ({error})")
    yield server
    server.stop()


@pytest.fixture(scope="session")
def postgres():
    """A real PostgreSQL server, shared by all tests: call `create_database`."""
    try:
        server = PostgresServer(fsync="off")
    except MissingToolError as error:
        missing(f"a PostgreSQL server ({error})")
    with server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def store_location(request, tmp_path):
    """Room for a store, once in each database."""
    return tmp_path / "store.db" if request.param == "sqlite" else request.getfixturevalue("postgres").create_database()


@pytest.fixture(scope="session", autouse=True)
def _empty_data_home(tmp_path_factory):
    """Keep the developer's own catalogues and settings out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data-home")))
        for name in [name for name in os.environ if name.startswith("SKYSIEVE_") and name != "SKYSIEVE_DATA"]:
            patch.delenv(name)
        yield


@pytest.fixture(autouse=True)
def _log_level():
    """`demo` quietens the log, and some tests run it in this process."""
    logging.getLogger("skysieve").setLevel(logging.NOTSET)
