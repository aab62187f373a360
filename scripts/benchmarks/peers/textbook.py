"""The textbook layout: a hash of six sums per pair, a hash of ratings per user, a call per event.

It stores each pair once, under its ids in text order, and keeps no log.
"""

import json
import math
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
import redis
from scipy import sparse

from benchmarks.ratings import Event, Indexes, Ratings

FIELDS = ("n", "x", "y", "xx", "yy", "xy")
SEED_COMMANDS = 1_000
HSET_EACH = "for _, row in ipairs(cjson.decode(ARGV[1])) do redis.call('HSET', unpack(row)) end"


class Textbook:
    def __init__(self, client: redis.Redis) -> None:
        self._client = client
        script = Path(__file__).with_suffix(".lua").read_text()
        self._sha = client.script_load(script)

    def send(self, events: list[Event]) -> None:
        """Apply a batch in one round trip."""
        pipeline = self._client.pipeline(transaction=False)
        for user, item, rating in events:
            pipeline.evalsha(self._sha, 1, f"user:{user}", item, f"{rating:g}")
        pipeline.execute()

    def pearson(self, a: str, b: str) -> float | None:
        sums = self._client.hmget(_pair_key(a, b), FIELDS)
        n, x, y, xx, yy, xy = (float(value or 0) for value in sums)
        spread = (n * xx - x * x) * (n * yy - y * y)
        return (n * xy - x * y) / math.sqrt(spread) if spread > 0 else None

    def seed(self, past: Ratings, coming: Ratings) -> None:
        """Store as much of the state after `past` as the `coming` events will touch."""
        theirs = past[np.isin(past.users, coming.users)]
        self._write((f"user:{user}", item, f"{rating:g}") for user, item, rating in theirs.events())
        touched = coming.matrix(0) @ (theirs.matrix(0) + coming.matrix(0)).T
        self.seed_pairs(past, np.column_stack(sparse.triu(touched + touched.T, k=1).coords))

    def seed_pairs(self, ratings: Ratings, pairs: Indexes) -> None:
        """Store the sums that `ratings` give to these pairs, leaving out those with no overlap."""
        ids = np.array(ratings.item_ids)[pairs]
        pairs = np.where(ids[:, :1] < ids[:, 1:], pairs, pairs[:, ::-1])
        rows = zip(ratings.named(pairs), map(np.ndarray.tolist, ratings.sums(pairs)), strict=True)
        self._write(
            (_pair_key(a, b), "n", n, "x", x, "y", y, "xx", xx, "yy", yy, "xy", xy)
            for (a, b), (n, x, y, xx, yy, xy) in rows
            if n
        )

    def _write(self, hashes: Iterable[tuple[object, ...]]) -> None:
        """Run an HSET for each tuple of arguments. JSON and Lua do it faster than a pipeline."""
        remaining = iter(hashes)
        while chunk := list(islice(remaining, SEED_COMMANDS)):
            self._client.eval(HSET_EACH, 0, json.dumps(chunk))


def _pair_key(a: str, b: str) -> str:
    return f"pair:{min(a, b)}:{max(a, b)}"
