"""The client for asyncio."""

import asyncio
import inspect

import pytest

import streamsim
from streamsim import InputError, Worker, aio
from streamsim.errors import UnavailableError
from tests.conftest import FIVE_USERS
from tests.support.commands import run
from tests.support.servers import until
from tests.support.workers import running

PAIRS = [(a, b) for a in range(1, 6) for b in range(1, 6)]


def within(url, name, job, **settings):
    async def main():
        async with aio.connect(url, name, **settings) as space:
            return await job(space)

    return asyncio.run(main())


@pytest.mark.parametrize(
    ("blocking", "awaited"), [(streamsim.Space, aio.Space), (streamsim.client.side.Side, aio.Side)]
)
def test_it_has_the_same_methods(blocking, awaited):
    names = {name for name in vars(blocking) if not name.startswith("_")}
    names -= {"where", "loader", "expect_worker"}  # an attribute, and two for the command line
    assert names <= vars(awaited).keys()
    for name in names - {"settings"}:
        ours, theirs = (inspect.signature(getattr(each, name)) for each in (awaited, blocking))
        assert list(ours.parameters) == list(theirs.parameters)


def test_answers_are_the_blocking_clients(five_users, url):
    async def job(space):
        await space.wait(await space.rate_many(iter(FIVE_USERS)))
        with pytest.raises(InputError, match="not a metric"):
            await space.users.similarity(1, 2, "none")
        assert [id async for id in space.users.ids()] == list(await space.users.ids())
        assert (await space.settings).compare == "both"
        return (
            await asyncio.gather(*(space.users.similarity(*pair) for pair in PAIRS)),
            await space.users.similarities(PAIRS, "spearman"),
            await space.recommend(1),
        )

    users = five_users.users
    expected = users.similarities(PAIRS), users.similarities(PAIRS, "spearman")
    assert within(url, f"{five_users.name}2", job, compare="both") == (
        *expected,
        five_users.recommend(1),
    )


def test_writes_waits_watches_and_pairs_use_no_thread(server, five_users, monkeypatch):
    async def job(space):
        monkeypatch.setattr(asyncio.get_running_loop(), "run_in_executor", None)
        changes = space.users.watch(1, 5)
        assert (await anext(changes)).overlap == 3
        change = asyncio.create_task(anext(changes))
        await asyncio.gather(*(space.rate("new", item, 1) for item in range(50)))
        await space.wait(await space.rate_many([(1, 104, 4)]), timeout=60)
        assert await change == await space.users.similarity(1, 5)
        monkeypatch.undo()
        return change.result().overlap, len(await space.users.ratings("new"))

    with running(Worker(five_users)):
        until(lambda: five_users.info()["workers"])
        assert within(server.url, five_users.name, job) == (4, 50)


def test_concurrent_calls_share_round_trips(own_server):
    async def job(space):
        await space.wait(await space.rate_many(FIVE_USERS))
        await space.users.similarities(PAIRS)
        before = own_server.client.info("stats")["total_reads_processed"]
        await asyncio.gather(
            *(space.users.similarity(*pair) for pair in PAIRS if pair[0] < pair[1])
        )
        return own_server.client.info("stats")["total_reads_processed"] - before

    assert within(own_server.url, "default", job) <= 3


def test_a_cancelled_call_hands_its_reply_to_no_other(own_server):
    async def job(space):
        await space.wait(await space.rate_many(FIVE_USERS))
        expected = await space.users.similarities(PAIRS)
        own_server.client.client_pause(200)
        calls = [asyncio.create_task(space.users.similarity(*pair)) for pair in PAIRS]
        await asyncio.sleep(0.05)  # they are sent by now
        assert all(call.cancel() for call in calls[::2])
        later = await asyncio.gather(*(space.users.similarity(*pair) for pair in PAIRS))
        assert (later, [await call for call in calls[1::2]]) == (expected, expected[1::2])
        assert all(call.cancelled() for call in calls[::2])

    within(own_server.url, "default", job)


def test_it_outlives_a_restart_and_a_flush_of_scripts(own_server):
    async def job(space):
        await space.rate(1, 1, 1)
        await asyncio.to_thread(own_server.client.client_kill_filter, _type="normal")
        own_server.client.script_flush()
        await space.wait(await space.rate(2, 1, 1))
        assert (await space.info())["events"] == 2
        await asyncio.to_thread(own_server.kill)
        with pytest.raises(UnavailableError, match="cannot reach"):
            await space.rate(3, 1, 1)
        own_server.start()
        return await space.rate(3, 1, 1)

    assert within(own_server.url, "default", job)


def test_a_hung_redis_takes_one_thread_and_a_cancelled_close_strands_nobody(
    own_server, monkeypatch
):
    threads, to_thread = [], asyncio.to_thread
    monkeypatch.setattr(asyncio, "to_thread", lambda call: threads.append(call) or to_thread(call))

    async def job(space):
        threads.clear()
        own_server.client.client_pause(1500)
        calls = [asyncio.create_task(space.exists()) for _ in range(30)]
        await asyncio.sleep(0.01)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(space.close(), 0.01)
        return await asyncio.wait_for(asyncio.gather(*calls, return_exceptions=True), 30)

    errors = within(f"{own_server.url}?socket_timeout=0.1", "default", job)
    assert ({type(error) for error in errors}, len(threads)) == ({UnavailableError}, 1)


def test_the_private_server_in_a_deep_folder(tmp_path):
    (folder := tmp_path / ("deep" * 30)).mkdir()
    try:
        assert within(folder, "default", lambda space: space.rate(1, 1, 1))
    finally:
        run("stop", "--url", folder)
