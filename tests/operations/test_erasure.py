import pytest
from hypothesis import given
from hypothesis import strategies as st

import streamsim
from streamsim.events.ids import Kind
from streamsim.format import pages
from streamsim.store import generations
from tests.conftest import FIVE_USERS
from tests.support.commands import run, run_json
from tests.support.histories import batches, play, tunings
from tests.support.model import Model, assert_matches

erasures = st.sampled_from([("users", "a"), ("users", "b"), ("items", "1"), ("items", "unknown")])


@given(history=batches(most=3), tuning=tunings, data=st.data())
def test_generated_histories_with_erasures(new_space, url, history, tuning, data):
    space, model = new_space(url, tuning, compare="both"), Model()
    for events in history:
        play(space, model, events)
        for kind, id in data.draw(st.lists(erasures, max_size=2)):
            (space.erase_user if kind == "users" else space.erase_item)(id)
            model.erase(kind, id)
        if data.draw(st.booleans()):
            space.wait()
    space.wait()
    assert_matches(space, model)


def contents(client, key):
    read = {
        b"string": client.get,
        b"hash": client.hgetall,
        b"set": client.smembers,
        b"stream": client.xrange,
        b"list": lambda key: client.lrange(key, 0, -1),
        b"zset": lambda key: client.zrange(key, 0, -1),
    }
    return repr((key, read[client.type(key)](key)))


@pytest.mark.parametrize("kind", [Kind.USER, Kind.ITEM])
def test_nothing_names_an_erased_id(own_server, kind):
    space, client = streamsim.connect(own_server.url, compare="both"), own_server.client
    side, others = getattr(space, kind.plural), [[101, 102, 103], [1, 2, 3]][kind]
    space.wait(space.rate_many(FIVE_USERS))
    events = [("secret", other)[:: 1 - 2 * kind] for other in others]
    space.wait(space.rate_many((*event, 3) for event in events))
    space.wait(space.unrate(*events[0]))  # so that tails name it for a rating that has gone
    client.xadd(space._catalog.keys.log, {kind.noun: "secret"})
    side.label({"secret": "Top secret"})
    side.hide("secret")
    space.wait()
    dense = int(client.hget(min(client.scan_iter(f"*:{kind.noun[0]}:ids")), "secret"))

    def tail_partners():
        for key in client.scan_iter(f"*:{kind.noun[0]}:t:*"):
            base = client.get(key.replace(b":t:", b":b:"))
            yield from pages._unpack(pages._form_of(base), base, client.get(key))[0].tolist()

    assert dense in tail_partners()
    space.wait((space.erase_user, space.erase_item)[kind]("secret"))
    assert dense not in tail_partners()
    assert "secret" not in "".join(contents(client, key) for key in client.scan_iter()).replace(
        '"secret": "', ""
    )
    assert not list(client.scan_iter(f"*:{kind.noun[0]}:r:{dense}"))
    assert_matches(space, Model(FIVE_USERS))

    space.wait(space.rate(*events[1], 1, timestamp=1000))
    assert client.hget(min(client.scan_iter(f"*:{kind.noun[0]}:ids")), "secret") is None
    space.rate(*events[2], 2)
    space.wait(space.rate(*events[1], 1, timestamp=1000))
    assert side.ratings("secret") == {str(others[2]): 2}


def test_a_rebuild_does_not_forget_a_label_set_after_the_erasure(five_users):
    def meanwhile(_):
        if not five_users.users.hidden():
            five_users.wait(five_users.erase_user(1))
            five_users.users.hide(1)

    five_users.rebuild(on_progress=meanwhile)
    assert (five_users.users.hidden(), five_users.users.ratings(1)) == (["1"], {})


def test_an_abandoned_rebuild_goes_too(five_users, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(generations.Builder, "leave", lambda _: None)
        patch.setattr(generations.Builder, "switch", lambda *_: False)
        with pytest.raises(streamsim.StreamsimError):
            five_users.rebuild()
    assert "interrupted" in five_users.info()["problems"][0]
    five_users.wait(five_users.erase_user(1))
    assert len(generations.find(five_users._catalog)) == 1


def test_only_the_rejections_that_name_it_go(space):
    for fields in [b"user", b"5"], [b"item", b"5"], [b"data", b'{"user": 5}'], [b"data", b"55"]:
        space._producer._log.append(fields)
    space.wait(space.erase_user(5))
    assert [r.fields for r in space.rejected()] == [{"item": "5"}, {"data": "55"}]


def test_the_command_does_not_guess(cli):
    assert "no space" in run("erase", 7, expect=2).stderr
    run("create", "--compare", "items")
    run("rate", 7, 7, 1)
    run("rate", 8, 7, 1)
    assert "--users or --items" in run("erase", 7, expect=2).stderr
    run("erase", 7, "--users")
    assert run_json("ratings", 7) == {"8": 1}
