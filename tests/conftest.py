"""Real stores for every test: nothing is faked, and nothing is shared between two tests."""

import pytest

from tests.support.postgres_server import PostgresServer
from tests.support.redis_server import RedisServer


@pytest.fixture
def redis_server():
    with RedisServer() as server:
        yield server


@pytest.fixture
def redis_url(redis_server):
    return redis_server.url


@pytest.fixture(scope="session")
def shared_postgres():
    with PostgresServer(fsync="off") as server:
        yield server


@pytest.fixture
def postgres_url(shared_postgres):
    with shared_postgres.database() as url:
        yield url


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'pickwell.db'}"


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    return request.getfixturevalue(f"{request.param}_url")


# What the fixture `page` imitates. Tests outside browser/ use it too.


@pytest.fixture
def has_touch():
    return False


@pytest.fixture
def time_zone():
    return "UTC"
