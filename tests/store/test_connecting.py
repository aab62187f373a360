import json
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest

import streamsim
from streamsim.errors import FormatError, InputError, SettingsError, UnavailableError
from tests.support.servers import RedisServer, free_port


def test_settings_are_fixed_by_the_first_write(server, new_space):
    space = new_space(compare="items", decimals=1, scale=[1, 5])
    space.rate("a", "b", 1)
    assert streamsim.connect(server.url, space.name).settings == space.settings
    assert streamsim.connect(server.url, space.name, scale=(1.0, 5.0)).settings.scale == (1, 5)
    with pytest.raises(SettingsError, match="rebuild"):
        streamsim.connect(server.url, space.name, decimals=2)
    with pytest.raises(SettingsError, match="--compare both"):
        space.users.similarity("a", "a")


def test_reading_creates_nothing(server, space):
    space.wait()
    assert space.users.similarity("a", "b").reason == "unknown_id"
    assert (space.rating("a", "b"), space.items.ratings("b")) == (None, {})
    assert space.info()["ratings"] == 0
    assert not list(server.client.scan_iter(f"*{space.name}*"))


@pytest.mark.parametrize(
    "settings",
    [
        {"compare": "user"},
        {"decimals": 1.5},
        {"scale": (5, 1)},
        {"shards": 0},
        {"colour": 1},
        {"space": "a}b"},
    ],
)
def test_bad_settings(settings):
    with pytest.raises(InputError):
        streamsim.connect("memory://", **settings)


def test_an_unknown_format_is_refused(server, five_users):
    key = f"streamsim:{{{five_users.name}}}:meta"
    stored = json.loads(server.client.hget(key, "definition"))
    server.client.hset(key, "definition", json.dumps(stored | {"format": 99}))
    with pytest.raises(FormatError, match="format 99"):
        streamsim.connect(server.url, five_users.name)


@pytest.mark.parametrize(
    "url",
    [
        "localhost:1",
        "127.0.0.1:1/0",
        ":hunter2@localhost:1",
        "http://localhost",
        "redis://",
        "redis://localhost:1/movies",
        "redis://localhost:1?socket_timeout=-1",
        "redis://:hunter2/@localhost:1",
    ],
)
def test_what_is_not_a_url_is_not_a_folder_either(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="redis://") as raised:
        streamsim.connect(url)
    assert "hunter2" not in str(raised.value)
    assert not list(tmp_path.iterdir())


def test_a_password_is_used_and_never_shown():
    with RedisServer("--requirepass", "s3/cret", port=free_port()) as server:
        space = streamsim.connect(f"redis://:s3%2Fcret@127.0.0.1:{server.port}/2")
        assert "cret" not in f"{space!r} {space.info()}"
        with pytest.raises(UnavailableError, match="password") as raised:
            streamsim.connect(f"redis://:hunter2@127.0.0.1:{server.port}")
        assert "hunter2" not in str(raised.value)


def test_each_memory_connection_is_separate():
    first, second = streamsim.connect("memory://"), streamsim.connect("memory://")
    first.wait(first.rate("a", "b", 1))
    assert (first.rating("a", "b"), second.rating("a", "b")) == (1, None)


def _write_and_read(space, user):
    for item in range(15):
        space.wait(space.rate(user, item, item))
        assert space.rating(user, item) == item


def test_threads_share_a_space(space):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(_write_and_read, [space] * 4, "abcd"))
    assert space.users.similarity("a", "d") == (1, 15, None)


def test_forks_share_a_space(five_users):
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=_write_and_read, args=(five_users, user)) for user in "ab"]
    for child in children:
        child.start()
    _write_and_read(five_users, "c")
    for child in children:
        child.join()
        assert child.exitcode == 0
    assert five_users.users.similarities([("a", "b"), ("a", "c")]) == [(1, 15, None)] * 2
