"""Real files, against an independent computation."""

import random
from collections import defaultdict
from fractions import Fraction

import pytest

import streamsim
from tests.support.commands import run, run_json
from tests.support.model import close, two_pass_pearson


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
    found = run_json("evaluate", data / "ml-latest-small/ratings.csv", "--compare", "both")
    assert found["rmse"] <= 0.84
    assert found["ndcg"] >= 0.26
    assert found["popularity"]["ndcg"] == pytest.approx(0.155, abs=0.001)
