"""The spaces behind the API."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from typing import Any

from litestar.exceptions import HTTPException

from streamsim.aio import Space
from streamsim.client.results import plain
from streamsim.errors import UnavailableError, WaitTimeoutError, quote
from streamsim.web.watching import Listeners

_PROBE_SECONDS = 2


class Backend:
    def __init__(self, space: Space, stopping: threading.Event, with_worker: bool) -> None:
        self.served = space
        self.listeners = Listeners(stopping)
        self._others: dict[str, Space] = {}
        self._worker_has_started = not with_worker

    async def call(self, name: str | None, method: Callable[[Space], Awaitable[object]]) -> Any:
        """Its result is ready to be sent as JSON."""
        return plain(await method(self.served if name is None else await self.space(name)))

    async def wait(self, name: str | None, position: str | None, seconds: float) -> None:
        try:
            await self.call(name, lambda space: space.wait(position, seconds, apply=False))
        except WaitTimeoutError:
            raise WaitTimeoutError(
                f"{position or 'the log'} was not visible in {seconds:g} s; is a worker running?"
            ) from None
        except asyncio.CancelledError:
            raise UnavailableError("the server is stopping; ask again") from None

    async def probe(self) -> None:
        """Raise unless Redis answers soon. Other calls would wait out a failover."""
        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                await self.served.check()
                if not self._worker_has_started and (await self.served.info())["worker_starting"]:
                    raise UnavailableError("the worker is starting; the first time, it compiles")
                self._worker_has_started = True
        except TimeoutError:
            raise UnavailableError(f"Redis has not answered for {_PROBE_SECONDS} s") from None

    async def space(self, name: str) -> Space:
        """Any but the served one must exist already."""
        if name == self.served.name:
            return self.served
        space = self._others.get(name) or await self.served.beside(name)
        if not await space.exists():
            self._others.pop(name, None)
            raise no_such_space(name)
        self._others[name] = space
        return space


def no_such_space(name: str) -> HTTPException:
    remedy = f"run `streamsim create --space {name}`"
    return HTTPException(f"there is no space {quote(name)}; {remedy}", status_code=404)
