"""The spaces behind the API, and the threads that call them."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from litestar.exceptions import HTTPException

from streamsim.errors import quote
from streamsim.results import plain
from streamsim.space import Space
from streamsim.store.catalog import Catalog

_T = TypeVar("_T")


class Backend:
    """Each kind of call has threads of its own, so that slow ones cannot hold up lookups."""

    def __init__(self, space: Space) -> None:
        self.served = space
        self._others: dict[str, Space] = {}
        self._lookups = ThreadPoolExecutor(8, "lookup")
        self._jobs = ThreadPoolExecutor(4, "job")
        self._writes = ThreadPoolExecutor(4, "write")
        self._waits = ThreadPoolExecutor(128, "wait")

    async def look_up(self, name: str | None, call: Callable[[Space], object]) -> Any:
        """For a call whose cost is bounded."""
        return await self._run(self._lookups, name, call)

    async def work_out(self, name: str | None, call: Callable[[Space], object]) -> Any:
        return await self._run(self._jobs, name, call)

    async def write(self, name: str | None, call: Callable[[Space], object]) -> Any:
        return await self._run(self._writes, name, call)

    async def wait(self, name: str | None, position: str | None, seconds: float) -> None:
        deadline = time.monotonic() + seconds

        def wait(space: Space) -> None:
            space.wait(position, round(max(0, deadline - time.monotonic()), 2), apply=False)

        await self._run(self._waits, name, wait)

    def _run(
        self, pool: ThreadPoolExecutor, name: str | None, call: Callable[[Space], object]
    ) -> "asyncio.Future[Any]":
        return asyncio.get_running_loop().run_in_executor(
            pool, lambda: plain(call(self._space(name)))
        )

    def _space(self, name: str | None) -> Space:
        """Any space but the served one must exist already."""
        if name is None or name == self.served.name:
            return self.served
        space = self._others.pop(name, None) or Space(
            Catalog(self.served._catalog.server, name, {})
        )
        if space._catalog.read() is None:
            raise HTTPException(
                f"there is no space {quote(name)}; use `streamsim create`", status_code=404
            )
        self._others[name] = space
        return space
