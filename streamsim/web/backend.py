"""The spaces behind the API, and the threads that call them."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from litestar.exceptions import HTTPException

from streamsim.client.results import plain
from streamsim.client.space import Space
from streamsim.errors import UnavailableError, WaitTimeoutError, quote
from streamsim.web.watching import Listeners

_PROBE_SECONDS = 2


class Backend:
    """Each kind of call has threads of its own, so that slow ones cannot hold up lookups."""

    def __init__(self, space: Space, stopping: threading.Event) -> None:
        self.served = space
        self._others: dict[str, Space] = {}
        self._lookups = ThreadPoolExecutor(8, "lookup")
        self._jobs = ThreadPoolExecutor(4, "job")
        self._writes = ThreadPoolExecutor(4, "write")
        self._probes = ThreadPoolExecutor(1, "probe")
        self._waits = ThreadPoolExecutor(128, "wait")
        self.listeners = Listeners(stopping)

    async def look_up(self, name: str | None, call: Callable[[Space], object]) -> Any:
        """For a call whose cost is bounded."""
        return await self._run(self._lookups, name, call)

    async def work_out(self, name: str | None, call: Callable[[Space], object]) -> Any:
        return await self._run(self._jobs, name, call)

    async def write(self, name: str | None, call: Callable[[Space], object]) -> Any:
        return await self._run(self._writes, name, call)

    async def wait(self, name: str | None, position: str | None, seconds: float) -> None:
        """A second at a time, so that a shutdown finds no thread that it must wait for."""
        deadline = time.monotonic() + seconds
        target = position or await self._run(self._waits, name, Space.last_position)

        def wait(space: Space) -> None:
            space.wait(target, min(1, max(0, deadline - time.monotonic())), apply=False)

        while True:
            try:
                await self._run(self._waits, name, wait)
                return
            except WaitTimeoutError:
                if time.monotonic() >= deadline:
                    raise WaitTimeoutError(
                        f"{target} was not visible within {seconds:g} s; is a worker running?"
                    ) from None
            except asyncio.CancelledError:
                raise UnavailableError("the server is stopping; ask again") from None

    async def probe(self) -> None:
        """Raise unless Redis answers soon. Other calls would wait out a failover."""
        try:
            await asyncio.wait_for(self._run(self._probes, None, Space.check), _PROBE_SECONDS)
        except TimeoutError:
            raise UnavailableError(f"Redis has not answered for {_PROBE_SECONDS} s") from None

    def _run(
        self, pool: ThreadPoolExecutor, name: str | None, call: Callable[[Space], object]
    ) -> "asyncio.Future[Any]":
        loop = asyncio.get_running_loop()
        return loop.run_in_executor(pool, lambda: plain(call(self._space(name))))

    def _space(self, name: str | None) -> Space:
        """Any space but the served one must exist already."""
        if name is None or name == self.served.name:
            return self.served
        space = self._others.pop(name, None) or self.served.beside(name)
        if not space.exists():
            message = f"there is no space {quote(name)}; use `streamsim create`"
            raise HTTPException(message, status_code=404)
        self._others[name] = space
        return space
