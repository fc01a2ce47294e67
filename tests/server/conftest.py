import sqlite3
from contextlib import closing

import pytest
from cluster import Cluster, Postgres
from harness import Model, Server, Site


@pytest.fixture
def model():
    with Model() as scripted:
        yield scripted


@pytest.fixture
def serve(tmp_path, model):
    """Starts servers on one home folder. Each ends with the test."""
    started = []

    def start(*flags, **options):
        started.append(Server(tmp_path / "home", model, *flags, **options))
        return started[-1]

    yield start
    for server in started:
        server.close()


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def site():
    with Site() as mock:
        yield mock


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as started:
        yield started


@pytest.fixture
def cluster(tmp_path, model, postgres):
    with Cluster(tmp_path, model, postgres.new_database()) as started:
        yield started


@pytest.fixture
def shop(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as made:
        made.executescript("CREATE TABLE orders AS SELECT 42 AS total")
    return tmp_path / "shop.db"
