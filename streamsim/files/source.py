"""A table that DuckDB can read, and what is known of it before it is."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from streamsim.errors import InputError

SAMPLE_ROWS = 300


@dataclass
class Source:
    form: str
    """How it was recognised, for the user."""
    header: list[str] | None
    sample: list[list[str]]
    """The first rows below the header, as text. All have the width of `columns`."""
    query: str
    columns: list[str]
    """An SQL expression over `query` for each column."""
    header_is_guessed: bool = False
    """Then the header was told only by being unlike the rows below it."""
    typed_by_hand: bool = False
    """Then space around an id is not part of it."""
    separator: str = ""
    fault: str = "NULL"
    """An SQL expression for what is wrong with a row's shape."""
    refused: Callable[[], list[tuple[int, str]]] = list
    """Once `query` has run: the lines that it could not parse, and why."""
    unit: str = "row"
    locate: Callable[[Sequence[int]], Sequence[int]] = field(default=lambda rows: rows)
    """From rows, counted from 1, to the `unit` that a user can find them by."""
    is_json: bool = False

    def text(self, at: int) -> str:
        return f"({self.columns[at]} ->> '$')" if self.is_json else f"{self.columns[at]}::VARCHAR"

    def value(self, at: int) -> str:
        """A column with its own type, if it has one."""
        return self.text(at) if self.is_json else self.columns[at]

    def id(self, at: int) -> str:
        """In JSON, only text and whole numbers are ids, and 7.0 is 7."""
        if not self.is_json:
            return self.columns[at]
        kind, text = f"json_type({self.columns[at]})", self.text(at)
        whole = rf"regexp_extract({text}, '^(-?\d+)(\.0+)?$', 1)"
        return f"CASE WHEN {kind} = 'VARCHAR' THEN {text} ELSE {whole} END"


def lines_of_rows(rows: Sequence[int], starts: Iterable[int]) -> list[int]:
    """The lines of some rows, counted from 1, given the line that every row starts on."""
    wanted = set(rows)
    numbered = enumerate(islice(starts, max(rows, default=0)), 1)
    found = {row: line for row, line in numbered if row in wanted}
    return [found.get(row, row) for row in rows]


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''").replace("\0", "' || chr(0) || '") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def open_database(folder: str) -> duckdb.DuckDBPyConnection:
    """One that spills to a folder, and never downloads an extension."""
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "memory_limit": "400MB",
        "temp_directory": folder,
        "threads": 2,
    }
    database = duckdb.connect(config=settings)
    database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    return database


def typed_source(database: duckdb.DuckDBPyConnection, query: str, form: str) -> Source:
    """For Parquet and tables in memory, whose columns have names and types."""
    names = database.sql(f"FROM {query}").columns
    rows = database.sql(f"SELECT COLUMNS(*)::VARCHAR FROM {query} LIMIT {SAMPLE_ROWS}").fetchall()
    sample = [[cell or "" for cell in row] for row in rows]
    # pandas and Polars number the columns of a table that was given no names.
    numbered = [name.removeprefix("column_") for name in names] == list(map(str, range(len(names))))
    return Source(form, None if numbered else names, sample, query, list(map(identifier, names)))


@contextmanager
def workspace(prefix: str) -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    """A database and a folder for reading one source. Errors get `prefix`, which names it."""
    try:
        with TemporaryDirectory(prefix="streamsim-") as folder, open_database(folder) as database:
            yield database, Path(folder)
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None
    except RecursionError:
        raise InputError(f"{prefix}it is nested too deeply; save it as flat records") from None
    except MemoryError:
        remedy = "split it, or save it as CSV or JSON Lines with a line for each row"
        raise InputError(f"{prefix}there is not enough memory to read it; {remedy}") from None
    except duckdb.Error as error:
        raise InputError(f"{prefix}it cannot be read ({str(error).splitlines()[0]})") from None
