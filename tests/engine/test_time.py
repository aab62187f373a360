"""Windows, expiry, amounts and keys give what a plain reference does."""

import random
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamsim
from streamsim import InputError
from streamsim.errors import SettingsError
from tests.support.commands import run, run_json
from tests.support.histories import tunings
from tests.support.model import assert_matches
from tests.support.moves import fickle
from tests.support.streams import StreamModel, random_writes, time_settings, write_all


def keys(server, space, pattern="*"):
    return sorted(server.client.scan_iter(f"streamsim:{{{space.name}}}:{pattern}", 1000))


@given(
    settings=time_settings,
    tuning=tunings,
    compare=st.sampled_from(["users", "items", "both"]),
    shards=st.sampled_from([1, 1, 3]),
    sizes=st.lists(st.sampled_from([1, 4, 15, 40]), min_size=3, max_size=7),
    untimed=st.sampled_from([0, 0, 0.02, 0.5]),
    seed=st.integers(0, 999),
)
def test_generated_streams(new_space, settings, tuning, compare, shards, sizes, untimed, seed):
    space = new_space(tuning=tuning, compare=compare, shards=shards, **settings)
    model, start = StreamModel(**settings), 0
    space.create()
    with fickle(seed):
        for size in sizes:
            write_all(space, model, random_writes(seed + start, size, start, untimed))
            space.wait()
            assert_matches(space, model)
            start += size
        assert space.verify().examples == []


def test_series_agree_with_pandas(new_space):
    space, rng = new_space(window=30), np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(200, 6)).cumsum(axis=0).round(4))
    frame[rng.random(frame.shape) < 0.1] = np.nan
    frame[0] = frame[0].fillna(0)
    expected = frame[1].rolling(30, min_periods=2).corr(frame[2])
    for tick, row in frame.iterrows():
        space.wait(space.rate_many((s, tick, value, tick) for s, value in row.dropna().items()))
        found = space.users.similarity(1, 2).value
        assert (np.nan if found is None else found) == pytest.approx(expected[tick], nan_ok=True)
    assert (space.info()["items"], space.info()["outdated"]) == (30, 0)


@pytest.mark.parametrize("repeats", ["replace", "add"])
def test_ever_new_ids_leave_nothing_behind(server, new_space, repeats):
    space, sizes = new_space(window=40, repeats=repeats, compare="both"), []
    reader = streamsim.connect(server.url, space.name)
    for tick in range(400):
        space.rate_many((f"u{tick - n}", f"i{tick - n % 2}", 1 + n, tick) for n in range(3))
        space.wait(space.unrate(f"never{tick}", f"seen{tick}", tick))
        assert reader.users.ratings(f"u{tick - 50}") == {}
        assert reader.users.ratings(f"u{tick}") == {f"i{tick}": 1}
        if tick % 100 == 99:
            stored = keys(server, space, "????????:*")
            sizes.append((len(stored), sum(map(server.client.memory_usage, stored))))
    assert np.all(np.array(sizes[1:]) < 1.2 * np.array(sizes[0]))
    assert space._catalog.shards(space._catalog.read())[0].read_state().user_ids < 100
    assert space.verify().ok


def test_expiry_reads_only_what_is_due(own_server):
    space, client = streamsim.connect(own_server.url, window=5000), own_server.client
    space.wait(space.rate_many((tick % 7, tick, 1, tick) for tick in range(5000)))
    space.wait(space.rate(0, "small entry", 1, 4999))
    cold, before = streamsim.connect(own_server.url), client.info("stats")["keyspace_hits"]
    cold.wait(cold.rate(0, "new", 1, 5002))
    assert client.info("stats")["keyspace_hits"] - before < 200
    assert space.info()["ratings"] == 5000 - 3 + 2


def test_the_newest_event_counts_for_no_more_than_when_it_was_logged(new_space):
    space, now = new_space(window="1h"), time.time()
    space.rate("a", "recent", 1, now - 1800)
    space.rate("a", "old", 1, now - 4000)
    space.wait(space.rate("a", "ahead", 1, now + 20_000))
    assert set(space.users.ratings("a")) == {"recent", "ahead"}
    assert space.info()["cutoff"] == pytest.approx(now - 3600, abs=60)
    assert space.info()["outdated"] == 0
    space.wait(space.rate("a", "late", 1, now - 4000))
    assert (space.rating("a", "late"), space.info()["outdated"]) == (None, 1)


@pytest.mark.parametrize("repeats", ["replace", "add"])
@pytest.mark.parametrize("together", [False, True])
def test_a_whole_second_that_ties_is_not_behind_the_cutoff(server, new_space, repeats, together):
    space = new_space(repeats=repeats)
    space.create()
    second, log = int(time.time()) - 5, space._catalog.keys.log
    for ms, fields in [
        (500, {"user": "a", "item": "b", "rating": 1}),
        (600, {"user": "a", "item": "b", "rating": 2, "timestamp": second}),
        (700, {"op": "expire", "before": second + 0.2}),
    ]:
        position = server.client.xadd(log, fields, f"{second}{ms}-0").decode()
        if not together:
            space.wait(position)
    space.wait()
    assert space.rating("a", "b") == (3 if repeats == "add" else 2)


def test_expire_forgets_ids_removals_and_erasures(server, space):
    space.rate_many([("a", "x", 1, 10), ("b", "x", 2, 20), ("gone", "x", 3, 20)])
    space.unrate("c", "y", 30)
    space.wait(space.erase_user("gone"))
    space.wait(space.expire(20))
    assert space.items.ratings("x") == {"b": 2}
    space.wait(space.rate("c", "y", 1, 25))
    assert space.rating("c", "y") is None
    time.sleep(0.002)
    space.wait(space.expire(datetime.now(UTC)))
    kept = {key.rpartition(b":")[2] for key in keys(server, space, "????????:*")}
    assert kept == {b"state", b"stamp", b"progress", b"totals", b"free"}
    space.wait(space.rate("a", "x", 4))
    assert (space.items.ratings("x"), space.verify().ok) == ({"a": 4}, True)


def test_the_future_cannot_expire(server, five_users):
    with pytest.raises(InputError, match="in the past"):
        five_users.expire("2099-01-01")
    entry = {"op": "expire", "before": time.time() + 60}
    five_users.wait(server.client.xadd(five_users._catalog.keys.log, entry).decode())
    assert "in the past" in five_users.rejected()[0].reason
    assert five_users.info()["ratings"] == 21


def test_an_expire_that_leaves_nothing_asks_first(cli):
    run("create", "--window", "30d")
    for timestamp in 10, 20:
        run("rate", "a", timestamp, 1, "--timestamp", timestamp)
    run("expire", 15)
    assert "leaves none of the 1 rating" in run("expire", "1971-01-01", expect=2).stderr
    assert run_json("ratings", "a") == {"20": 1}
    run("expire", "1971-01-01", stdin=b"y\n")
    assert (run_json("info")["ratings"], run_json("info")["window"]) == (0, 30 * 86_400)


@pytest.mark.parametrize("window", [90, "90", "90s", "1.5 minutes", timedelta(seconds=90)])
def test_ways_to_give_a_window(new_space, window):
    assert new_space(window=window).settings.window == 90


@pytest.mark.parametrize("window", [0, -1, "3m", "soon", True, float("nan"), [1]])
def test_what_is_no_window(new_space, window):
    with pytest.raises(InputError, match="text such as 30d"):
        new_space(window=window)


def test_amounts_add_up_and_are_held_at_the_limit(new_space):
    space = new_space(repeats="add", window=100)
    space.rate_many([("a", "x", 1_500_000, 1), ("a", "x", 1_500_000, 2)])
    space.wait(space.rate("a", "x", -400_000, 3))
    assert (space.settings.decimals, space.rating("a", "x")) == (0, 2_000_000)
    space.wait(space.rate("b", "x", 5, 101))
    assert space.rating("a", "x") == 1_100_000
    space.wait(space.unrate("a", "x", 2.5))
    assert space.rating("a", "x") == -400_000


def test_an_amount_does_not_read_those_before_it(own_server):
    space, client = streamsim.connect(own_server.url, repeats="add"), own_server.client
    space.wait(space.rate_many([("a", "x", 1)] * 20_000))
    space.wait(space.rate("a", "x", 1))
    cold = streamsim.connect(own_server.url)
    before = client.info("stats")["total_net_output_bytes"]
    cold.wait(cold.rate("a", "x", 1))
    assert client.info("stats")["total_net_output_bytes"] - before < 100_000
    assert space.rating("a", "x") == 20_002


def test_an_erasure_takes_its_amounts(server, new_space):
    space = new_space(repeats="add")
    space.rate_many((user, item, 7 + user) for user in range(2) for item in "xyx")
    space.erase_user(0)
    space.wait(space.erase_item("y"))
    assert list(map(server.client.strlen, keys(server, space, "*:a:*"))) == [2 * 32]
    space.wait(space.rate(0, "x", 1))
    assert space.items.ratings("x") == {"0": 1, "1": 16}


@pytest.mark.parametrize("repeats", ["replace", "add"])
def test_a_rebuild_sets_changes_and_lifts_the_window(new_space, repeats):
    space, draw = new_space(repeats=repeats), random.Random(1)
    rows = [(draw.randrange(5), draw.randrange(9), 1, tick) for tick in range(100)]
    space.wait(space.rate_many(rows))
    for window, first in (60, 40), (20, 80), (50, 80), ("none", 80):
        assert space.rebuild(window=window).window == (None if window == "none" else window)
        model = StreamModel(repeats=repeats)
        for row in rows[first:]:
            model.rate(*row)
        assert_matches(space, model)
    space.wait(space.rate_many([("a", "x", 1, 500), ("a", "y", 1, 70)]))
    assert space.users.ratings("a") == {"x": 1}
    assert space.info()["ratings"] == 1 + sum(map(len, model.by("users").values()))


def test_repeats_changes_only_by_force(new_space):
    space = new_space(repeats="add")
    space.wait(space.rate_many([("a", "x", 2), ("a", "x", 3)]))
    with pytest.raises(SettingsError, match="--force"):
        space.rebuild(repeats="replace")
    for repeats, rating in ("replace", 5), ("add", 1):
        space.rebuild(repeats=repeats, force=True)
        assert space.rating("a", "x") == rating
        space.wait(space.rate("a", "x", 1))
    assert space.rating("a", "x") == 2


def test_totals_are_left_room_and_a_held_one_is_reported(new_space):
    space = new_space(repeats="add")
    space.wait(space.rate_many([("a", "x", 19.99)] * 3 + [("b", "x", 3.3333333)]))
    assert (space.items.ratings("x"), space.info()["problems"]) == ({"a": 59.97, "b": 3.33}, [])
    space.wait(space.rate_many([("c", "x", 100)] * 300))
    assert "held at the limit of 20,000" in space.info()["problems"][0]
    with pytest.raises(SettingsError, match="cannot hold the stored rating 20000"):
        space.rebuild(decimals=3)

    stars = new_space()
    stars.wait(stars.rate("a", "x", 4.5))
    stars.rebuild(repeats="add", force=True)
    stars.wait(stars.rate_many([("a", "x", 100)] * 5))
    assert stars.rating("a", "x") == 504.5


def test_a_load_is_sized_by_what_its_window_keeps(own_server, tmp_path):
    rows = "".join(f"u{n},i{n},1,{1_600_000_000 + 60 * n}\n" for n in range(30_000))
    (file := tmp_path / "events.csv").write_text("user,item,rating,timestamp\n" + rows)
    own_server.client.config_set("maxmemory", own_server.client.info()["used_memory"] + 8_000_000)
    run("load", file, "--url", own_server.url, expect=2)
    said = run("load", file, "--window", "1h", "--url", own_server.url).stdout
    assert "keeps 60 ratings. Rows from before its cutoff, 2020-10-04" in said
    assert "keeps 1 of 60" in run("rebuild", "--window", 30, "--url", own_server.url).stderr
