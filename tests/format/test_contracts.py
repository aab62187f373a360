"""Where a kernel or a script knows a layout too, it agrees with `format/`."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamsim.engine.kernels import changes, touched
from streamsim.engine.tuning import Tuning
from streamsim.events.ids import Kind
from streamsim.events.precision import MAX_STEPS
from streamsim.events.table import REMOVED
from streamsim.format import pages, ratings
from streamsim.format.journal import CHANGE, UNSEEN
from streamsim.format.ratings import RECORD
from streamsim.query.routing import place_of
from streamsim.query.view import View
from tests.support.histories import batches, play, tunings
from tests.support.model import Model, stored_sums


@given(history=batches(), tuning=tunings)
def test_pages_are_read_alike_by_all(new_space, history, tuning):
    """Kernels write them, and read them again to fold. Lua cuts them up, and Python adds up."""
    space, model = new_space(tuning=replace(tuning, most_wide=0)), Model()
    for events in history:
        play(space, model, events)
        space.wait()
    (shard,) = space._catalog.shards(space._catalog.read())
    ask, reads, kind = shard.link.ask, shard.reads, Kind.USER
    ordinals = range(shard.read_state().user_ids)
    names = [name.decode() for name in ask(reads.names(kind, ordinals))]
    by_rows, by_cells = {}, {}
    for row, route in zip(ordinals, ask(reads.routes(kind, ordinals)), strict=True):
        stored = ask(reads.rows(kind, [], [(row, lo) for lo in route])).pages
        if stored == [(b"", b"")]:
            continue
        for page, bounds in zip(stored, pages.ranges(route), strict=True):
            assert pages.intact(*page, *bounds, len(ordinals))
        partners, sums = pages.row_sums(stored)
        for partner, *cell in zip(partners.tolist(), *sums, strict=True):
            by_rows[names[row], names[partner]] = tuple(cell)
        for partner in ordinals:
            if (cell := ask(reads.cut(kind, place_of(row, route, partner), partner))).sums.n:
                by_cells[names[row], names[partner]] = tuple(cell.sums)
    assert by_rows == by_cells == model.sums("users", 4)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("shared", [3, 9000, 70_000])
def test_sums_of_any_width_are_packed_and_read_back(new_space, sign, shared):
    """The squares of 9,000 of the largest ratings are just packed. Those of 70,000 take bytes."""
    space = new_space(decimals=0, tuning=Tuning(tail_share=0, least_tail=0))
    x = np.full(shared, MAX_STEPS) - np.arange(shared) % 7
    y = sign * (MAX_STEPS - np.arange(shared) % 5)
    rows = [
        (user, n, int(own[n]))
        for n in range(shared)
        for user, own in zip("ab", (x, y), strict=True)
    ]
    for some in rows[:-2], rows[-2:]:  # the second folds what the first wrote
        space.wait(space.rate_many(some))
    expected = shared, x.sum(), y.sum(), x @ x, y @ y, x @ y
    assert stored_sums(space, Kind.USER)["a", "b"] == expected
    assert View(space._catalog).readers[0].pair(Kind.USER, b"a", b"b") == expected


@given(st.lists(st.tuples(st.integers(0, 4), st.sampled_from([REMOVED, 0, 7, -3]), st.just(0))))
def test_the_last_record_of_a_list_counts_for_all(listed):
    records, notes = np.array(listed, RECORD), np.zeros(5, np.int32)
    last = {other: steps for other, steps, _ in listed}
    rated = {other: steps for other, steps in last.items() if steps != REMOVED}

    assert dict(ratings.current(records.tobytes())[["other", "steps"]].tolist()) == rated
    assert dict(records[ratings.is_last(records["other"])][["other", "steps"]].tolist()) == last
    assert [ratings.find(records.tobytes(), at) for at in range(5)] == list(
        map(rated.get, range(5))
    )

    everyone, whole = np.arange(5), np.array([0, len(records)])
    _, stored = changes.find_stored(
        everyone.astype(np.uint32),
        np.array([0, 5]),
        everyone.astype(np.int32),
        records,
        whole,
        notes,
    )
    assert stored["old"].tolist() == [last.get(at, UNSEEN) for at in range(5)]
    nothing = np.empty(0, CHANGE), np.empty(0, np.uint32), np.array([0, 0]), np.empty(0, np.int32)
    _, after, *_ = touched.build(*nothing, records, whole, notes, False, np.empty(0, np.uint32))
    assert dict(after.tolist()) == rated


def test_the_bytes_that_the_manual_follows(server, new_space):
    space = new_space()
    space.wait(space.rate("ann", "dune", 5))
    space.wait(space.rate("bob", "dune", 4.5))
    (key,) = server.client.keys(f"streamsim:{{{space.name}}}:*:u:b:0:0")
    base = server.client.get(key)
    assert np.frombuffer(base, pages.HEADER, 1)["factor"] == 5000
    assert base[21:] == bytes.fromhex("01 00 14 09")


def test_an_entrys_tag_comes_back():
    for x, removed in product([-2_000_000, -1, 0, 1, 2_000_000], [0, 1]):
        assert pages.untag(pages.tag(x, removed)) == (1 - 2 * removed, x)
