"""The HTTP API over kept-alive connections, beside the same stack's empty route."""

import json
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import ours, pressure, server, web
from benchmarks.datasets import Dataset
from benchmarks.ratings import BATCH, Ratings
from benchmarks.report import Result, at_least, at_most, note
from benchmarks.timing import microseconds_each, seconds, take_turns
from streamsim import Space

ROUNDS = 7
BUDGET_SECONDS = 4
LOOKUPS = 300
SLOWER_CALLS = 30
STREAMED_EVENTS = 100_000
POSTED_EVENTS = 2 * ROUNDS * BATCH
EMPTY = "/health/live"
TARGETS = {"One pair": at_most(3)}


def run(data: Dataset, durable: bool) -> Iterator[Result]:
    past, coming = data.ratings.split(POSTED_EVENTS + STREAMED_EVENTS)
    if len(coming) < POSTED_EVENTS + BATCH:
        note(f"Skipping http: {data.name} is too small.")
        return
    pairs = data.compared.named(data.compared.sample_pairs(LOOKUPS))
    lookups = [(web.route(f"{data.compare}/similarity", a=a, b=b),) for a, b in pairs]

    with server.start(durable=durable) as redis, ours.with_worker(redis, data.compare) as space:
        ours.send(space, past.events())
        with web.serve(redis) as client:
            yield from _reads(client, data, past, lookups)
            yield _posts(client, space, coming[:POSTED_EVENTS])
            yield from _at_once(client, data, redis.folder, [path for (path,) in lookups])
            space.wait()
            client.close()  # the server drops a connection that idles while the sender starts
            pair_ms, empty_ms = pressure.p99_ms(
                client.port,
                coming[POSTED_EVENTS:],
                redis.folder,
                lookups,
                client.get,
                lambda _: client.get(EMPTY),
            )
    yield Result("One pair during ingest, p99", "ms", pair_ms, EMPTY, empty_ms)


def _reads(
    client: web.Client, data: Dataset, past: Ratings, lookups: list[tuple[str]]
) -> Iterator[Result]:
    ids, users = data.as_items(past).sample_items(LOOKUPS), past.sample_users(SLOWER_CALLS)
    pairs = data.compared.named(data.compared.sample_pairs(SLOWER_CALLS))
    rated = zip(users, past.sample_items(SLOWER_CALLS), strict=True)
    paths = {
        "One pair": [path for (path,) in lookups],
        "Top 10 neighbours": [web.route(f"{data.compare}/neighbors", id=id) for id in ids],
        "stats": [web.route(f"{data.compare}/stats", a=a, b=b) for a, b in pairs],
        "explain": [web.route(f"{data.compare}/explain", a=a, b=b) for a, b in pairs],
        "ratings of a user": [web.route("ratings", user=user) for user in users],
        "related": [web.route(f"{data.compare}/related", id=id) for id in ids[:SLOWER_CALLS]],
        "popular": [web.route(f"{data.compare}/popular")] * SLOWER_CALLS,
        "search": [web.route(f"{data.compare}/search", q=id) for id in ids[:SLOWER_CALLS]],
        "predict": [web.route("predict", user=user, item=item) for user, item in rated],
        "recommend": [web.route("recommend", user=user) for user in users],
    }
    calls = {what: (client.get, [(path,) for path in some]) for what, some in paths.items()}
    many = json.dumps([(ids[0], id) for id in data.compared.sample_items(BATCH)]).encode()
    post = partial(client.post, web.route(f"{data.compare}/similarities"))
    contenders = {what: partial(microseconds_each, *call) for what, call in calls.items()}
    contenders[f"{BATCH:,} pairs of one id"] = partial(microseconds_each, post, [(many,)] * 10)
    empty = partial(microseconds_each, client.get, [(EMPTY,)] * LOOKUPS)

    take_turns(*contenders.values(), empty, rounds=1)  # warms the server up
    *taken, empty_us = take_turns(
        *contenders.values(), empty, rounds=ROUNDS, budget_seconds=BUDGET_SECONDS
    )
    for what, our_us in zip(contenders, taken, strict=True):
        yield Result(what, "µs", our_us, EMPTY, empty_us, TARGETS.get(what))


def _at_once(client: web.Client, data: Dataset, folder: Path, pairs: list[str]) -> Iterator[Result]:
    if not shutil.which("wrk"):
        note("Skipping many connections: wrk is not on PATH.")
        return
    bodies = [web.ratings_body([event])[1:-1].decode() for event in data.ratings[:BATCH].events()]
    loads = [
        [("GET", path, "") for path in pairs],
        [("POST", "/v1/ratings", body) for body in bodies],
        [("GET", EMPTY, "")],
    ]
    rates = [partial(web.requests_a_second, client.port, folder, each) for each in loads]
    lookups, writes, empty = take_turns(*rates, rounds=ROUNDS)
    what = f"{web.CONNECTIONS} connections"
    yield Result(f"Pairs, {what}", "/s", lookups, EMPTY, empty, at_least(0.5))
    yield Result(f"Single ratings, {what}", "/s", writes, EMPTY, empty, at_least(0.4))


def _posts(client: web.Client, space: Space, coming: Ratings) -> Result:
    batches = coming.batches()
    http_ms, python_ms = take_turns(
        lambda: 1e3 * seconds(client.post_ratings, web.ratings_body(next(batches))),
        lambda: 1e3 * seconds(ours.send, space, next(batches)),
        rounds=ROUNDS,
    )
    return Result(f"POST {BATCH:,} ratings, until visible", "ms", http_ms, "Python", python_ms)
