import random
from itertools import combinations, product

import pytest
from hypothesis import given
from scipy.stats import pearsonr

import streamsim
from streamsim import InputError
from streamsim.measures.formulas import MEASURES
from tests.support.cases import CASES
from tests.support.histories import ITEMS, TINY, USERS, batches, play
from tests.support.model import Model, close


@pytest.mark.parametrize("kind", ["users", "items"])
@pytest.mark.parametrize("case", CASES)
def test_known_answers(new_space, case, kind):
    columns = ("x", case.x), ("y", case.y), ("someone else", [1] * case.features)
    rows = [(id, f, r) for id, ratings in columns for f, r in enumerate(ratings) if r is not None]
    space = new_space(compare=kind)
    space.wait(space.rate_many(rows if kind == "users" else [(f, id, r) for id, f, r in rows]))
    assert getattr(space, kind).similarity("x", "y", case.metric).value == close(case.expected)


@given(history=batches(most=3))
def test_every_measure_equals_brute_force(new_space, history):
    space, model = new_space(tuning=TINY, compare="both"), Model()
    for events in history:
        play(space, model, events)
        space.wait()
    for (kind, ids), metric in product([("users", USERS), ("items", ITEMS)], MEASURES):
        side, pairs = getattr(space, kind), list(product(ids[:2], ids))
        singly = [side.similarity(a, b, metric) for a, b in pairs]
        assert singly == [close(model.similarity(kind, a, b, metric)) for a, b in pairs]
        # Repeats make it read whole rows. Neither that nor the order may change a bit.
        assert side.similarities([(b, a) for a, b in pairs * 3], metric) == singly * 3


def test_reasons(five_users):
    five_users.wait(five_users.rate_many([("flat", 101, 3), ("flat", 102, 3), ("apart", 9, 1)]))
    pairs = [(1, 2), (1, 3), (1, "flat"), (1, "apart"), (1, "nobody")]
    assert five_users.users.similarities(pairs) == [
        (close(-0.76426525662788), 3, None),
        (None, 1, "too_few_shared"),
        (None, 2, "constant_ratings"),
        (None, 0, "no_overlap"),
        (None, 0, "unknown_id"),
    ]
    assert five_users.users.similarity(1, 2, min_overlap=4) == (None, 3, "too_few_shared")
    assert five_users.users.similarities([]) == []


def test_stats(five_users):
    assert five_users.users.stats(1, 5)[:8] == close((3, 3.5, 3, 1.75, 1, 1.75**0.5, 1, 1.25))
    assert five_users.users.stats(5, 1, ddof=0).var_b == close(7 / 6)
    assert five_users.users.stats(1, 3)[:4] == (1, 5, 2.5, None)
    assert five_users.users.stats(1, 99).reason == "unknown_id"


@pytest.mark.parametrize("n", [2, 3, 4, 10, 500])
def test_significance_equals_scipys(space, n):
    x, y = [i % 7 for i in range(n)], [i * i % 11 + i % 7 / 2 for i in range(n)]
    space.wait(space.rate_many([(id, *r) for id, v in (("x", x), ("y", y)) for r in enumerate(v)]))
    ours, theirs = space.users.stats("x", "y"), pearsonr(x, y)
    assert ours.p_value == pytest.approx(theirs.pvalue, rel=1e-9)
    assert ours.interval == pytest.approx(theirs.confidence_interval(), rel=1e-9)


def test_any_text_is_an_id(space):
    ids = ["007", "7", " 7", "a:b{c}*", "%d %s", "\0\n", "é" * 128, "😀", "=1+1"]
    space.rate_many([(id, id, 1) for id in ids])
    for id in ids:
        space.rate("all", id, 2)
    space.wait()
    assert list(space.users.ratings("all")) == sorted(ids)
    assert all(space.items.ratings(id) == {id: 1, "all": 2} for id in ids)


def test_a_reader_follows_a_split(server, new_space):
    space = new_space(tuning=TINY)
    reader = streamsim.connect(server.url, space.name)
    for newest in range(12):
        space.wait(space.rate_many([(newest, item, item) for item in range(3)]))
        for user in range(newest):
            assert reader.users.similarity(0, user + 1) == (1, 3, None)
        assert reader.users.similarities([(1, newest)] * 20)[0].overlap == 3 * (newest > 0)


def test_a_new_reader_fetches_a_few_bytes_whatever_the_overlap(own_server):
    space = streamsim.connect(own_server.url)
    space.wait(space.rate_many((user, i, i % 5) for user in "ab" for i in range(100_000)))
    before = own_server.client.info("stats")["total_net_output_bytes"]
    assert streamsim.connect(own_server.url).users.similarity("a", "b") == (1, 100_000, None)
    assert own_server.client.info("stats")["total_net_output_bytes"] - before < 5000


def test_a_warm_lookup_is_one_round_trip(own_server):
    space = streamsim.connect(own_server.url)
    space.wait(space.rate_many([("a", 1, 1), ("b", 1, 1), ("c", 2, 1)]))
    for reads in "warming up", "counted":
        before = own_server.client.info("stats")["total_reads_processed"]
        assert [space.users.similarity("a", other).overlap for other in "bc"] == [1, 0]
        reads = own_server.client.info("stats")["total_reads_processed"] - before
    assert reads == 2 + 1  # the second INFO is a read too


@pytest.mark.parametrize(
    "call",
    [
        lambda users: users.similarity(1, 2, metric="kendall"),
        lambda users: users.similarity(1, 2, min_overlap=-1),
        lambda users: users.similarities([1, 2]),
        lambda users: users.similarities([(1, None)]),
        lambda users: users.stats(1, 2, ddof=2),
    ],
)
def test_bad_options(five_users, call):
    with pytest.raises(InputError):
        call(five_users.users)


def test_one_pair_and_many_agree_to_the_bit_past_64_bits(new_space):
    space, draw = new_space(decimals=0), random.Random(1)
    rows = ((u, i, draw.randint(-2 * 10**6, 2 * 10**6)) for u in range(14) for i in range(6000))
    space.wait(space.rate_many(row for row in rows if draw.random() < 0.9))
    pairs = list(combinations(range(14), 2))
    for metric in MEASURES:
        alone = [space.users.similarity(*pair, metric) for pair in pairs]
        assert alone == space.users.similarities(pairs, metric)


def test_ids_are_those_that_have_a_rating(five_users, new_space):
    five_users.unrate(3, 107)
    five_users.wait(five_users.erase_user(2))
    assert list(five_users.users.ids()) == ["1", "3", "4", "5"]
    assert list(five_users.items.ids()) == ["101", "102", "103", "104", "105", "106"]
    assert list(new_space().users.ids()) == []
