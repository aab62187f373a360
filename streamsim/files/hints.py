"""What a user can say about a file or a table, and how they are asked to."""

from collections.abc import Mapping
from typing import NamedTuple, TypedDict

from streamsim.errors import InputError
from streamsim.events.ids import Id


class Hints(NamedTuple):
    """Whatever is `None` is worked out from the file."""

    columns: str | Mapping[str, object] | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    day_first: bool | None = None
    decimal_comma: bool | None = None
    missing: float | str | None = None
    user: Id | None = None


class TableHints(TypedDict, total=False):
    """Those that `rate_many` takes."""

    columns: str | Mapping[str, object] | None
    day_first: bool | None
    decimal_comma: bool | None
    missing: float | str | None
    user: Id | None


class Remedy(NamedTuple):
    command_line: str
    python: str


NAME_COLUMNS = Remedy(
    "Name them, as in --columns user=NAME,item=NAME,rating=NAME (numbers from 1 work too)",
    'Name them, as in columns={"user": NAME, "item": NAME, "rating": NAME}',
)
NAME_USER = Remedy(
    "If it is one person's, pass --user ID and --columns item=NAME. If it has display names, "
    "use `streamsim label`. Otherwise pass --columns user=NAME,item=NAME",
    'If it is one person\'s, pass user=ID and columns={"item": NAME}. '
    'Otherwise pass columns={"user": NAME, "item": NAME}',
)
DROP_USER = Remedy(
    "Leave out --user, or pass --columns user= to ignore that column",
    'Leave out user=, or pass columns={"user": None} to ignore that column',
)
NAME_RATING = Remedy(
    "Say which with --columns rating=NAME, or count each row as 1 with --columns rating=",
    'Say which with columns={"rating": NAME}, or count each row as 1 with columns={"rating": None}',
)
NAME_TIME = Remedy(
    "Say which with --columns time=NAME, or none with --columns time=",
    'Say which with columns={"time": NAME}, or none with columns={"time": None}',
)
SAY_IF_MATRIX = Remedy(
    "Pass --columns matrix, or else --columns user=NAME,item=NAME,rating=NAME",
    'Pass columns="matrix", or else columns={"user": NAME, "item": NAME, "rating": NAME}',
)
SAY_DAY_ORDER = Remedy("Pass --day-first or --month-first", "Pass day_first=True or False")
SAY_DECIMAL_MARK = Remedy(
    "Pass --decimal-point or --decimal-comma", "Pass decimal_comma=True or False"
)
SAY_MISSING = Remedy(
    "Pass --missing VALUE to skip those rows, or --missing none to take them as ratings",
    'Pass missing=VALUE to skip those rows, or missing="none" to take them as ratings',
)
SAY_REPEATS = Remedy(
    "Pass --repeats add to sum them, or --repeats replace to keep the latest",
    'Connect with repeats="add" to sum them, or repeats="replace" to keep the latest',
)


class DoubtError(InputError):
    """The input can be read in more than one way."""

    def __init__(self, doubt: str, remedy: Remedy) -> None:
        doubt += "" if doubt.endswith("\n") else ". "
        super().__init__(doubt + remedy.command_line)
        self.in_python = doubt + remedy.python
