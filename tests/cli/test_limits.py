"""Files that would take more memory than there is."""

import gzip
import json
import subprocess
import sys
import zipfile

import openpyxl
import pytest

from tests.support.commands import STREAMSIM, run, run_json

MB = 1_000_000
CSV = b"user,item,rating\n" + b"".join(b"%d,%d,3\n" % (n, n % 7) for n in range(400))
RECORDS = [{"user": n, "item": n % 7, "rating": 3} for n in range(400)]
LINES = "".join(f"{json.dumps(record)}\n" for record in RECORDS).encode()

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps address space")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "file"


@pytest.fixture
def small_limits(monkeypatch):
    """Each limit is a thousandth of its size, so that going past it is cheap."""
    monkeypatch.setattr("streamsim.files.text.MB", 1000)


def refusal_within_2_gb(*arguments):
    command = ["sh", "-c", 'ulimit -v 2000000 && exec "$@"', "sh", *STREAMSIM, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    return done.stderr


def save_workbook(path, more_rows):
    """With one rating, and then the XML of `more_rows`."""
    book = openpyxl.Workbook()
    for row in ("user", "item", "rating"), (1, 2, 3):
        book.active.append(row)
    book.save(path)
    with zipfile.ZipFile(path) as saved:
        parts = {name: saved.read(name) for name in saved.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as out:
        for name, part in parts.items():
            out.writestr(name, part.replace(b"</sheetData>", more_rows + b"</sheetData>"))


@linux_only
def test_a_small_gzip_of_one_endless_line(file):
    file.write_bytes(gzip.compress(b"a" * 10 * MB) * 150)
    assert "a line of over 32 MB" in refusal_within_2_gb("load", file)


@linux_only
def test_a_small_workbook_whose_cells_do_not_fit(file):
    save_workbook(file, b'<row r="1000000"><c r="CK1000000"><v>1</v></c></row>')
    assert "not enough memory" in refusal_within_2_gb("load", file)


@pytest.mark.parametrize("command", ["load", "estimate", "evaluate", "label"])
def test_a_long_line_is_not_dropped_in_silence(file, command):
    file.write_bytes(CSV + b"1," + b"a" * 33 * MB + b",3\n2,2,2\n")
    assert "a line of over 32 MB" in run(command, file, expect=2).stderr


def test_a_shorter_one_is_a_bad_row(file):
    file.write_bytes(CSV + b"1," + b"a" * 5 * MB + b",3\n")
    assert "skipped line 402" in run("load", file, "--dry-run", "--skip-bad").stderr


def test_a_long_line_of_json(file):
    file.write_bytes(LINES + b'{"user": "' + b"a" * 33 * MB)
    assert "a line of over 32 MB" in run("load", file, expect=2).stderr


def test_a_document_on_one_line_may_be_longer():
    text = json.dumps([record | {"review": "a" * 90_000} for record in RECORDS]).encode()
    assert len(text) > 32 * MB
    assert run_json("load", "-", "--dry-run", stdin=text)["ratings"] == 400


@pytest.mark.parametrize("around", [b"[%s]", b'{"user": 1, "item": 2, "rating": 3}\n%s\n'])
def test_deep_nesting(file, around):
    file.write_bytes(around % (b"[" * 200_000 + b"]" * 200_000))
    assert "nested too deeply" in run("load", file, expect=2).stderr


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_endless_line_on_standard_input(pack):
    said = run("load", "-", stdin=pack(b"a" * 33 * MB), expect=2).stderr
    assert "standard input: it has a line of over 32 MB" in said


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_endless_document(small_limits, file, pack):
    file.write_bytes(pack(b"[" + b"[1, 2, 3], " * 200_000))
    assert "a line of over 1,000 MB" in run("load", file, expect=2).stderr


@pytest.mark.parametrize("end", [b"\n", b"\r"])
def test_short_lines_have_no_limit(small_limits, end):
    text = CSV + b"%s,1,3\n" % (b"u" * 100) * 20_000
    assert len(text) > 2 * MB
    assert "20,400 rows" in run("load", "-", "--dry-run", stdin=text.replace(b"\n", end)).stdout


def test_a_large_document_of_short_lines(small_limits, file):
    file.write_text(json.dumps(RECORDS * 100, indent=1))
    assert "its JSON document is over 1,000 MB" in run("load", file, expect=2).stderr


def test_a_workbook_that_inflates(small_limits, file):
    save_workbook(file, b"<row><c><v>1</v></c></row>" * 50_000)
    assert file.stat().st_size < MB / 10
    assert "unzipped, it is over 1,000 MB" in run("load", file, expect=2).stderr


def test_running_out_of_memory_below_the_limits(file, monkeypatch):
    def exhausted(_):
        raise MemoryError

    file.write_text(json.dumps(RECORDS))
    monkeypatch.setattr(json, "loads", exhausted)
    assert "not enough memory to read it; split it" in run("load", file, expect=2).stderr
