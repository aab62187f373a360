"""A table of any form, as the later stages see it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from streamsim.errors import quote

SAMPLE_ROWS = 300

_ROWS_SHOWN, _COLUMNS_SHOWN = 3, 12


class Block(NamedTuple):
    """Some of the rows."""

    places: Any
    """The line, or other `unit`, that a user can find each by."""
    columns: list[Any]
    """Lists, or arrays of numbers or times. An empty cell is "", NaN or NaT."""
    faults: dict[int, str]
    """What is wrong with a row's shape, by its index in the block."""


@dataclass(frozen=True)
class Other:
    """A cell that is neither text nor a number, such as a list."""

    text: str

    def __repr__(self) -> str:
        return self.text


@dataclass
class Source:
    form: str
    """How it was recognised, for the user."""
    header: list[str] | None
    sample: list[list[str]]
    """The first rows below the header, as text. All have the same width."""
    blocks: Callable[[Sequence[int], int], Iterator[Block]]
    """Reads some columns, from the top. A row that ends before the one given last has a fault."""
    unit: str = "row"
    separator: str = ""
    """Only of separated text, which a person or a spreadsheet may have written."""
    header_is_guessed: bool = False
    """Then the header was told only by being unlike the rows below it."""

    @property
    def width(self) -> int:
        return len(self.sample[0])

    def cells(self, at: int) -> list[str]:
        """Those of a column in the sample that are not empty."""
        return [row[at] for row in self.sample if row[at]]

    def name(self, at: int) -> str:
        return self.header[at] if self.header else ""

    def title(self, at: int) -> str:
        """Of a column, for a message."""
        return quote(self.header[at]) if self.header else f"column {at + 1}"

    def preview(self) -> str:
        """The end of a message."""
        rows = ([self.header] if self.header else []) + self.sample[:_ROWS_SHOWN]
        lines = (", ".join(map(quote, row[:_COLUMNS_SHOWN])) for row in rows)
        return ". It starts:\n" + "".join(f"  {line}\n" for line in lines)
