"""The same spaces, for asyncio.

Each method runs the blocking client's own code. Writes, waits, `watch` and pair lookups run it on
the event loop, where concurrent calls share round trips. Those that compute for longer, such as
rankings, run it in a thread.

>>> async def main():
...     async with connect("memory://") as space:
...         await space.wait(await space.rate_many([("ann", "dune", 5), ("bob", "dune", 4)]))
...         return await space.users.similarity("ann", "bob", "jaccard")
>>> asyncio.run(main())
Similarity(value=1.0, overlap=1, reason=None)
"""

import asyncio
from collections.abc import Callable, Generator
from typing import Any, Unpack

from streamsim.client import space as blocking
from streamsim.client.awaited import Side, Space
from streamsim.client.producer import MAX_BACKLOG
from streamsim.events.settings import Requested
from streamsim.store.urls import Url

__all__ = ["Side", "Space", "connect", "spaces"]


class _Opening:
    def __init__(self, open: Callable[[], Space]) -> None:
        self._open = open

    def __await__(self) -> Generator[Any, None, Space]:
        return asyncio.to_thread(self._open).__await__()

    async def __aenter__(self) -> Space:
        self._space = await self
        return self._space

    async def __aexit__(self, *_: object) -> None:
        await self._space.close()


def connect(
    url: Url = None,
    space: str = "default",
    *,
    max_backlog: int = MAX_BACKLOG,
    **settings: Unpack[Requested],
) -> _Opening:
    """Open a space, as `streamsim.connect` does. Use `async with`, or await it and `close` it."""

    def open() -> Space:
        with blocking.connect(url, space, max_backlog=max_backlog, **settings) as opened:
            return Space.like(opened)

    return _Opening(open)


async def spaces(url: Url = None) -> list[str]:
    """The names of the spaces on a server."""
    return await asyncio.to_thread(blocking.spaces, url)
