import json

import pytest

import streamsim
from tests.conftest import FIVE_USERS
from tests.support.commands import run
from tests.support.service import serving

KEYS = {"STREAMSIM_API_KEY": "full-s3cret", "STREAMSIM_READ_KEY": "read-s3cret"}
FULL, READ = ({"Authorization": f"Bearer {key}"} for key in KEYS.values())


@pytest.fixture(scope="module")
def service(server):
    space = streamsim.connect(server.url, "keyed", compare="both")
    space.wait(space.rate_many(FIVE_USERS))
    with serving(server.url, "keyed", "--no-worker", "--log-format", "json", **KEYS) as running:
        yield running


def test_every_route_needs_a_key_and_few_take_the_read_key(service):
    paths, readable = service.client.get("/openapi.json").json()["paths"], set()
    for path, method in [(each, method) for each in paths for method in paths[each]]:
        statuses = [
            service.client.request(method, path, headers=headers).status_code
            for headers in (
                {},
                {"Authorization": "Bearer wrong-s3cret"},
                {"Authorization": "Bearer"},
                READ,
            )
        ]
        assert statuses[:3] == [200 if path.startswith("/health") else 401] * 3
        if statuses[3] != 403:
            readable.add(path.rpartition("/")[2])
    assert readable == {
        "similarity",
        "similarities",
        "watch",
        "matrix",
        "neighbors",
        "related",
        "popular",
        "recommend",
        "metrics",
        "live",
        "ready",
    }
    assert "s3cret" not in service.log()
    assert json.loads(service.log().splitlines()[0])["level"] == "info"


def test_the_read_key_filters_by_tags(service):
    client = service.client
    assert client.put("/v1/items/tags", json={"104": ["Kids"]}, headers=FULL).status_code == 204
    assert client.get("/v1/items/tags?id=104", headers=FULL).json() == {"104": ["Kids"]}
    for route in "recommend?user=1", "items/related?id=101", "items/popular?since=7d":
        found = client.get(f"/v1/{route}&tags=Kids", headers=READ).json()
        assert [each["id"] for each in found] == ["104"]


def test_the_read_key_cannot_work_ratings_out(service):
    get = service.client.get
    full, read = (get("/v1/recommend?user=1", headers=key).json() for key in (FULL, READ))
    assert full[0]["because"]
    assert read == [each | {"score": None, "because": []} for each in full]
    for probe in "user=1&among=101", "user=1&k=1000", "user=1&include_rated=true", "metric=msd":
        assert get(f"/v1/recommend?{probe}", headers=READ).status_code == 403
    one_shared = "/v1/users/similarity?a=1&b=3&metric=msd"
    assert get(one_shared, headers=FULL).json()["value"] == 1 / (1 + 2.5**2)
    assert get(one_shared, headers=READ).json()["reason"] == "too_few_shared"


def test_unsafe_ways_to_serve_are_refused(cli):
    assert "STREAMSIM_API_KEY" in run("serve", "--host", "0.0.0.0", expect=2).stderr
    assert "restricts nothing" in run("serve", expect=2, STREAMSIM_READ_KEY="x").stderr
