"""Tables whose columns have types: Parquet, pandas, Polars, Arrow and SciPy's sparse matrices."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from streamsim.errors import InputError
from streamsim.files.names import ROLES, is_numbering, role_of
from streamsim.files.source import SAMPLE_ROWS, Block, Other, Source

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection, DuckDBPyRelation

_CELLS_A_FETCH = 4_000_000
_COLUMNS_A_QUERY = 500  # DuckDB's time and memory grow faster than the number of columns
_AS_THEY_ARE = re.compile(r"U?(TINY|SMALL|BIG)INT|U?INTEGER|FLOAT|DOUBLE")
_NEITHER_TEXT_NOR_NUMBERS = re.compile(r"BOOLEAN|.*\]|(MAP|UNION)\(.*")


def open_database() -> "DuckDBPyConnection":
    """One that never downloads an extension, and writes nothing."""
    import duckdb

    settings: dict[str, Any] = {"autoinstall_known_extensions": False, "temp_directory": ""}
    return duckdb.connect(config=settings).execute(
        "SET enable_progress_bar = false; SET TimeZone = 'UTC'"
    )


def open_parquet(path: Path) -> Source:
    return _source("Parquet", _run(open_database().read_parquet, str(path)), first_row=1)


def open_table(table: Any) -> Source:
    if hasattr(table, "tocoo"):  # rows are users and columns items, by their numbers from 0
        cells = table.tocsr().tocoo()
        every = cells.row, cells.col, cells.data
        sample = [[str(each[0]) for each in every]] if cells.nnz else []

        def blocks(columns: Sequence[int], _: int) -> Iterator[Block]:
            yield Block(cells.row, [every[at] for at in columns], {})

        return Source("a matrix", list(ROLES[:3]), sample, blocks)
    database = open_database()
    _run(database.register, "given", _from_pandas(table) if hasattr(table, "iloc") else table)
    if not hasattr(table, "shape"):  # a stream can be read only once
        _run(database.execute, "CREATE TABLE kept AS FROM given")
    return _source("a table", database.table("given" if hasattr(table, "shape") else "kept"), 0)


def _source(form: str, table: "DuckDBPyRelation", first_row: int) -> Source:
    fields = list(_fields(zip(table.columns, table.types, strict=True), ()))

    def fetch(columns: Sequence[int], start: int, rows: int) -> list[Any]:
        found: list[Any] = []
        for first in range(0, len(columns), _COLUMNS_A_QUERY):
            some = [fields[at] for at in columns[first : first + _COLUMNS_A_QUERY]]
            selection = ", ".join(f"{_sql(*field)} AS c{at}" for at, field in enumerate(some))
            arrays = _run(table.select(selection).limit(rows, start).fetchnumpy).values()
            found += map(_column, arrays, (sql_type for _, sql_type in some))
        return found

    def blocks(columns: Sequence[int], _: int) -> Iterator[Block]:
        for start in count(0, rows := max(1, _CELLS_A_FETCH // len(columns))):
            found = fetch(columns, start, rows)
            yield Block(np.arange(len(found[0])) + start + first_row, found, {})
            if len(found[0]) < rows:
                return

    first = fetch(range(len(fields)), 0, min(SAMPLE_ROWS, 30 + 30_000 // len(fields)))
    sample = [
        ["" if each != each else str(each) for each in row] for row in zip(*first, strict=True)
    ]
    names = [".".join(path) for path, _ in fields]
    # pandas and Polars number the columns of a table that was given no names.
    numbered = [name.removeprefix("column_") for name in names] == list(map(str, range(len(names))))
    return Source(form, None if numbered else names, sample, blocks)


def _run(call: Any, *arguments: object) -> Any:
    import duckdb

    try:
        return call(*arguments)
    except duckdb.Error as error:
        raise InputError(f"it cannot be read ({str(error).splitlines()[0]})") from None


def _fields(columns: Any, within: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    """The way to each, through any structs, and its type."""
    for name, sql_type in columns:
        if sql_type.id == "struct":
            yield from _fields(sql_type.children, (*within, name))
        else:
            yield (*within, name), str(sql_type)


def _sql(path: tuple[str, ...], sql_type: str) -> str:
    column = ".".join('"' + name.replace('"', '""') + '"' for name in path)
    if _AS_THEY_ARE.fullmatch(sql_type):
        return column
    if sql_type.startswith(("TIMESTAMP", "DATE")):
        return f"{column}::TIMESTAMP"
    if re.fullmatch(r"DECIMAL\(\d+,[1-9]\d*\)", sql_type):
        return f"{column}::DOUBLE"
    return f"coalesce({column}::VARCHAR, '')"


def _column(array: Any, sql_type: str) -> Any:
    if _NEITHER_TEXT_NOR_NUMBERS.fullmatch(sql_type):
        return [text and Other(text) for text in array]
    if array.dtype.kind in "fM":
        return np.ma.filled(array, np.nan if array.dtype.kind == "f" else np.datetime64("NaT", "s"))
    if array.dtype.kind == "O" or np.ma.is_masked(array):
        return np.ma.filled(array.astype(object), "").tolist()
    return np.asarray(array)


def _from_pandas(frame: Any) -> Any:
    """With plain column names, and with its index as columns if that may hold ids."""
    if frame.ndim == 1:  # a Series, such as `groupby` gives
        frame = frame.to_frame("rating" if frame.name is None else frame.name)
    names = [str(name[-1] if isinstance(name, tuple) else name) for name in frame.columns]
    frame = frame.set_axis(names, axis="columns")
    # DuckDB has no periods, or intervals such as `cut` makes.
    kinds = (str(getattr(dtype, "categories", dtype)) for dtype in frame.dtypes)
    odd = (re.match("period|interval", kind, re.IGNORECASE) for kind in kinds)
    if as_text := dict.fromkeys(compress(names, odd), "string"):
        frame = frame.astype(as_text)
    if levels := [level for level in frame.index.names if level and str(level) not in names]:
        return frame.reset_index(levels).rename(columns=str)
    return frame.rename_axis("index").reset_index() if _may_be_matrix(frame, names) else frame


def _may_be_matrix(frame: Any, names: list[str]) -> bool:
    if not names or frame.index.nlevels > 1 or "index" in names:
        return False
    is_list = len(names) <= len(ROLES) and is_numbering(names) and not frame.isna().any(axis=None)
    return frame.dtypes.iloc[0].kind in "iuf" and not is_list and not role_of(names[0])
