"""Telling a matrix, with a row for each user and a column for each item, from a list of ratings."""

from streamsim.errors import quote
from streamsim.files.contents import holds_times
from streamsim.files.hints import SAY_IF_MATRIX, DoubtError
from streamsim.files.names import ROLES, is_index, is_numbering, normal, rank
from streamsim.files.source import Source
from streamsim.files.values import is_number, is_value

_LEAST_COLUMNS = 3
_LEAST_SHARE_OF_VALUES = 0.9  # a few mistyped cells are bad rows, to be reported as such
_WIDEST_NAMED_LIST = 8
_MOST_ITEM_COLUMNS = 2  # in a list: an id and a title
_NOT_ITEMS = ("age", "gender", "sex", "total", "mean", "average")


def is_matrix(source: Source, named: dict[str, int]) -> bool:
    """`named` has the columns with a role's name. What could be either is an error."""
    header = source.header
    if not header or not _has_the_shape(source):
        return False
    beside_ids = range(1, len(header))
    gaps = [at for at in beside_ids if not all(is_number(row[at]) for row in source.sample)]
    if _is_named_as_list(header, named, gaps) or any(holds_times(source, at) for at in beside_ids):
        return False
    if not gaps and _is_numbered_list(header):
        return False
    too_wide_for_list = len(header) > len(ROLES) + is_index(header[0])
    if not (gaps or too_wide_for_list or all(map(is_number, header[1:]))):
        raise DoubtError(f"cannot tell a list from a matrix{source.preview()}", SAY_IF_MATRIX)
    for name in header[1:]:
        if normal(name) in _NOT_ITEMS:
            raise DoubtError(f"the column {quote(name)} seems not to be an item", SAY_IF_MATRIX)
    return True


def _has_the_shape(source: Source) -> bool:
    """One row for each id, with numbers or blanks beside it."""
    ids = [row[0] for row in source.sample]
    if source.width < _LEAST_COLUMNS or len(set(ids)) < len(ids):
        return False
    cells = [cell for row in source.sample for cell in row[1:]]
    return sum(map(is_value, cells)) >= _LEAST_SHARE_OF_VALUES * len(cells)


def _is_named_as_list(header: list[str], named: dict[str, int], gaps: list[int]) -> bool:
    """Two roles' names beside the ids make a list. One may be a film called Book or Score."""
    roles = [role for role, at in named.items() if at > 0]
    if len(roles) != 1:
        return len(roles) > 1
    like_items = sum(rank("item", name) is not None for name in header[1:])
    return (
        len(header) <= _WIDEST_NAMED_LIST
        and like_items <= _MOST_ITEM_COLUMNS
        and named.get("item") not in gaps  # a list has an item in every row
    )


def _is_numbered_list(header: list[str]) -> bool:
    """As pandas writes a list whose columns have no names, with or without its index."""
    return len(header) <= len(ROLES) + 1 and (is_numbering(header) or is_numbering(header[1:]))
