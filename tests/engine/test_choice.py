"""Which features are wide, with the limits that users get."""

from itertools import pairwise

import numpy as np
import pytest

import streamsim
from streamsim.engine import choice
from streamsim.engine.choice import Outlook
from streamsim.engine.protocol import resolve
from streamsim.engine.protocol.stages import Stages
from streamsim.engine.tuning import Tuning
from streamsim.events.ids import Kind
from streamsim.format.ratings import TOTALS
from streamsim.store.memory import Memory
from tests.support.commands import run
from tests.support.moves import restless

PLENTY = 10**12


def outlook(counts, degrees, wide=()):
    """Of users with so many ratings, of items with so many."""
    totals = [np.zeros(len(each), TOTALS) for each in (counts, degrees)]
    for table, each in zip(totals, (counts, degrees), strict=True):
        table["count"], table["sum"], table["squares"] = each, each, each
    found = Outlook.of(Kind.USER, totals, 1)
    return found._replace(wide=np.isin(np.arange(len(degrees)), wide))


def chosen(step, outlook, budget_bytes=PLENTY):
    return np.flatnonzero(step([outlook], budget_bytes, Tuning())[0]).tolist()


@pytest.mark.parametrize(
    ("counts", "degrees", "wide"),
    [
        ([1] * 9000 + [100] * 1000, [9000] + [50] * 2000, 1),
        ([1] * 40_000 + [10] * 4000, [40_000] + [1000] * 40, 1),
        ([1] * 4000 + [100] * 1000, [4000] + [50] * 2000, 0),
        ([72] * 25_000, [18_000] * 100, 100),
        ([8] * 25_000, [2000] * 100, 100),
        ([2] * 750_000, [5000] * 300, 256),
        ([1] * 5000, [5000], 0),
        ([60] * 5000, [5000] * 60, 0),
        ([600] * 5000, [5000] * 600, 0),
        ([600] * 9000, [9000] * 600, 0),
    ],
)
def test_by_size(counts, degrees, wide):
    assert chosen(choice.widen, outlook(counts, degrees)) == list(range(wide))


@pytest.mark.parametrize(("degree", "wide"), [(3000, [0]), (2000, [])])
def test_a_feature_goes_back_only_when_it_has_halved(degree, wide):
    shrunk = outlook([1] * 9000, [degree] + [1] * (9000 - degree), wide=[0])
    assert chosen(choice.narrow, shrunk) == wide


def test_the_widest_go_until_the_rest_fit():
    degrees = np.arange(2000, 0, -1) ** 2 // 4000 + 1
    data = outlook([int(degrees.sum()) // 100_000] * 100_000, degrees)
    found = [chosen(choice.widen, data, budget) for budget in (PLENTY, 10**9, 10**8, 0)]
    counts = [len(wide) for wide in found]
    assert counts == sorted(set(counts))
    assert found[1:] == [list(range(count)) for count in counts[1:]]
    assert counts[-1] == (degrees > choice.ALWAYS_NARROW).sum()

    for budget, wide in zip((10**9, 10**8), found[1:], strict=False):
        cut = data._replace(wide=np.isin(np.arange(len(degrees)), wide))
        assert 0.4 * budget < cut.after.size_bytes(cut.wide) <= 0.5 * budget
        assert chosen(choice.narrow, cut, budget) == chosen(choice.widen, cut, budget) == wide
        assert choice.is_short([cut], [cut.wide], budget, Tuning())


def test_with_no_maxmemory_the_machine_is_the_limit():
    info = {"used_memory": "700", "maxmemory": "0", "total_system_memory": "1000"}
    assert Memory.parse(info).free_bytes == 100
    assert Memory.parse(info | {"maxmemory": "800"}).free_bytes == 60
    assert Memory.parse({}) is None


@pytest.mark.parametrize("size", [500, 6000])
def test_an_item_goes_viral_and_is_erased(new_space, size):
    space = new_space(tuning=Tuning(wide_above=1000))
    space.wait(space.rate_many((user, f"own{user}", 1) for user in range(-2000, 0)))
    for start in range(0, 6000, size):
        space.wait(space.rate_many((n, "viral", n % 5) for n in range(start, start + size)))
        assert space.info()["wide"] == (start + size > 1000)
    assert (space.info()["wide_items"], space.info()["wide_reason"]) == (1, "size")
    assert space.users.similarity(1, 5998, "msd") == (1 / 5, 1, None)
    assert space.verify().cells == 0
    space.wait(space.erase_item("viral"))
    assert (space.info()["wide"], space.verify().ok) == (0, True)


def test_a_long_load_writes_no_pair_that_it_takes_out_again(own_server, tmp_path, monkeypatch):
    write, batches = Stages.write, []

    def watched(self, plan, *rest):
        write(self, plan, *rest)
        batches.append((plan.state.ratings, own_server.client.keys("*:b:*")))

    monkeypatch.setattr(Stages, "write", watched)
    monkeypatch.setattr("streamsim.files.ratings.TABLE_EVENTS", 1000)
    monkeypatch.setattr("streamsim.events.table.TABLE_EVENTS", 1000)
    monkeypatch.setattr("streamsim.client.waiting.Tuning", lambda: Tuning(batch_events=1000))
    (tmp_path / "file").write_text(
        "user,item\n" + "".join(f"{user},viral\n" for user in range(6000))
    )
    where = "--url", own_server.url
    with restless():
        run("load", tmp_path / "file", *where)
        run("rebuild", *where)
        run("backup", tmp_path / "saved", *where)
        run("restore", tmp_path / "saved", "--space", "copy", *where)
    counts = [6000, *(ratings for ratings, _ in batches)]
    assert sum(a == 6000 and b < 4096 for a, b in pairwise(counts)) == 3  # each began small
    assert not any(pages for _, pages in batches)
    assert own_server.client.keys("*:foreseen") == []
    assert streamsim.connect(own_server.url, "copy").info()["wide"] == 1


def test_ids_past_the_last_are_set_aside(space, monkeypatch):
    monkeypatch.setattr(resolve, "MOST_IDS", 3)
    monkeypatch.setattr("streamsim.query.info.MOST_IDS", 3)
    space.wait(space.rate_many([("a", 1, 1), ("b", 1, 1)]))
    assert space.info()["problems"] == []
    for user in "ccdae":
        space.rate(user, 2, 1)
    space.wait()
    assert space.items.ratings(2) == {"a": 1, "c": 1}
    assert [each.fields["user"] for each in space.rejected()] == ["d", "e"]
    info = space.info()
    assert (info["rejected"], info["outdated"]) == (2, 0)
    assert "new ones are rejected" in info["problems"][0]
