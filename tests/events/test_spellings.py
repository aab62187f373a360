"""An accent is the same however it was typed."""

import pandas as pd
import pytest

from streamsim.events.table import Event, Events
from streamsim.format import entries
from tests.support.commands import run, run_json

COMPOSED, DECOMPOSED = "Am\u00e9lie", "Ame\u0301lie"


def test_every_way_in(server, space):
    log = space._catalog.keys.log
    space.rate("rate", DECOMPOSED, 1)
    space.rate_many([("rows", DECOMPOSED, 1), ("rows", COMPOSED, 2)])
    space.rate_many(pd.DataFrame({"user": ["frame"], "item": [DECOMPOSED], "rating": [1]}))
    server.client.xadd(log, {"user": "plain", "item": DECOMPOSED, "rating": 1})
    table = Events.of([Event(b"packed", DECOMPOSED.encode(), 1, 5)])
    server.client.execute_command("XADD", log, "*", *entries.packed(table, 0))
    space.items.label({DECOMPOSED: f"Le fabuleux destin d'{DECOMPOSED}"})
    space.wait()
    expected = {"rate": 1, "rows": 2, "frame": 1, "plain": 1, "packed": 1}
    assert space.items.ratings(COMPOSED) == space.items.ratings(DECOMPOSED) == expected
    assert space.items.ratings(COMPOSED.lower()) == {}
    for text in DECOMPOSED, f"d'{COMPOSED}":
        assert [match.id for match in space.items.search(text)] == [COMPOSED]
    space.items.hide(DECOMPOSED)
    assert space.items.hidden() == [COMPOSED]

    server.client.xadd(log, {"item": DECOMPOSED})
    space.wait(space.erase_item(COMPOSED))
    assert (space.info()["ratings"], space.rejected()) == (0, [])


def test_a_file_with_both(cli, tmp_path):
    rows = [f"ann,{COMPOSED},5", "ann,Up,2", "ann,Heat,3", f"bob,{DECOMPOSED},4", "bob,Up,1"]
    rows += "bob,Heat,3", "Zoe\u0308,Up,4", "Zoe\u0308,Heat,5"
    (tmp_path / "file").write_text("\n".join(["user,item,rating", *rows]), "utf-8")
    run("load", tmp_path / "file")
    found = run_json("similarity", "ann", "bob")
    assert (found["value"], found["overlap"]) == (pytest.approx(0.9285714286), 3)
    assert "with 2 ratings" in run("erase", "Zo\u00eb").stdout
    assert run_json("info")["users"] == 2


def test_erasing_an_id_that_has_nothing_says_so(cli):
    run("rate", "a", "x", 1, "--no-wait")
    assert "with 1 rating" in run("erase", "a").stdout
    assert "Nothing to erase: the user 'b' has no ratings" in run("erase", "b").stdout
