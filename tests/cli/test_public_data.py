"""Real files, against an independent computation."""

import random
from collections import defaultdict
from fractions import Fraction

import numpy as np
import pytest

import streamsim
from streamsim.format.pages import HEADER
from tests.support.commands import run, run_json
from tests.support.model import close, two_pass_pearson
from tests.support.servers import flush_and_measure


@pytest.mark.parametrize(
    ("file", "separator"),
    [("ml-latest-small/ratings.csv", ","), ("movietweetings-100k/ratings.dat", "::")],
)
def test_load_then_similarity(own_server, data, file, separator):
    run("load", data / file, "--compare", "both", "--url", own_server.url)
    space, draw = streamsim.connect(own_server.url), random.Random(1)
    rows = [
        line.split(separator)
        for line in (data / file).read_text().splitlines()
        if line[0].isdigit()
    ]
    for column, kind in enumerate(["users", "items"]):
        table = defaultdict(dict)
        for row in rows:
            table[row[column]][row[1 - column]] = Fraction(row[2])
        pairs = [(draw.choice(rows)[column], draw.choice(rows)[column]) for _ in range(2000)]
        defined = 0
        for a, b in pairs:
            shared = table[a].keys() & table[b].keys()
            x, y = ([table[id][f] for f in shared] for id in (a, b))
            expected = two_pass_pearson(x, y) if shared else None
            assert getattr(space, kind).similarity(a, b)[:2] == (close(expected), len(shared))
            defined += expected is not None
        assert defined > 200
        printed = run_json("similarity", a, b, f"--{kind}", "--url", own_server.url)
        assert printed["value"] == close(expected)


def test_accuracy(data):
    """On every third user. `scripts/bench accuracy` has the figures for all."""
    header, *rows = (data / "ml-latest-small/ratings.csv").read_text().splitlines()
    some = [header, *(row for row in rows if int(row.partition(",")[0]) % 3 == 0)]
    found = run_json("evaluate", "-", "--compare", "users", stdin="\n".join(some).encode())
    assert found["rmse"] <= 0.873
    assert found["ndcg"] >= 0.115
    assert found["popularity"]["ndcg"] == pytest.approx(0.087, abs=0.001)


@pytest.mark.parametrize("kind", ["users", "items"])
@pytest.mark.parametrize("file", ["ml-latest-small/ratings.csv", "movietweetings-100k/ratings.dat"])
def test_the_estimate_is_close(own_server, data, file, kind):
    cost = run_json("estimate", data / file)[kind]
    run("load", data / file, "--compare", kind, "--url", own_server.url)
    headers = [
        own_server.client.getrange(key, 0, HEADER.itemsize - 1)
        for key in own_server.client.scan_iter("*:b:*", 10_000)
    ]
    counts = np.frombuffer(b"".join(headers), HEADER)
    assert cost["pairs"] == pytest.approx(
        (counts["cells"].sum() + counts["singles"].sum()) / 2, rel=0.25
    )
    assert cost["memory_bytes"] == pytest.approx(flush_and_measure(own_server), rel=0.25)
