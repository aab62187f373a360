"""A server that lasts for one job, away from the user's data."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from streamsim.store.launch import INSTALL_HINT, find_binary
from streamsim.store.local import LocalServer


@contextmanager
def throwaway_url() -> Iterator[str]:
    """A private server's temporary folder, or memory:// if there is no server to start."""
    if not find_binary():
        logging.getLogger("streamsim").warning(
            "No Redis server is on PATH, so this runs in memory. For real use, %s.", INSTALL_HINT
        )
        yield "memory://"
        return
    with TemporaryDirectory(prefix="streamsim-") as folder:
        try:
            yield folder
        finally:
            LocalServer(Path(folder)).stop()
