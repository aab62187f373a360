import gzip
import resource
import stat
import subprocess
from functools import partial
from secrets import token_hex

import pytest

import streamsim
from streamsim.errors import FormatError, InputError
from streamsim.format.rejections import KEPT
from tests.conftest import FIVE_USERS
from tests.support.commands import run, run_json, start
from tests.support.model import Model, assert_matches

VERSION_1 = b"""\
{"streamsim_backup": 1, "settings": {"compare": "items", "decimals": 1, \
"scale": null, "shards": 1}, "secret": "00", "erased": {}, \
"labels": {"users": {}, "items": {"x": "X"}}, \
"hidden": {"users": ["a"], "items": []}}
{"users": ["a"], "items": ["x", "y"], "user": [0, 0], "item": [0, 1], \
"steps": [45, null], "ms": [5, 9000]}
{"ratings": 1}
"""


@pytest.fixture
def backup(tmp_path):
    (tmp_path / "v1").write_bytes(gzip.compress(VERSION_1))
    return tmp_path / "v1"


def test_a_version_1_file_opens(new_space, backup):
    space = new_space()
    space.restore(backup)
    space.wait(space.rate("a", "y", 1, timestamp=8))
    assert space.users.ratings("a") == {"x": 4.5}
    assert (space.items.labels("x"), space.users.hidden()) == ({"x": "X"}, ["a"])


def test_a_round_trip_keeps_everything(new_space, url, tmp_path):
    space, copy = new_space(compare="both", decimals=1, scale=(0, 5), shards=2), new_space(url)
    model = Model([*FIVE_USERS, ("é\n", "😀", 0), (1, 101, None)])
    space.rate_many([*FIVE_USERS, ("é\n", "😀", 0)])
    space.unrate(1, 101)
    space.erase_user(2)
    model.erase("users", "2")
    space.items.label({104: "Up"})
    space.items.hide(107)
    assert space.backup(tmp_path / "file") == 17
    assert stat.S_IMODE((tmp_path / "file").stat().st_mode) == 0o600
    copy.restore(tmp_path / "file")
    copy.wait(copy.rate_many([(1, 101, 1, 1000), (2, 101, 1, 1000), (1, 102, 1, 1000)]))
    assert copy.settings == space.settings
    assert copy.recommend(1) == space.recommend(1)
    assert_matches(copy, model)


def test_nothing_is_overwritten_silently(server, cli, backup, tmp_path):
    run("rate", "old", "rating", 1, "--no-wait")
    assert "--replace" in run("restore", backup, expect=2).stderr
    assert run_json("restore", backup, "--replace") == {"ratings": 1}
    assert run_json("ratings", "rating") == {}
    (tmp_path / "ratings.csv").write_text("precious")
    assert "not a backup" in run("backup", tmp_path / "ratings.csv", expect=2).stderr
    assert "use `load`" in run("restore", tmp_path / "ratings.csv", expect=2).stderr
    assert run_json("backup", backup)["ratings"] == 1


def test_a_bad_file_leaves_the_space_as_it_was(five_users, backup):
    for damaged, error in [
        (gzip.compress(VERSION_1.replace(b'"items", "dec', b'"both", "dec'))[:-9], InputError),
        (gzip.compress(VERSION_1.replace(b'backup": 1', b'backup": 3')), FormatError),
    ]:
        backup.write_bytes(damaged)
        with pytest.raises(error):
            five_users.restore(backup, replace=True)
        assert_matches(five_users, Model(FIVE_USERS))


def test_rejections_are_listed_and_bounded(server, cli):
    space = streamsim.connect(server.url, cli)
    for number in range(KEPT + 5):
        space._producer._log.append([b"user", b"%d" % number, b"junk", b"x" * 5000])
    space.wait()
    assert (len(space.rejected(10**6)), space.info()["rejected"]) == (KEPT, KEPT + 5)
    (last,) = run_json("rejected", "--limit", 1)
    assert (last["fields"]["user"], last["reason"]) == (
        str(KEPT + 4),
        "the field 'item' is missing",
    )
    assert len(last["fields"]["junk"]) < 300


def test_drop_asks_takes_only_its_space_and_works_when_memory_is_full(own_server):
    client, where = own_server.client, ("--url", own_server.url, "--space", "a")
    for name in "ab", "a.b":
        other = streamsim.connect(own_server.url, name, shards=2)
        other.wait(other.rate_many(FIVE_USERS))
    others = set(client.scan_iter())
    space = streamsim.connect(own_server.url, "a", shards=2)
    space.wait(space.rate_many(FIVE_USERS))
    space.users.label({1: "Ann"})
    assert space.rating(1, 101) == 5
    assert "nothing was deleted" in run("drop", *where, expect=2).stderr
    client.config_set("maxmemory", 1)
    assert run_json("drop", *where, stdin=b"y\n") == {"dropped": True}
    assert set(client.scan_iter()) == others
    assert space.rating(1, 101) is None
    assert not {"cmdstat_keys", "cmdstat_flushdb"} & client.info("commandstats").keys()
    assert run_json("drop", *where, "--yes") == {"dropped": False}


@pytest.mark.parametrize("line", ["first", "table"])
@pytest.mark.parametrize("filler", [b" ", b"["], ids=["endless", "nested"])
def test_a_monstrous_line_is_refused_in_little_memory(server, backup, line, filler):
    opening = (
        VERSION_1[:22] + b'"x":' if line == "first" else VERSION_1.splitlines(True)[0] + b'{"x":'
    )
    backup.write_bytes(
        gzip.compress(opening) + gzip.compress(filler * 10**6) * (1500 if filler == b" " else 1)
    )
    cap = partial(resource.setrlimit, resource.RLIMIT_AS, (2 * 10**9,) * 2)
    restore = start(
        "restore",
        backup,
        "--url",
        server.url,
        "--space",
        token_hex(4),
        stderr=subprocess.PIPE,
        preexec_fn=cap,
    )
    assert "is damaged" in restore.communicate()[1]
    assert restore.returncode == 2
