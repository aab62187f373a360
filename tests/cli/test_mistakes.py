"""The wrong file, the wrong kind or the wrong name."""

import gzip
from importlib.metadata import version

import pytest

from tests.support.commands import run, run_json

RATINGS = "userId,movieId,rating,timestamp\n1,10,4,1000000000\n2,10,3,1000000000\n"


@pytest.fixture
def write(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        (tmp_path / name).write_text(text)
        return name

    write("ratings.csv", RATINGS)
    return write


@pytest.mark.parametrize(
    "text",
    [
        "movieId,title,genres\n10,Heat,Crime\n11,Up,Comedy\n",
        "userId,city\n" + "".join(f"{n},{'ab'[n % 2]}\n" for n in range(30)),
    ],
)
def test_a_catalogue_is_not_ratings(write, text):
    assert "seems to list" in run("load", write("more.csv", text), expect=2).stderr
    assert not run_json("info")["exists"]


def test_a_log_with_an_unknown_heading_is(write):
    rows = "".join(f"u{n},{n % 7}\n" for n in range(30))
    assert run_json("load", write("log.csv", f"name,movieId\n{rows}"))["ratings"] == 30


def test_tags_do_not_replace_ratings(write):
    tags = write("tags.csv", "userId,movieId,tag,timestamp\n1,10,funny,1000000001\n")
    assert "only one has a column of ratings" in run("load", "ratings.csv", tags, expect=2).stderr
    assert not run_json("info")["exists"]


def test_ratings_are_not_labels(write):
    said = run("label", "ratings.csv", expect=2).stderr
    assert "line 3: the id '10' has two labels, '1' and '2'" in said


@pytest.mark.parametrize("columns", ["b,c", "id=b,label=c", "label=c, item=b"])
def test_a_labels_columns_can_be_named(write, columns):
    run("load", "ratings.csv")
    run("label", write("names.csv", "a,b,c\nx,10,Heat\n"), "--header", "--columns", columns)
    assert run_json("recommend", "new")[0]["label"] == "Heat"


def test_a_backup_is_not_ratings(write):
    run("load", "ratings.csv")
    run("backup", "saved")
    assert "streamsim restore" in run("load", "saved", expect=2).stderr


def test_export_writes_what_the_name_says(write, tmp_path):
    run("load", "ratings.csv")
    for name, format in ("a.csv.gz", "csv"), ("a.jsonl.gz", "jsonl"):
        run("export", "-o", name)
        unzipped = gzip.decompress((tmp_path / name).read_bytes())
        assert unzipped == run("export", "--format", format).raw != b""
    assert "does not write .xlsx" in run("export", "-o", "a.xlsx", expect=2).stderr
    assert not (tmp_path / "a.xlsx").exists()


def test_erasing_an_item_as_a_user(write):
    run("load", "ratings.csv")
    assert "nothing was erased" in run("erase", 10, expect=2).stderr
    assert run_json("erase", 10, "--users")["ratings"] == 0


def test_loading_again_says_that_an_erasure_holds(write):
    assert run("load", "ratings.csv").stderr == ""
    run("erase", 1)
    assert "erasure are left out, for 1 id" in run("load", "ratings.csv").stderr
    assert run_json("ratings", 1) == {}


def test_version():
    assert run("--version").stdout == f"streamsim {version('streamsim')}\n"
