import pytest

import streamsim
from tests.conftest import FIVE_USERS
from tests.support.commands import run, run_json


@pytest.fixture
def loaded(server, cli):
    space = streamsim.connect(server.url, cli, compare="both")
    space.wait(space.rate_many(FIVE_USERS))
    return space


def test_explain_shows_each_step(loaded):
    printed = run("explain", 1, 5).stdout
    assert printed.splitlines()[2].split() == ["101", "5", "4", "1.5", "1", "1.5"]
    for step in "= 3.5 / 2 = 1.75", "= 2.5 / 2 = 1.25", "= 1.25 / (1.32288 × 1) = 0.944911":
        assert step in printed
        assert step in str(loaded.users.explain(1, 5))
    assert run_json("explain", 1, 5)["value"] == loaded.users.similarity(1, 5).value
    assert "unknown_id" in run("explain", 1, 99).stdout
    assert run_json("stats", 1, 5)["cov"] == 1.25


def test_rankings_match_python(loaded, tmp_path):
    (tmp_path / "movies.csv").write_text('movieId,title,genres\n104,"Up, Again",Drama\n')
    run("label", tmp_path / "movies.csv")
    run("hide", 4)
    assert run_json("neighbors", 1, "-k", 2) == [n._asdict() for n in loaded.users.neighbors(1, 2)]
    assert loaded.users.hidden() == ["4"]
    assert run_json("recommend", 1) == [r._asdict() for r in loaded.recommend(1)]
    assert "Up, Again" in run("recommend", "--rating", "101=5").stdout
    assert run_json("predict", 1, 104, "--by", "items") == loaded.predict(1, 104, "items")._asdict()
    run("unhide", 4)
    assert loaded.users.hidden() == []


def test_lists_by_tag(loaded, tmp_path):
    (tmp_path / "movies.csv").write_text("movieId,title,genres\n104,Up,Drama|Kids\n105,It,Drama\n")
    run("label", tmp_path / "movies.csv", "--tags", "genres")
    assert loaded.items.tags([104, 105]) == {"104": ["Drama", "Kids"], "105": ["Drama"]}
    for command in ["recommend", 1], ["related", 101], ["popular"]:
        found = run_json(*command, "--tag", "Drama", "--without-tag", "Kids")
        assert [each["label"] for each in found] == ["It"]


def test_everyones_lists_are_exported(loaded):
    for option, header, first in (
        ("--recommendations", "user,rank,item,score", f"1,1,{loaded.recommend(1)[0].id},"),
        ("--related", "id,rank,related,score", f"101,1,{loaded.items.related(101)[0].id},"),
    ):
        lines = run("export", option, 1).stdout.splitlines()
        assert lines[0] == header
        assert lines[1].startswith(first)


def test_the_order_of_a_file_without_times_changes_nothing(cli, tmp_path):
    rows = [f"u{n % 31},i{n * n % 97},1\n" for n in range(600)]
    found = []
    for name, lines in ("forth", rows), ("back", rows[::-1]):
        (tmp_path / "sales.csv").write_text("".join(["user,item,rating\n", *lines]))
        run("load", tmp_path / "sales.csv", "--space", cli + name)
        found.append(run("export", "--recommendations", 5, "--space", cli + name).stdout)
    assert found[0] == found[1]


def test_evaluate_holds_out_each_users_latest(cli, tmp_path):
    rows = [f"u{u},i{(u + n) % 9},4,2020-01-0{n + 1}\n" for u in range(9) for n in range(5)]
    (tmp_path / "timed.csv").write_text("".join(["user,item,rating,date\n", *rows]))
    found = run_json("evaluate", tmp_path / "timed.csv")
    assert (found["split"], found["test"], found["users"]) == ("time", 9, 9)
    assert run_json("evaluate", tmp_path / "timed.csv", "--split", "rows")["split"] == "rows"


def test_purchases_get_a_hint(server, cli):
    space = streamsim.connect(server.url, cli)
    space.wait(space.rate_many((user, item, 1) for user in "ab" for item in "xy"))
    assert "binary_cosine" in run("neighbors", "a").stdout
    for command in ["similarity", "a", "b"], ["neighbors", "a", "--metric", "pearson"]:
        assert "--metric jaccard" in run(*command).stderr


def test_evaluate_leaves_the_users_space_alone(server, cli, tmp_path):
    (tmp_path / "train.csv").write_text("a,x,5\na,y,5\nb,x,5\nb,y,5\nb,z,5\nc,p,1\nd,p,3\n")
    (tmp_path / "test.csv").write_text("a,z,5\nc,x,1\n")
    found = run_json("evaluate", tmp_path / "train.csv", "--test", tmp_path / "test.csv")
    assert (found["ndcg"], found["coverage"], found["test"], found["users"]) == (1, 0.5, 2, 1)
    assert found["popularity"] == pytest.approx(
        {"rmse": 8**0.5, "mae": 2, "ndcg": 0.6309298, "coverage": 0.5}
    )
    assert not list(server.client.scan_iter(f"*{cli}*"))
