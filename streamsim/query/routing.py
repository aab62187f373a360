"""Which page has a partner, and telling from a reply that a route was out of date. No I/O."""

from bisect import bisect_right

import numpy as np

from streamsim.events.columns import Array
from streamsim.format import pages
from streamsim.format.pages import WHOLE, Route
from streamsim.store.reads import Cut, Place


def place_of(row: int, route: Route, partner: int) -> Place:
    return row, route[bisect_right(route, partner) - 1]


def ranges_with(route: Route, partners: Array | None) -> list[tuple[int, int]]:
    """The ranges of the pages that these partners are in, or with `None` of all."""
    ranges = pages.ranges(route)
    if partners is None or len(ranges) == 1:
        return ranges
    return [ranges[at - 1] for at in np.unique(np.searchsorted(route, partners, "right"))]


def missed_partner(route: Route, cut: Cut) -> bool:
    return not cut.page_covers if cut.page_exists else route != WHOLE


def missed_page(route: Route, hi: int, base: bytes) -> bool:
    return pages.upper_bound(base) != hi if base else route != WHOLE
