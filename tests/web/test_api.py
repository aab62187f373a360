"""The routes, through a real server, worker and Redis."""

import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import jsonschema_rs
import pytest

import streamsim
from streamsim.client.results import plain
from streamsim.trials import sample
from streamsim.web import errors, shapes
from tests.conftest import FIVE_USERS
from tests.support.servers import RedisServer
from tests.support.service import serving

ODD = "a/b?c&d=é #%"


@pytest.fixture(scope="module")
def server():
    """Of its own, since the service's worker takes on every space."""
    with RedisServer() as running:
        yield running


@pytest.fixture(scope="module")
def service(server):
    with serving(server.url, "api", "--compare", "both") as running:
        events = [dict(zip(("user", "item", "rating"), row, strict=True)) for row in FIVE_USERS]
        assert (
            running.client.post("/v1/ratings?wait=true&timeout=60", json=events).status_code == 200
        )
        yield running


@pytest.fixture
def space(server, request):
    return streamsim.connect(server.url, request.node.name[:64], compare="both")


@pytest.fixture
def api(service):
    return service.client


@pytest.mark.parametrize(
    ("path", "call"),
    [
        ("users/similarity?a=1&b=5", lambda s: s.users.similarity(1, 5)),
        (
            "users/similarity?a=1&b=5&min_overlap=4",
            lambda s: s.users.similarity(1, 5, min_overlap=4),
        ),
        ("items/similarity?a=101&b=102&metric=msd", lambda s: s.items.similarity(101, 102, "msd")),
        ("users/stats?a=1&b=5&ddof=0", lambda s: s.users.stats(1, 5, 0)),
        ("items/explain?a=101&b=102", lambda s: s.items.explain(101, 102)),
        (
            "users/neighbors?id=1&shrinkage=0&among=4&among=2",
            lambda s: s.users.neighbors(1, shrinkage=0, among=[4, 2]),
        ),
        ("items/search?q=10&k=2", lambda s: s.items.search("10", 2)),
        (
            "predict?user=1&item=104&by=items&method=means",
            lambda s: s.predict(1, 104, "items", "means"),
        ),
        (
            "recommend?user=1&k=2&offset=1&exclude=106",
            lambda s: s.recommend(1, 2, offset=1, exclude=106),
        ),
        ("ratings?user=1", lambda s: {"101": 5, "102": 3, "103": 2.5}),
        ("ratings?user=1&item=102", lambda s: {"102": 3}),
    ],
)
def test_answers_are_pythons(server, api, path, call):
    assert api.get(f"/v1/{path}").json() == plain(call(streamsim.connect(server.url, "api")))


def test_questions_in_the_body(server, api):
    space, pairs = streamsim.connect(server.url, "api"), [[1, "5"], ["1", 3.0]]
    for body in pairs, {"pairs": pairs}:
        assert api.post("/v1/users/similarities", json=body).json() == plain(
            space.users.similarities(pairs)
        )
    found = api.post("/v1/recommend", json={"ratings": {"101": 5}, "k": 2}).json()
    assert found == plain(space.recommend(ratings={101: 5}, k=2))


@pytest.mark.parametrize(
    ("route", "body", "call"),
    [
        ("neighbors", {"id": 1, "among": [2, "4"]}, lambda u: u.neighbors(1, among=[2, 4])),
        ("related", {"id": 1, "exclude": [5], "k": 2}, lambda u: u.related(1, 2, exclude=5)),
        ("popular", {"among": [1, 2]}, lambda u: u.popular(among=[1, 2])),
        ("matrix", {"ids": [1, 3], "metric": "spearman"}, lambda u: u.matrix([1, 3], "spearman")),
        ("labels", {"ids": [1]}, lambda u: u.labels([1])),
        ("tags", {"ids": [1]}, lambda u: u.tags([1])),
    ],
)
def test_lists_of_ids_in_the_body(server, api, route, body, call):
    expected = plain(call(streamsim.connect(server.url, "api").users))
    assert api.post(f"/v1/users/{route}", json=body).json() == expected


def test_the_schema_fits_the_manual_its_own_examples_and_the_answers(api, space):
    document = api.get("/openapi.json").json()

    def validate(value, described):
        schema = described["content"]["application/json"]["schema"]
        jsonschema_rs.validate(schema | {"components": document["components"]}, value)

    manual = "".join(page.read_text() for page in Path(__file__).parents[2].glob("docs/*.md"))
    examples = re.findall(r"localhost:8000(/v1[\w/]+).* -d '(.*)'", manual)
    assert len(examples) > 1
    for path, body in examples:
        validate(json.loads(body), document["paths"][path]["post"]["requestBody"])
    space.wait(space.rate_many(islice(sample.stream(), 1500)))
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            validate(api.get("/v1/absent").json(), operation["responses"]["400"])
            if method == "delete" or not path.startswith("/v1") or path.endswith("watch"):
                continue
            parameters = operation.get("parameters", [])
            assert all(each["description"] for each in parameters)
            query = {each["name"]: each["example"] for each in parameters if "example" in each}
            if body := operation.get("requestBody"):
                validate(example := body["content"]["application/json"]["example"], body)
            query |= {"space": space.name} if parameters else {}
            answer = api.request(method, path, params=query, json=body and example)
            assert answer.is_success, (path, answer.text)
            if answer.content:
                validate(answer.json(), operation["responses"][str(answer.status_code)])


def test_writing_to_another_space(api, space):
    where = {"space": space.name}
    assert (
        api.post("/v1/ratings", params=where, json={"user": 1, "item": 1, "rating": 1}).status_code
        == 404
    )
    assert not space.info()["exists"]
    space.create()
    logged = api.post(
        "/v1/ratings", params=where, json=[{"user": ODD, "item": i, "rating": 1} for i in (1, 2)]
    )
    assert logged.status_code == 202
    assert (
        api.get("/v1/wait", params=where | {"position": "9" * 14, "timeout": 0}).status_code == 408
    )
    assert api.delete("/v1/ratings", params=where | {"user": ODD, "item": 1}).status_code == 202
    assert api.put("/v1/users/hidden", params=where | {"id": ODD}).status_code == 204
    assert api.put("/v1/users/labels", params=where, json={ODD: "Odd"}).status_code == 204
    assert api.get("/v1/wait", params=where).status_code == 200
    assert space.name in api.get("/v1/spaces").json()
    assert (space.users.ratings(ODD), space.users.hidden()) == ({"2": 1}, [ODD])
    assert space.users.search("oDD") == [(ODD, "Odd", 1)]
    assert api.delete("/v1/users/hidden", params=where | {"id": ODD}).status_code == 204
    assert space.users.hidden() == []
    for had in len(space.users.ratings(ODD)), 0:
        erased = api.delete("/v1/users", params=where | {"id": ODD}).json()
        assert erased["ratings"] == had
        space.wait(erased["position"])
    assert space.users.ratings(ODD) == {}


GOOD = {"user": "a", "item": "b", "rating": 1}


@pytest.mark.parametrize(
    ("path", "body", "status", "message"),
    [
        ("ratings", [GOOD, GOOD | {"rating": 1e9}], 400, "row 1"),
        ("ratings", [GOOD, GOOD | {"rating": "x"}], 400, "row 1 (counting from 0): rating: Exp"),
        ("ratings", [GOOD, GOOD, {"user": 1}], 400, "row 2 (counting from 0): Object missing"),
        ("ratings", [None], 400, "row 0 (counting from 0): Expected `object`"),
        ("users/similarities", [[1, 2], [1, None]], 400, "row 1"),
        ("ratings", GOOD | {"user": True}, 400, "user"),
        ("ratings", GOOD | {"time": 1}, 400, "time"),
        ("ratings", [GOOD] * (shapes.MAX_LIST + 1), 400, "10000"),
        ("ratings", "x" * errors.MAX_BODY_BYTES, 413, "8,000,000"),
        ("ratings?wait=true&timeout=61", GOOD, 400, "60"),
        ("ratings?spce=other", GOOD, 400, "no parameter 'spce'"),
        ("ratings?space=a&space=api", GOOD, 400, "one value"),
        ("ratings?space=%E9", GOOD, 400, "UTF-8"),
        ("recommend", {"k": 1001}, 400, "1000"),
        ("users/similarities?metric=x", [], 400, "not a metric"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_requests_log_nothing(api, path, body, status, message):
    before = api.get("/v1/info").json()
    refused = api.post(f"/v1/{path}", json=body)
    assert (refused.status_code, list(refused.json())) == (status, ["error", "message"])
    assert message in refused.json()["message"]
    after = api.get("/v1/info").json()
    assert after["events"] + after["backlog"] == before["events"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_a_page_from_elsewhere_can_neither_read_nor_write(api, headers):
    assert api.get("/v1/ratings?user=1", headers=headers).status_code == 403
    assert api.post("/v1/ratings", json=GOOD, headers=headers).status_code == 403


def test_bodies_that_are_hardly_json(api):
    for body in "", "[" * 5000:
        refused = api.post(
            "/v1/ratings", content=body, headers={"Content-Type": "application/json"}
        )
        assert (refused.status_code, "JSON" in refused.json()["message"]) == (400, True)


def test_a_byte_order_mark_is_named(api):
    body = json.dumps(GOOD).encode("utf-8-sig")
    refused = api.post("/v1/ratings", content=body, headers={"Content-Type": "application/json"})
    assert refused.status_code == 400
    assert "byte order mark" in refused.json()["message"]


def test_a_form_is_not_json(api):
    assert (
        api.post(
            "/v1/ratings", content=json.dumps(GOOD), headers={"Content-Type": "text/plain"}
        ).status_code
        == 415
    )


def test_waiting_requests_do_not_hold_up_lookups(api, space):
    space.wait(space.rate(1, 1, 1))
    where = {"space": space.name, "position": f"{time.time_ns() // 10**6}-0", "timeout": 60}
    with ThreadPoolExecutor(20) as pool:
        waits = [pool.submit(api.get, "/v1/wait", params=where) for _ in range(20)]
        for _ in range(20):
            assert api.get("/v1/users/similarity?a=1&b=5").json()["overlap"] == 3
        assert not any(wait.done() for wait in waits)
        space.rate(2, 1, 1)
    assert {wait.result().status_code for wait in waits} == {200}


def test_metrics(api):
    api.get("/v1/users/similarity?a=secret-id&b=5")
    text = api.get("/metrics").text
    assert 'streamsim_events_applied_total{space="api"} 21.0' in text
    assert 'streamsim_batch_duration_seconds_count{space="api"} 1.0' in text
    assert 'route="/v1/users/similarity",status="200"' in text
    assert "secret-id" not in text


def test_schemathesis_finds_no_server_error(server, service, tmp_path):
    with serving(server.url, "fuzzed", "--compare", "both", "--no-worker") as service:
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "run",
            f"{service.url}/openapi.json",
        ]
        options = ["--checks", "not_a_server_error", "--max-examples", "5", "--seed", "1"]
        options += ["--phases", "fuzzing", "--exclude-path-regex", "/(wait|watch)$"]  # which wait
        done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout
        assert "Traceback" not in service.log()
