"""A file of text, and how much of one may have to be held in memory at once."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple, TextIO

from streamsim.errors import InputError

MOST_WHOLE_MB = 1000
"""For what is read whole: a JSON document, which may be one line, or an unzipped workbook."""
MOST_LINE_MB = 32
"""For any other line."""
MB = 1_000_000


class Text(NamedTuple):
    path: Path
    encoding: str

    def open(self) -> TextIO:
        """Past its byte order mark, if it has one."""
        try:
            file = self.path.open(encoding=self.encoding)
        except LookupError as error:
            raise UnicodeError(error) from None
        if file.read(1) != "\ufeff":
            file.seek(0)
        return file

    def require_short_lines(self, most_mb: int) -> None:
        if self.path.stat().st_size <= most_mb * MB:
            return
        with self.path.open("rb") as file:
            for _ in with_short_lines(iter(partial(file.read, MB), b""), most_mb):
                pass


def require_fits_whole(what: str, size_bytes: int) -> None:
    if size_bytes > MOST_WHOLE_MB * MB:
        raise InputError(f"{what} is over {MOST_WHOLE_MB:,} MB; save it as CSV or JSON Lines")


def with_short_lines(blocks: Iterable[bytes], most_mb: int) -> Iterator[bytes]:
    """The same blocks. It raises as soon as a line is too long, since that may never end."""
    line_bytes = 0
    for block in blocks:
        last_end = max(block.rfind(b"\n"), block.rfind(b"\r"))
        line_bytes = len(block) - last_end - 1 + (line_bytes if last_end < 0 else 0)
        if line_bytes > most_mb * MB:
            raise InputError(
                f"it has a line of over {most_mb:,} MB; put each row on a line of its own"
            )
        yield block
