"""Running blocking code on an event loop, with no thread.

`run` calls a function in a greenlet, as SQLAlchemy's asyncio layer does. Whenever that function
would block on a `LoopLink`, the greenlet is suspended, and `run` awaits the reply in its stead. So
every query and every write is written once. In a thread, a `LoopLink` is an ordinary link.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import redis
from greenlet import getcurrent, greenlet
from redis import asyncio as aioredis
from redis.exceptions import NoScriptError

from streamsim.store.link import Connection, Link, broke, encode, is_passing
from streamsim.store.requests import Command, T
from streamsim.store.scripts import Script

_MOST_IDLE = 32
_PAUSE_SECONDS = 0.1
_READ_ONLY = "NOREPLICAS", "MISCONF"  # the private server may be ready for writes again


class _Call(greenlet):  # type: ignore[misc]
    pass


async def run(call: Callable[..., T], *arguments: Any, **options: Any) -> T:
    """A cancellation is raised inside the function, at the point where it waits."""
    running = _Call(call)
    step = running.switch(*arguments, **options)
    while not running.dead:
        try:
            result = await step
        except BaseException as error:
            step = running.throw(error)
        else:
            step = running.switch(result)
    return step  # type: ignore[no-any-return]


def _wait_for(awaitable: Awaitable[T]) -> T:
    return getcurrent().parent.switch(awaitable)  # type: ignore[no-any-return]


def _is_on_loop() -> bool:
    return type(getcurrent()) is _Call


class _Queued(NamedTuple):
    commands: Sequence[Command]
    replies: "asyncio.Future[list[Any]]"


class _UnsentError(redis.ConnectionError):
    pass


class LoopLink(Link):
    """Calls that are made while a round trip is under way share the next.

    Finding the server is left to `Link`, in a thread.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._model: Connection = None
        """The last blocking connection that was opened, which shows where the server is."""
        self._open_ones: list[aioredis.Connection] = []
        self._queue: list[_Queued] = []
        self._senders: set[asyncio.Task[None]] = set()
        self._sending = False
        self._reconnecting: asyncio.Task[None] | None = None

    def batch(self, commands: Sequence[Command], *, once: bool = False) -> list[Any]:
        if not _is_on_loop():
            return super().batch(commands, once=once)
        deadline = time.monotonic() + self._patience_seconds
        for retries in count():
            try:
                return _wait_for(self._submit(commands))
            except redis.RedisError as error:
                is_unsent = isinstance(error, _UnsentError)
                if once and broke(error) and not is_unsent:
                    raise self.translate(error, in_doubt=True) from None
                if (retries and is_unsent) or str(error).startswith(_READ_ONLY):
                    break  # a blocking connection may know better
                may_pass = is_passing(error) or isinstance(error, NoScriptError)
                if not may_pass or (retries and time.monotonic() > deadline):
                    raise self.translate(error) from None
            self.pause(_PAUSE_SECONDS if retries else 0)
            _wait_for(self._reconnected())
        return self.apart(partial(self._persist, commands, once))

    def _reconnected(self) -> Awaitable[None]:
        """All who need it share one attempt, so that an outage takes only one thread."""

        def find_server() -> None:
            self.close()
            self._persist(Script.loading(), once=False)

        async def reconnect() -> None:
            await asyncio.to_thread(find_server)
            await self._hang_up()  # after a failover, they lead to the wrong server

        if self._reconnecting is None or self._reconnecting.done():
            self._reconnecting = asyncio.create_task(reconnect())
        return asyncio.shield(self._reconnecting)

    def pause(self, seconds: float) -> None:
        _wait_for(asyncio.sleep(seconds)) if _is_on_loop() else super().pause(seconds)

    def apart(self, call: Callable[[], T]) -> T:
        return _wait_for(asyncio.to_thread(call)) if _is_on_loop() else call()

    async def aclose(self) -> None:
        """Once what was sent has been answered."""
        if self._senders:
            await asyncio.wait(self._senders)  # which, if it is cancelled, lets them go on
        await self._hang_up()

    def _dial(self) -> Connection:
        self._model = super()._dial()
        return self._model

    def _submit(self, commands: Sequence[Command]) -> "asyncio.Future[list[Any]]":
        """A task sends it, so that a caller's cancellation cannot leave a reply unread."""
        queued = _Queued(commands, asyncio.get_running_loop().create_future())
        if commands and ("BLOCK" in commands[0][:2] or commands[-1][0] == "WAIT"):
            self._start(self._send([queued]))  # it would hold up the others
        else:
            self._queue.append(queued)
            if not self._sending:
                self._sending = True
                self._start(self._send_queue())
        return queued.replies

    def _start(self, sending: Any) -> None:
        self._senders.add(task := asyncio.create_task(sending))
        task.add_done_callback(self._senders.discard)

    async def _send_queue(self) -> None:
        try:
            while self._queue:
                queue, self._queue = self._queue, []
                await self._send(queue)
        finally:
            self._sending = False

    async def _send(self, queue: list[_Queued]) -> None:
        """One round trip."""
        connection = None
        try:
            data = b"".join([encode(command) for each in queue for command in each.commands])
            connection, seconds = await self._connection(), self._model.socket_timeout
            async with asyncio.timeout(seconds):
                await connection.send_packed_command(data, check_health=False)
                for each in queue:
                    _settle(each, [await _reply(connection) for _ in each.commands])
            if len(self._open_ones) < _MOST_IDLE:
                self._open_ones.append(connection)
                connection = None
        except Exception as error:
            cause = redis.TimeoutError("it timed out") if isinstance(error, OSError) else error
            for each in queue:
                _settle(each, [cause])
        finally:
            if connection:
                await connection.disconnect(nowait=True)

    async def _connection(self) -> aioredis.Connection:
        while self._open_ones:
            connection = self._open_ones.pop()
            # Finding out now that the server hung up leaves no doubt about what it received.
            with suppress(redis.ConnectionError):
                if not await connection.can_read():
                    return connection
            await connection.disconnect(nowait=True)
        if self._model is None:
            raise _UnsentError
        connection = _connection_like(self._model)
        try:
            async with asyncio.timeout(self._model.socket_connect_timeout):
                await connection.connect()  # type: ignore[no-untyped-call]
        except (redis.RedisError, OSError) as error:
            raise _UnsentError(error) from None
        return connection

    async def _hang_up(self) -> None:
        connections, self._open_ones = self._open_ones, []
        for connection in connections:
            await connection.disconnect(nowait=True)


async def _reply(connection: aioredis.Connection) -> Any:
    """A refusal is returned, since the replies after it are other callers'."""
    try:
        return await connection.read_response()
    except redis.ResponseError as error:
        return error


def _settle(queued: _Queued, replies: list[Any]) -> None:
    if queued.replies.done():
        return  # its caller was cancelled
    for reply in replies:
        if isinstance(reply, Exception):
            queued.replies.set_exception(reply)
            return
    queued.replies.set_result(replies)


def _connection_like(model: Connection) -> aioredis.Connection:
    options = model.options | {"socket_timeout": None}  # a round trip has one time limit
    options.pop("local", None)
    if "server" in options:
        from fakeredis import FakeAsyncRedisConnection

        return FakeAsyncRedisConnection(**options)
    if isinstance(model, redis.SSLConnection):
        return aioredis.SSLConnection(**options)
    kind: Any = aioredis.UnixDomainSocketConnection if "path" in options else aioredis.Connection
    return kind(**options)  # type: ignore[no-any-return]
