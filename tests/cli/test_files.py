import csv
import re

import pytest

import streamsim
from streamsim.cli.files import read_for_new_space
from streamsim.files.hints import Hints
from tests.support.commands import run, run_json
from tests.support.servers import flush_and_measure

IDS = [
    "007",
    "7.0",
    "=1+1",
    "'=1",
    '\'"a"',
    "-5",
    "@x",
    " pad ",
    "a\r\nb",
    "\tx",
    "\0",
    "NA",
    'a,"b"',
    "9.78E+12",
    "😀",
]


def test_load_says_how_it_read_and_loads_nothing_bad(cli, tmp_path):
    (tmp_path / "a.csv").write_text("User;Artist;Plays\nann;x;350000\nann;y;\nbob;y;lots\n")
    (tmp_path / "b.json").write_text('[{"user": "cy", "item": "x", "rating": 2}]')
    files = tmp_path / "a.csv", tmp_path / "b.json"
    assert "line 4: the rating 'lots'" in run("load", *files, expect=2).stderr
    said = run("load", *files, "--skip-bad", "--dry-run").stdout
    assert (
        "semicolons\n  user = 'User', item = 'Artist', rating = 'Plays'\n"
        "  3 rows read: 1 rating, 1 missing skipped, 1 bad skipped" in said
    )
    assert not run_json("info")["exists"]
    loaded = run_json(
        "load", *files, "-", "--skip-bad", "--timestamp", "2020-01-01", stdin=b"dee x 1"
    )
    assert [loaded[name] for name in ("ratings", "missing", "bad", "decimals")] == [3, 1, 1, 0]
    assert run("export").stdout.splitlines()[1:3] == [
        "ann,x,350000.0,1577836800",
        "cy,x,2.0,1577836800",
    ]
    assert "decimals=1" in run("load", "-", stdin=b"a,b,0.1", expect=2).stderr


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.parquet"])
def test_an_export_loads_to_the_same_space(server, cli, tmp_path, name):
    space = streamsim.connect(server.url, cli, decimals=6)
    space.rate_many((id, id, 0.000012 * at, at * 1000.001) for at, id in enumerate(IDS))
    space.wait(space.unrate("007", "never rated"))
    run("export", "-o", tmp_path / name)
    run("load", tmp_path / name, "--space", cli + "2")
    assert run("export", "--json", "--space", cli + "2").stdout == run("export", "--json").stdout
    cells = [cell for row in csv.reader(run("export").stdout.splitlines()) for cell in row[:2]]
    assert len(cells) == 2 + 2 * len(IDS)
    assert not any(cell.startswith(tuple("=+-@\t\r")) for cell in cells)


def test_neighbour_lists(server, five_users):
    where = "--url", server.url, "--space", five_users.name
    rows = list(csv.DictReader(run("export", "--neighbors", 2, *where).stdout.splitlines()))
    assert [(row["id"], row["rank"], row["neighbor"]) for row in rows[:2]] == [
        ("1", "1", "5"),
        ("1", "2", "4"),
    ]


@pytest.mark.parametrize(
    "content",
    ["id;name\n1;Amélie\n", "1::Amélie::A|B|C|D\n", "1,2001,Amélie\n", "title,movieId\nAmélie,1\n"],
)
def test_labels(server, cli, content):
    run("label", "-", stdin=content.encode("cp1252"))
    assert streamsim.connect(server.url, cli).items.labels([1]) == {"1": "Amélie"}


def survey(path, users, items):
    rows = (f"{user},{item},{user * item % 5}\n" for user in range(users) for item in range(items))
    path.write_text("".join(rows))
    return path


def test_pairs_that_will_not_fit_are_left_out(own_server, tmp_path):
    file, where = survey(tmp_path / "survey.csv", 3000, 20), ("--url", own_server.url)
    cost = run_json("estimate", file)
    assert (cost["users"]["pairs"], cost["items"]["pairs"]) == (3000 * 2999 // 2, 190)
    assert (cost["users"]["fan_out"], cost["items"]["fan_out"]) == (2999, 19)
    assert cost["users"]["least_bytes"] < 6_000_000 < 60_000_000 < cost["users"]["memory_bytes"]
    own_server.client.config_set("maxmemory", 30_000_000)
    assert re.search(r"taking about [3-5]\.\d MB", run("load", file, "--dry-run", *where).stdout)
    run("load", file, *where)
    info = run_json("info", *where)
    assert (info["wide"], info["wide_reason"], info["problems"]) == (20, "memory", [])
    assert run_json("similarity", 1, 6, *where) == {"value": 1, "overlap": 20, "reason": None}


def test_the_estimate_leaves_out_what_will_be_wide(own_server, tmp_path):
    file = survey(tmp_path / "survey.csv", 9000, 10)
    cost = run_json("estimate", file)["users"]
    assert (cost["pairs"], cost["wide"], cost["fan_out"]) == (0, 10, 0)
    run("load", file, "--url", own_server.url)
    assert cost["memory_bytes"] == pytest.approx(flush_and_measure(own_server), rel=0.25)


def test_ratings_that_will_not_fit_are_refused_before_writing(own_server, tmp_path, monkeypatch):
    arguments = "load", survey(tmp_path / "survey.csv", 3000, 20), "--url", own_server.url
    own_server.client.config_set("maxmemory", own_server.client.info()["used_memory"] + 2_000_000)
    said = run(*arguments, expect=2).stderr
    assert "the ratings would need" in said
    assert "--force" in said
    monkeypatch.setattr("streamsim.cli.files.MOST_IDS", 2999)
    assert "3,000 users, and a space holds 2,999" in run(*arguments, "--force", expect=2).stderr
    assert own_server.client.dbsize() == 0


def test_load_paces_itself(server, tmp_path, monkeypatch):
    monkeypatch.setattr("streamsim.files.ratings.TABLE_EVENTS", 10)
    (tmp_path / "file").write_text("".join(f"{user},{user % 7},1\n" for user in range(200)))
    space = streamsim.connect(server.url, tmp_path.name, max_backlog=40)
    backlogs = []
    reader, settings = read_for_new_space([tmp_path / "file"], {}, Hints(), False)
    ratings = reader.ratings
    space.wait(
        space.loader().log(ratings, settings, lambda _: backlogs.append(space.info()["backlog"]))
    )
    assert (len(backlogs), space.info()["ratings"]) == (20, 200)
    assert max(backlogs) <= 40
