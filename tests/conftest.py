import os
from pathlib import Path
from secrets import token_hex

import pytest
from hypothesis import HealthCheck, settings

import streamsim
from tests.support.servers import RedisServer

pytest.register_assert_rewrite("tests.support.model", "tests.support.commands")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("STREAMSIM_TEST_EXAMPLES", 30)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

FIVE_USERS = [
    (user, item, rating)
    for user, ratings in {
        1: {101: 5, 102: 3, 103: 2.5},
        2: {101: 2, 102: 2.5, 103: 5, 104: 2},
        3: {101: 2.5, 104: 4, 105: 4.5, 107: 5},
        4: {101: 5, 103: 3, 104: 4.5, 106: 4},
        5: {101: 4, 102: 3, 103: 2, 104: 4, 105: 3.5, 106: 4},
    }.items()
    for item, rating in ratings.items()
]
"""The example of *Mahout in Action* (Owen, Anil, Dunning and Friedman)."""


@pytest.fixture(autouse=True)
def _away_from_real_data(monkeypatch, tmp_path):
    for name in "URL", "SPACE", "API_KEY", "READ_KEY":
        monkeypatch.delenv(f"STREAMSIM_{name}", raising=False)
    monkeypatch.setenv("STREAMSIM_URL", "memory://")


@pytest.fixture(scope="session")
def server():
    with RedisServer() as running:
        yield running


@pytest.fixture
def own_server():
    """One that the test may reconfigure or kill."""
    with RedisServer() as running:
        yield running


@pytest.fixture
def new_space(server):
    """Opens a new, empty space on the shared server."""
    opened = []

    def connect(url=server.url, tuning=None, **settings):
        opened.append(streamsim.connect(url, token_hex(6), **settings))
        if tuning:
            opened[-1]._waiter.tuning = tuning
        return opened[-1]

    yield connect
    for space in opened:
        space.close()


@pytest.fixture(params=["redis", "memory"])
def url(request, server):
    return server.url if request.param == "redis" else "memory://"


@pytest.fixture
def space(new_space):
    return new_space(compare="both")


@pytest.fixture
def five_users(space):
    space.wait(space.rate_many(FIVE_USERS))
    return space


@pytest.fixture
def cli(server, monkeypatch):
    """Points the command line at a new space, and returns its name."""
    monkeypatch.setenv("STREAMSIM_URL", server.url)
    monkeypatch.setenv("STREAMSIM_SPACE", name := token_hex(6))
    return name


@pytest.fixture(scope="session")
def data():
    """The public data sets, which are not part of the project."""
    if not os.environ.get("STREAMSIM_TEST_DATA"):
        pytest.skip("STREAMSIM_TEST_DATA is not set")
    return Path(os.environ["STREAMSIM_TEST_DATA"])
