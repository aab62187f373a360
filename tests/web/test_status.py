"""Status routes answer for the space that is asked about, or not at all."""

from contextlib import ExitStack

import pytest

import streamsim
from tests.conftest import FIVE_USERS
from tests.support.servers import RedisServer, until
from tests.support.service import serving


@pytest.fixture(scope="module")
def server():
    with RedisServer() as running:
        yield running


@pytest.fixture(scope="module")
def api(server):
    for name, ratings in ("served", FIVE_USERS), ("other", FIVE_USERS[:2]):
        with streamsim.connect(server.url, name) as space:
            space.wait(space.rate_many(ratings))
    with serving(server.url, "served", "--no-worker") as service:
        yield service.client


@pytest.mark.parametrize(("query", "ratings"), [("served", 21), ("other", 2)])
def test_metrics_have_the_space_as_a_label(api, query, ratings):
    line = f'streamsim_ratings{{space="{query}"}} {ratings}.0'
    assert line in api.get("/metrics").text.splitlines()
    lines = api.get(f"/metrics?space={query}").text.splitlines()
    assert [each for each in lines if each.startswith("streamsim_ratings")] == [line]


def test_metrics_say_how_many_are_wide_and_why(api, server):
    with streamsim.connect(server.url, "viral") as space:
        space.wait(space.rate_many((user, "viral", 1) for user in range(6000)))
    lines = api.get("/metrics?space=viral").text.splitlines()
    assert 'streamsim_wide{space="viral"} 1.0' in lines
    assert 'streamsim_short_of_memory{space="viral"} 0.0' in lines


def test_another_space_does_not_get_the_served_ones_timings(api):
    assert "duration_seconds" in api.get("/metrics").text
    assert "duration_seconds" not in api.get("/metrics?space=other").text


@pytest.mark.parametrize("path", ["/metrics", "/v1/info", "/v1/rejected"])
@pytest.mark.parametrize(
    ("query", "status", "said"),
    [
        ("space=absent", 404, "there is no space 'absent'"),
        ("space={", 400, "space"),
        ("spcae=other", 400, "there is no parameter 'spcae'"),
        ("space=other&space=served", 400, "space takes one value"),
    ],
)
def test_a_wrong_query_is_refused(api, path, query, status, said):
    refused = api.get(f"{path}?{query}")
    assert refused.status_code == status
    assert said in refused.json()["message"]


@pytest.mark.parametrize("path", ["/health/live", "/health/ready"])
def test_a_probe_may_add_parameters(api, path):
    assert api.get(f"{path}?_=1700000000&_=2&space=served").status_code == 200


@pytest.mark.parametrize("query", ["space=other", "space=absent", "space=served&space=other"])
def test_readiness_is_only_of_the_served_space(api, query):
    refused = api.get(f"/health/ready?{query}")
    assert refused.status_code == 400
    assert "/v1/info?space=" in refused.json()["message"]


def test_it_is_not_ready_until_its_worker_has_started(server):
    """Another process that says it is starting holds that state for as long as the test needs."""
    catalog = streamsim.connect(server.url, "new")._catalog
    with ExitStack() as compiling:
        compiling.enter_context(catalog.starting.member("compiling"))
        with serving(server.url, "new") as service:
            waiting = service.client.get("/health/ready")
            assert (waiting.status_code, "is starting" in waiting.text) == (503, True)
            compiling.close()
            until(lambda: service.client.get("/health/ready").is_success)


def test_advice_names_the_space(api):
    refused = api.get("/v1/items/similarity?a=1&b=2&space=other").json()
    assert "`streamsim rebuild --compare both --space other`" in refused["message"]
