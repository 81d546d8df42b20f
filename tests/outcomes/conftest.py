import pytest

from tests.support.deployment import deployed


@pytest.fixture
def pickwell(redis_url, database_url):
    with deployed(redis_url, database_url) as deployment:
        yield deployment
