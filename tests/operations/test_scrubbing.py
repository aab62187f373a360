"""An erased id leaves the log, the disk, and whatever is restored."""

import subprocess
import sys
import time

import pytest

import streamsim
from streamsim import Worker
from streamsim.store.local import LocalServer
from tests.conftest import FIVE_USERS
from tests.support.commands import run, start
from tests.support.model import Model, assert_matches
from tests.support.servers import RedisServer, until
from tests.support.workers import running

ID = "zq-erased-person"


@pytest.fixture
def folder(tmp_path):
    space = streamsim.connect(tmp_path, shards=2)
    space.rate_many(FIVE_USERS)
    space.users.label({ID: "A name"})
    space.wait(space.rate(ID, 101, 1))
    assert on_disk(tmp_path)
    yield tmp_path
    LocalServer(tmp_path).stop()


def on_disk(folder):
    try:
        return any(ID.encode() in path.read_bytes() for path in folder.rglob("*") if path.is_file())
    except FileNotFoundError:  # in the middle of a rewrite
        return True


@pytest.mark.parametrize("command", [["erase", ID], ["drop", "--yes"]], ids=["erase", "drop"])
def test_it_is_off_the_disk_when_the_command_returns(folder, command):
    run(*command, "--url", folder)
    assert not on_disk(folder)


def test_and_when_a_program_that_applied_it_has_ended(folder):
    program = f"import streamsim; s = streamsim.connect('{folder}'); s.wait(s.erase_user('{ID}'))"
    subprocess.run([sys.executable, "-c", program], check=True)
    assert not on_disk(folder)


def test_and_when_a_restore_took_the_place_of_applying_it(folder, tmp_path_factory):
    path = tmp_path_factory.mktemp("backups") / "backup"
    run("backup", path, "--url", folder)
    run("erase", ID, "--no-wait", "--url", folder)
    assert start("restore", path, "--replace", "--url", folder).wait() == 0
    assert not on_disk(folder)


def test_and_soon_after_a_worker_has_applied_it(folder):
    space = streamsim.connect(f"unix://{folder}/redis.sock")
    with running(Worker(space)):
        space._catalog.link.call(
            "XADD", space._catalog.keys.log, "*", "op", "erase_user", "user", ID
        )
        until(lambda: not on_disk(folder), 30)
    assert_matches(space, Model(FIVE_USERS))


@pytest.mark.parametrize("followed", [False, True])
def test_an_erasure_by_xadd_leaves_the_log_and_its_snapshots(followed):
    with RedisServer("--rdbcompression", "no") as server:
        space = streamsim.connect(server.url, shards=2)
        space.wait(space.rate(ID, "x", 1))
        server.client.xadd(space._catalog.keys.log, {"op": "erase_user", "user": ID})
        if followed:
            space.rate("a", "x", 1)
        space.wait()
        server.client.save()
        assert not on_disk(server.folder)
        assert space.info()["problems"] == []


@pytest.mark.parametrize("applied", [True, False])
@pytest.mark.parametrize("backup_is_of", ["this space", "another"])
def test_a_restore_honours_the_erasures_of_the_space_that_it_replaces(
    new_space, tmp_path, applied, backup_is_of
):
    space = new_space()
    source = space if backup_is_of == "this space" else new_space()
    source.rate_many([*FIVE_USERS, (ID, 101, 1), ("before", 101, 1, 5)])
    if source is space:
        source.rate(ID, 102, 1, time.time() + 3600)
    source.erase_user("before")
    source.users.label({ID: "A name", 1: "Ann"})
    source.users.hide(ID)
    source.backup(tmp_path / "backup")
    space.create()
    space.erase_user(ID)
    space.erase_user("unknown to the backup")
    if applied:
        space.wait()
    for _ in "once", "and again":
        space.restore(tmp_path / "backup", replace=True)
        space.wait(
            space.rate_many((id, 103, 1, 5) for id in (ID, "before", "unknown to the backup"))
        )
        assert_matches(space, Model(FIVE_USERS))
        assert (space.users.labels([ID, 1]), space.users.hidden()) == ({"1": "Ann"}, [])
        assert space.verify().ok
