"""A space that lasts for one job, away from the user's data."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Unpack

from streamsim.settings import Requested
from streamsim.space import Space, connect
from streamsim.store.local import INSTALL_HINT, LocalServer, find_binary


@contextmanager
def throwaway_space(name: str, **settings: Unpack[Requested]) -> Iterator[Space]:
    """On a private server in a temporary folder, or in memory if there is no server to start."""
    if not find_binary():
        logging.getLogger("streamsim").warning(
            "No Redis server is on PATH, so this runs in memory. For real use, %s.", INSTALL_HINT
        )
        yield connect("memory://", name, **settings)
        return
    with TemporaryDirectory(prefix="streamsim-") as folder:
        try:
            yield connect(Path(folder), name, **settings)
        finally:
            LocalServer(Path(folder)).stop()
