"""How much of a file may have to be held in memory at once."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from streamsim.errors import InputError

MOST_WHOLE_MB = 1000
"""For what is read whole: a JSON document, which may be one line, or an unzipped workbook."""
MOST_LINE_MB = 32
"""For any other line. It is about the most that DuckDB can take."""

_MB = 1_000_000


def require_fits_whole(what: str, size_bytes: int) -> None:
    if size_bytes > MOST_WHOLE_MB * _MB:
        raise InputError(f"{what} is over {MOST_WHOLE_MB:,} MB; save it as CSV or JSON Lines")


def require_short_lines(path: Path, most_mb: int) -> None:
    with path.open("rb") as file:
        for _ in with_short_lines(iter(partial(file.read, _MB), b""), most_mb):
            pass


def with_short_lines(blocks: Iterable[bytes], most_mb: int) -> Iterator[bytes]:
    """The same blocks. It raises as soon as a line is too long, since that may never end."""
    line_bytes = 0
    for block in blocks:
        ends = [at for at in (block.find(b"\n"), block.find(b"\r")) if at >= 0]
        line_bytes += min(ends, default=len(block))
        if line_bytes > most_mb * _MB:
            raise InputError(
                f"it has a line of over {most_mb:,} MB; put each row on a line of its own"
            )
        if ends:
            line_bytes = len(block) - 1 - max(block.rfind(b"\n"), block.rfind(b"\r"))
        yield block
