"""Following a pair, as server-sent events."""

import json
import threading
import time
from collections.abc import AsyncIterator

from streamsim.client.awaited import Watch
from streamsim.client.results import plain
from streamsim.errors import OverloadedError, StreamsimError

MAX_LISTENERS = 500
_QUIET_SECONDS = 15  # a write is what shows that a listener has vanished


class Listeners:
    """Each has a connection to Redis while it waits, and nothing is queued for one that is slow."""

    def __init__(self, stopping: threading.Event) -> None:
        self._stopping = stopping
        self._count = 0

    def require_room(self) -> None:
        if self._count >= MAX_LISTENERS:
            raise OverloadedError(f"this process has its {MAX_LISTENERS} listeners; try again")

    async def events(self, watch: Watch) -> AsyncIterator[str]:
        sent = time.monotonic()
        self._count += 1
        try:
            while not self._stopping.is_set():
                found = await watch.wait_briefly()
                if found or time.monotonic() > sent + _QUIET_SECONDS:
                    yield f"data: {json.dumps(plain(found))}\n\n" if found else ":\n\n"
                    sent = time.monotonic()
        except StreamsimError as error:
            problem = {"error": "unavailable", "message": str(error)}
            yield f"event: error\ndata: {json.dumps(problem)}\n\n"
        finally:
            self._count -= 1
