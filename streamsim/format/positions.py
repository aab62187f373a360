"""A *position* is the id of an entry in the log."""

import re

from streamsim.errors import InputError, quote

START = "0-0"
"""Before every entry."""

_POSITION = re.compile(r"(\d{1,20})(?:-(\d{1,20}))?", re.ASCII)


class Furthest:
    """The furthest entry that a process has read. Redis must still have it, or be past it."""

    def __init__(self) -> None:
        self.entry = START, 0
        """Its position and checksum."""

    def note(self, position: str, checksum: int) -> None:
        if order(position) > order(self.entry[0]):
            self.entry = position, checksum


def order(position: str) -> tuple[int, int]:
    """A position as two numbers that compare in log order."""
    match = isinstance(position, str) and _POSITION.fullmatch(position)
    numbers = (int(match[1]), int(match[2] or 0)) if match else None
    if numbers is None or max(numbers) >= 2**64:
        raise InputError(f"{quote(position)} is not a position; pass what a write returned")
    return numbers
