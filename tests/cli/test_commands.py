import pytest

from tests.conftest import FIVE_USERS
from tests.support.commands import run, run_json


@pytest.fixture
def ratings_file(tmp_path):
    lines = ["user,item,rating", *(",".join(map(str, row)) for row in FIVE_USERS)]
    (tmp_path / "ratings.csv").write_text("\n".join(lines))
    return tmp_path / "ratings.csv"


def test_load_look_up_and_change(cli, ratings_file):
    assert "21 ratings" in run("load", ratings_file, "--compare", "both").stdout
    assert run("similarity", 1, 5).stdout == "0.9449111825 (pearson, 3 shared ratings)\n"
    assert run_json("similarity", 1, 3) == {"value": None, "overlap": 1, "reason": "too_few_shared"}
    assert run_json("similarity", 101, 102, "--items")["overlap"] == 3
    run("rate", 1, 104, -2.5)
    run("unrate", 1, 101)
    assert run_json("ratings", 1) == {"102": 3, "103": 2.5, "104": -2.5}
    assert run_json("info")["ratings"] == 21


def test_a_space_of_items_looks_up_items(cli):
    assert run_json("create", "--compare", "items", "--scale", "-1,5")["scale"] == [-1, 5]
    run("rate", "ann", "[bold]\x1b[2J", 4, "--no-wait")
    assert "worker --burst" in run("ratings", "x").stderr
    run("worker", "--burst")
    assert run_json("ratings", "[bold]\x1b[2J") == {"ann": 4}
    assert r"[bold]\x1b[2J" in run("ratings", "ann", "--users").stdout
    assert "rebuild" in run("create", "--compare", "users", expect=2).stderr


def test_exit_codes(cli, tmp_path):
    assert "not a finite number" in run("rate", "a", "b", "good", expect=2).stderr
    assert "no option" in run("rate", "--user=a", "--item=b", 4, expect=2).stderr
    assert "URL is empty" in run("info", "--url", "", expect=2).stderr
    assert "nowhere.csv" in run("load", tmp_path / "nowhere.csv", expect=2).stderr
    assert "cannot reach" in run("info", "--url", f"unix://{tmp_path}/none", expect=3).stderr
    assert "private server only" in run("stop", expect=2).stderr


@pytest.mark.parametrize("environment", [{}, {"PATH": ""}], ids=["server", "memory"])
def test_the_demo_leaves_the_users_data_alone(tmp_path, monkeypatch, environment):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    done = run("demo", STREAMSIM_URL=str(tmp_path / "mine"), **environment)
    assert "ann ~ bob" in done.stdout
    assert ("in memory" in done.stderr) == bool(environment)
    assert not list(tmp_path.iterdir())
