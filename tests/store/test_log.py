"""Events as any language logs them."""

import pytest

import streamsim


@pytest.fixture
def xadd(server, space):
    key = f"streamsim:{{{space.name}}}:events"
    return lambda *fields: server.client.execute_command("XADD", key, "*", *fields).decode()


def test_plain_entries_need_no_space_to_exist(space, xadd):
    xadd("user", "ann", "item", "dune", "rating", "4.5", "source", "web")
    xadd("rating", "1.00005", "item", "up", "user", "ann", "timestamp", "1700000000")
    xadd("user", "ann", "item", "up", "rating", "3", "timestamp", "1699999999.999")
    xadd("user", "ann", "item", "big", "rating", "0")
    space.wait(xadd("op", "unrate", "user", "ann", "item", "big"))
    assert space.users.ratings("ann") == {"dune": 4.5, "up": 1.0001}


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ("user a item b", "'rating' is missing"),
        ("user a item b rating nan", "not a finite number"),
        ("user a item b rating 1000", "decimals=3"),
        ("user a item b rating 1 timestamp 99999999999999", "milliseconds"),
        ("user a item b rating 1 Timestamp 5", "write op or timestamp"),
        ("user a item b rating 1 rating 2", "twice"),
        ("op delete user a item b", "'delete' is not rate"),
        ("op erase_user user a item b", "use unrate"),
        (b"user \xff item b rating 1", "Unicode"),
        ("packed 2 x y", "unknown version"),
    ],
)
def test_a_malformed_entry_is_set_aside(space, xadd, fields, reason):
    position = xadd(*fields.split())
    space.wait(space.rate("a", "next", 2))
    assert space.users.ratings("a") == {"next": 2}
    assert space.info()["rejected"] == 1
    (rejection,) = space.rejected()
    assert rejection.position == position
    assert reason in rejection.reason


def test_a_table_packed_under_other_settings_is_converted(server, new_space):
    space = new_space(decimals=1, scale=(0, 5))
    space.create()
    finer = new_space()
    finer.rate_many([("a", 1, 2.25), ("a", 2, 0.01), ("a", 3, 7)])
    server.client.rename(*(f"streamsim:{{{each.name}}}:events" for each in (finer, space)))
    space.wait()
    assert space.users.ratings("a") == {"1": 2.3, "2": 0}
    assert space.info()["rejected"] == 1


def test_a_bad_row_logs_nothing_and_fixes_no_settings(server, space):
    with pytest.raises(streamsim.InputError, match="row 60000"):
        space.rate_many([("a", "b", 1)] * 60_000 + [("a", "b", None)])
    with pytest.raises(streamsim.InputError):
        space.rate("a", "b", 1e9)
    assert not list(server.client.scan_iter(f"*{space.name}*"))
