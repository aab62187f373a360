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


def test_purchases_get_a_hint(server, cli):
    space = streamsim.connect(server.url, cli)
    space.wait(space.rate_many((user, item, 1) for user in "ab" for item in "xy"))
    for command in ["similarity", "a", "b"], ["neighbors", "a"]:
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
