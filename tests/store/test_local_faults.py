"""The private server, when it cannot write or start, and when stopping it is hard."""

import os
import resource
import shutil
import signal
from contextlib import contextmanager

import pytest

import streamsim
from streamsim.errors import OverloadedError, UnavailableError
from streamsim.store.local import LocalServer
from tests.support.commands import run, run_json
from tests.support.servers import until

MEGABYTE = [(f"{n:0100}", "b", 1) for n in range(10_000)]


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    LocalServer(tmp_path).stop()


def starts(folder):
    return (folder / "redis.log").read_text().count("is starting")


def pid(space):
    return int(space._catalog.link.call("INFO", "server").split(b"process_id:")[1].split()[0])


@contextmanager
def files_limited_to(size):
    """Writes then fail as they do on a full disk, here and in any server that is started."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture
def wrap_binary(tmp_path_factory, monkeypatch):
    """Puts a shell script first on PATH, which runs some lines and then the server."""
    real = shutil.which("redis-server") or shutil.which("valkey-server")

    def wrap(lines):
        script = tmp_path_factory.mktemp("bin") / "redis-server"
        script.write_text(f'#!/bin/sh\n{lines}\nexec "{real}" "$@"\n')
        script.chmod(0o700)
        monkeypatch.setenv("PATH", str(script.parent), prepend=os.pathsep)

    return wrap


@pytest.mark.parametrize("url", ["{}", "unix://{}/redis.sock"])
def test_a_failed_write_leaves_it_read_only_until_there_is_room(
    folder, wrap_binary, url, monkeypatch
):
    monkeypatch.setattr("streamsim.store.lanes._RETRY_SECONDS", 1)
    wrap_binary("ulimit -S -f 200")
    reader = streamsim.connect(folder)
    reader.wait(reader.rate("a", "b", 3))
    writer = streamsim.connect(url.format(folder))
    with files_limited_to(100_000):
        with pytest.raises(streamsim.RetryableError, match="takes no more data"):
            writer.rate_many(MEGABYTE)
        assert "Can't recover from AOF write error" in (folder / "redis.log").read_text()
        assert reader.rating("a", "b") == 3
        for write in lambda: writer.rate_many(MEGABYTE), lambda: writer.rate("a", "b", 1):
            with pytest.raises(OverloadedError, match=r"File too large.*free some space"):
                write()
        (problem,) = writer._catalog.server.problems()
        assert f"the disk that holds {folder} takes no more data" in problem
    assert writer._catalog.server.problems() == []
    writer.wait(writer.rate("a", "b", 4))
    assert (reader.rating("a", "b"), starts(folder)) == (4, 2)
    assert reader.info()["persistence"].endswith("appendfsync always")


def test_on_a_full_disk_it_outlives_the_expiry_of_a_key_and_stops(folder):
    space = streamsim.connect(folder)
    space.rate_many(MEGABYTE)
    link = space._catalog.link
    link.call("SET", "lease", 1, "PX", 300)
    os.kill(pid(space), signal.SIGKILL)
    with files_limited_to(100_000):
        until(lambda: b"aof_last_write_status:err" in link.call("INFO", "persistence"))
        assert (space.info()["backlog"], starts(folder)) == (len(MEGABYTE), 2)
        with pytest.raises(OverloadedError, match="free some space"):
            space.rate("a", "b", 1)
        (folder / "redis.pid").write_text("")  # as a full disk leaves it
        assert LocalServer(folder).stop()


def test_a_disk_that_is_nearly_full_is_a_problem(folder, monkeypatch, server):
    private = streamsim.connect(folder)._catalog.server
    assert private.problems() == []
    usage = shutil.disk_usage(folder)._replace(free=300_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "is full, or nearly (0.3 MB free)" in private.problems()[0]
    assert streamsim.connect(server.url)._catalog.server.problems() == []


def test_a_stop_just_before_a_restart_holds(folder, monkeypatch):
    space, lock = streamsim.connect(folder), LocalServer._lock
    os.kill(pid(space), signal.SIGKILL)

    def stop_first(local):
        monkeypatch.setattr(LocalServer, "_lock", lock)
        LocalServer(folder).stop()
        return lock(local)

    monkeypatch.setattr(LocalServer, "_lock", stop_first)
    with pytest.raises(UnavailableError, match="was stopped"):
        space.info()
    assert starts(folder) == 1


def test_a_stop_ends_a_server_that_is_restarted_meanwhile(folder, monkeypatch):
    space, lock, rounds = streamsim.connect(folder), LocalServer._lock, []
    stopper = LocalServer(folder)

    def restart_after_the_first_round():
        rounds.append(None)
        if len(rounds) == 2:
            until(lambda: streamsim.connect(folder) and starts(folder) == 2)
        return lock(stopper)

    monkeypatch.setattr(stopper, "_lock", restart_after_the_first_round)
    assert stopper.stop()
    with pytest.raises(UnavailableError, match="was stopped"):
        space.info()
    assert starts(folder) == 2


def test_a_server_that_has_lost_its_socket_can_be_stopped(folder):
    streamsim.connect(folder)
    (folder / "redis.sock").unlink()
    assert run_json("stop", "--url", folder) == {"stopped": True}


def test_a_stop_lets_a_rewrite_finish(folder):
    def on_disk():
        return b"".join(path.read_bytes() for path in folder.rglob("*.aof*") if path.is_file())

    link = streamsim.connect(folder)._catalog.link
    link.batch([("MSET", "erased", 1, "kept", 1), ("DEL", "erased")])
    assert b"erased" in on_disk()
    link.batch([("CONFIG", "SET", "rdb-key-save-delay", 500_000), ("BGREWRITEAOF",)])
    assert b"aof_rewrite_in_progress:1" in link.call("INFO", "persistence")
    assert LocalServer(folder).stop()
    assert b"kept" in on_disk()
    assert b"erased" not in on_disk()


def test_a_rewrite_that_a_crash_cut_short_is_deleted(folder):
    (folder / "temp-rewriteaof-123.aof").write_text("erased")
    streamsim.connect(folder)
    assert not list(folder.glob("temp-*"))


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("*.rdb", b"REDIS0079\xfa\x09redis-ver\x0699.0.1", "by Redis 99.0.1.*first on PATH"),
        ("*.rdb", b"VALKEY999\xfa\x0avalkey-ver\x0699.0.1", "by Valkey 99.0.1.*first on PATH"),
        ("*.rdb", b"REDIS0009\xfa", "damaged or missing.*streamsim restore"),
        ("*.incr.aof", b"nonsense\n", "is damaged.*redis-check-aof --fix"),
        ("*.incr.aof", None, "damaged or missing.*No such file.*streamsim restore"),
        ("*.manifest", b"nonsense\n", "damaged or missing.*MANIFEST.*streamsim restore"),
    ],
)
def test_files_that_it_cannot_read_are_explained(folder, name, content, expected):
    streamsim.connect(folder)
    LocalServer(folder).stop()
    (path,) = (folder / "appendonlydir").glob(name)
    path.unlink()
    if content:
        path.write_bytes(content)
    with pytest.raises(UnavailableError, match=rf"did not start.*{expected}.*redis\.log"):
        streamsim.connect(folder)


def test_a_program_that_does_not_run_is_explained(folder, wrap_binary):
    (folder / "redis.log").write_text("an earlier failure\n")
    wrap_binary("echo 'libssl is missing' >&2; echo 'giving up' >&2; exit 127")
    said = run("info", "--url", folder, expect=3).stderr
    assert "did not start: libssl is missing; check that" in said


def test_a_socket_that_cannot_be_made_is_explained(folder):
    (folder / "redis.sock").mkdir()
    with pytest.raises(UnavailableError, match="use a folder on a local disk"):
        streamsim.connect(folder)
    (folder / "redis.sock").rmdir()
