"""The sizes that trade speed against memory and latency. None of them changes an answer."""

from dataclasses import dataclass, replace

from streamsim.format.pages import MAX_PAGE_CELLS

KEY_BYTES = 800
"""About what writing one more key costs Redis, in bytes of payload."""


@dataclass(frozen=True)
class Tuning:
    batch_events: int = 2_000_000
    """A batch stops taking log entries at this many events."""
    slice_bytes: int = 1_500_000
    """About how much one transaction writes, and so how long it holds up readers."""
    page_cells: int = MAX_PAGE_CELLS
    """A page with more partners than this is split."""
    tail_share: float = 1.25
    """A tail is folded when it has this many entries for each partner in its base."""
    least_tail: int = 16
    """But it may always have this many."""
    cache_bytes: int = 512_000_000
    """How much of the stored pages and ratings a worker keeps, to save reading them again."""
    wide_above: int = 4096
    """A feature with more ratings than this may be left out of the rows for its size alone."""
    most_wide: int = 256
    """But only this many of them, which bounds what a lookup reads."""

    def shared_by(self, shards: int) -> "Tuning":
        """For each of several shards that one process applies."""
        return replace(self, cache_bytes=self.cache_bytes // shards)
