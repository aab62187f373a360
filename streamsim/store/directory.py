"""Which spaces a server has, and which of them have new events."""

import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from streamsim.errors import ServerError
from streamsim.format.keys import SPACE_KEY, SPACE_KEY_PATTERN, SpaceKeys
from streamsim.store.catalog import Catalog, newcomers
from streamsim.store.link import Link
from streamsim.store.servers import Server

_REST_FACTOR = 100


class Directory:
    """Any producer can start a space with XADD, so only a scan of all keys finds every one.

    Scans take at most a hundredth of the time. Spaces that streamsim created since the last one
    are known all the same.
    """

    def __init__(self, server: Server) -> None:
        self._server = server
        self._scanned: set[str] = set()
        self._scan_at = 0.0

    def names(self) -> list[str]:
        """One that was dropped since the last scan may still be among them."""
        if (began := time.monotonic()) >= self._scan_at:
            self._scanned = self._scan()
            self._scan_at = began + _REST_FACTOR * (time.monotonic() - began)
        names = set(self._scanned)
        with suppress(ServerError):  # as with an ACL for some spaces
            names.update(newcomers(self._server).alive())
        return sorted(names)

    def existing(self) -> list[str]:
        every = map(SpaceKeys, self.names())
        return [k.tag for k in every if self._server.link(k.tag).call("EXISTS", k.meta, k.log)]

    def _scan(self) -> set[str]:
        found: set[str] = set()
        for link in self._server.links_to_all(""):
            for keys in link.scan(SPACE_KEY_PATTERN):
                matches = (SPACE_KEY.fullmatch(key.decode(errors="replace")) for key in keys)
                found.update(match[1] for match in matches if match)
        return found


def await_events(logs: Sequence[tuple[Catalog, str]], block_ms: int) -> list[int]:
    """The indexes of the spaces whose logs go on past these positions, as soon as any does."""
    by_link: dict[Link, dict[bytes, int]] = defaultdict(dict)
    for at, (catalog, _) in enumerate(logs):
        by_link[catalog.link][catalog.keys.log] = at
    block = ("BLOCK", block_ms) if len(by_link) == 1 else ()  # on a cluster, each is asked in turn
    found = []
    for link, indexes in by_link.items():
        positions = (logs[at][1] for at in indexes.values())
        streams = link.call("XREAD", "COUNT", 1, *block, "STREAMS", *indexes, *positions)
        found += [indexes[key] for key, _ in streams or ()]
    if not found and not block:
        time.sleep(block_ms / 1000)
    return found
