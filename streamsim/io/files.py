"""Reading files of ratings."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import duckdb

from streamsim.errors import InputError
from streamsim.events.precision import NUMBER, Precision
from streamsim.events.table import Events, from_tuples
from streamsim.events.times import Timestamp


def read_ratings(
    paths: Iterable[Path], precision: Precision, timestamp: Timestamp
) -> Iterator[Events]:
    """Files of user, item, rating and perhaps timestamp, with or without a header."""
    for path in paths:
        try:
            with path.open(encoding="utf-8-sig") as file:
                first = file.readline().strip()
            separator = "::" if "::" in first else ","
            header = not NUMBER.fullmatch([*first.split(separator), "", ""][2].strip('" '))
            with duckdb.connect() as database:
                table = database.read_csv(str(path), sep=separator, header=header, all_varchar=True)
                rows = table.fetchall()
            yield from from_tuples(((*row, timestamp)[:4] for row in rows), precision)
        except (OSError, UnicodeError, duckdb.Error, InputError) as error:
            raise InputError(f"cannot load {path}: {error}") from None


def read_labels(path: Path) -> dict[str, str]:
    """A file with a header, whose first two columns are the id and the label."""
    try:
        with duckdb.connect() as database:
            rows = database.read_csv(str(path), header=True, all_varchar=True).fetchall()
    except duckdb.Error as error:
        raise InputError(f"cannot read {path}: {error}") from None
    return {row[0]: row[1] for row in rows}
