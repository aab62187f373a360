"""The private server."""

import stat
import subprocess

import pytest

import streamsim
from streamsim.errors import InputError, UnavailableError
from streamsim.store.local import LocalServer
from streamsim.store.servers import open_server
from tests.support.commands import run, run_json, start


@pytest.fixture(params=["d", "a rather long name for a folder " * 5])
def folder(request, tmp_path):
    yield tmp_path / request.param
    LocalServer(tmp_path / request.param).stop()


def test_data_outlives_a_stop(folder):
    space = streamsim.connect(folder)
    space.wait(space.rate("a", "b", 3))
    assert run_json("stop", "--url", folder) == {"stopped": True}
    with pytest.raises(UnavailableError, match="was stopped"):
        space.info()
    assert run_json("stop", "--url", folder) == {"stopped": False}
    assert streamsim.connect(str(folder)).rating("a", "b") == 3


def test_it_is_private_and_safe(folder):
    space = streamsim.connect(folder)
    space.rate("a", "b", 3)

    def setting(name):
        return space._catalog.link.call("CONFIG", "GET", name)[1].decode()

    assert list(map(setting, ["port", "appendfsync", "maxmemory-policy"])) == [
        "0",
        "always",
        "noeviction",
    ]
    assert int(setting("maxmemory")) > 0
    for path in folder, *folder.rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_it_is_known_as_private_by_any_url(folder, tmp_path, server):
    assert streamsim.connect(folder)._catalog.server.private
    (tmp_path / "link").symlink_to(folder / "redis.sock")
    (tmp_path / "redis.sock").symlink_to(server.socket)
    for url in f"unix://{folder}/redis.sock", f"unix://{tmp_path}/link?db=1":
        assert open_server(url).private
    for url in server.url, f"unix://{tmp_path}/redis.sock", "memory://":
        assert not open_server(url).private


def test_commands_that_start_at_once_share_one_server(folder):
    commands = [
        start("rate", user, "x", 1, "--no-wait", "--url", folder, stdout=subprocess.PIPE)
        for user in "abcd"
    ]
    assert [command.wait() for command in commands] == [0] * 4
    assert streamsim.connect(folder).info()["backlog"] == 4
    assert (folder / "redis.log").read_text().count("is starting") == 1


def test_with_no_binary_it_says_how_to_install_one(tmp_path):
    assert "apt install redis-server" in run("info", "--url", tmp_path, expect=3, PATH="").stderr


@pytest.mark.parametrize("variable", ["LANG", "LC_COLLATE", "LC_ALL"])
def test_it_starts_with_a_locale_that_is_not_installed(tmp_path, variable):
    locale = {"LANG": "", "LC_COLLATE": "", "LC_ALL": "", variable: "xx_XX.UTF-8"}
    try:
        assert run_json("info", "--url", tmp_path, **locale)["problems"] == []
    finally:
        LocalServer(tmp_path).stop()


def test_a_file_is_not_a_folder(tmp_path):
    (tmp_path / "ratings.csv").touch()
    with pytest.raises(InputError, match="cannot keep data"):
        streamsim.connect(tmp_path / "ratings.csv")


def test_no_url_means_a_folder_of_the_users(tmp_path):
    home = {"HOME": str(tmp_path), "XDG_DATA_HOME": "", "STREAMSIM_URL": ""}
    try:
        assert run_json("info", **home)["server"].startswith(str(tmp_path))
    finally:
        run("stop", **home)
