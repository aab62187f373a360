"""What the first rows of a source say about its columns."""

from streamsim.errors import quote
from streamsim.files.names import is_index
from streamsim.files.source import Source
from streamsim.files.values import is_number, is_time, is_value

_COLUMNS_SHOWN = 12


def cells_of(source: Source, at: int) -> list[str]:
    """Those that are not empty."""
    return [row[at] for row in source.sample if row[at]]


def filled_columns(source: Source) -> list[int]:
    """Those that hold anything, less an index such as pandas and R write."""
    filled = [at for at in range(len(source.columns)) if cells_of(source, at)]
    return [at for at in filled if not (source.header and is_index(source.header[at]))]


def holds_times(source: Source, at: int) -> bool:
    cells = cells_of(source, at)
    return sum(map(is_time, cells)) > len(cells) / 2


def holds_numbers(source: Source, at: int) -> bool:
    cells = cells_of(source, at)
    return any(map(is_number, cells)) and sum(map(is_value, cells)) > len(cells) / 2


def first_row(source: Source) -> str:
    """The header, or else the first row of data, for a message."""
    return ", ".join(map(quote, (source.header or source.sample[0])[:_COLUMNS_SHOWN]))
