"""What a user can say about a file."""

from typing import NamedTuple


class Hints(NamedTuple):
    """Whatever is `None` is worked out from the file."""

    columns: str | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    day_first: bool | None = None
    decimal_comma: bool | None = None
