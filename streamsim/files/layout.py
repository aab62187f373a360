"""Which column of a table is which."""

import re
from typing import NamedTuple

from streamsim.errors import InputError, quote
from streamsim.files.asked import HOW_TO_ASK, as_asked, find_column
from streamsim.files.guessing import by_names, by_position, without_header
from streamsim.files.matrices import is_matrix
from streamsim.files.names import ROLES, is_index, is_usual, role_of
from streamsim.files.sample import filled_columns, first_row, holds_numbers
from streamsim.files.source import Source


class Layout(NamedTuple):
    columns: dict[str, int]
    """By role. A matrix has only the role of its first column."""
    matrix: bool = False

    def describe(self, source: Source) -> str:
        if self.matrix:
            rows, columns = ("user", "item") if "user" in self.columns else ("item", "user")
            return f"a matrix with a row for each {rows} and a column for each {columns}"
        header = source.header
        named = (
            f"{role} = {quote(header[at]) if header else f'column {at + 1}'}"
            for role, at in self.columns.items()
        )
        return ", ".join(named) + ("" if "rating" in self.columns else ", and each row counts as 1")


def find_layout(source: Source, asked: str | None) -> Layout:
    """`asked` is the text of --columns."""
    if asked == "matrix" and source.header:
        return Layout({"user": 0}, matrix=True)
    named = by_names(source, ROLES)
    if asked:
        found = as_asked(source, asked, named)
    elif not source.header:
        found = without_header(source)
    elif is_matrix(source, named):
        return Layout({"item" if named.get("item") == 0 else "user": 0}, matrix=True)
    else:
        found = by_position(source, source.header, named)
    share_a_column = len(set(found.values())) < len(found)
    if "user" not in found or "item" not in found or share_a_column:
        raise InputError(
            f"cannot tell which columns are the user and the item, in {first_row(source)}; "
            f"{HOW_TO_ASK}"
        )
    return Layout({role: found[role] for role in ROLES if role in found})


def label_columns(source: Source, noun: str, asked: str | None) -> tuple[int, int]:
    """The columns of the id and of its label."""
    if _header_may_be_label(source):
        raise InputError(
            f"its first row, {first_row(source)}, may be a header, or an id and its label; "
            "pass --header or --no-header"
        )
    if asked:
        return _asked_label_columns(source, asked)
    named, filled = by_names(source, ["label", noun, "id"]), filled_columns(source)
    id = named.get(noun, named.get("id", filled[0] if filled else 0))
    others = [at for at in filled if at != id]
    split_into_words = source.separator == " " and len(source.columns) > 2
    if not others or split_into_words:
        raise InputError(f"it needs a column of ids and one of labels, but has {first_row(source)}")
    if named.get("label", id) != id:
        return id, named["label"]
    return id, next((at for at in others if not holds_numbers(source, at)), others[0])


def _asked_label_columns(source: Source, asked: str) -> tuple[int, int]:
    """`movieId,title`, or with their roles, as in `label=title,item=movieId`."""
    parts = sorted(asked.split(","), key=lambda part: part.strip().startswith("label="))
    if len(parts) != 2:
        raise InputError(
            "--columns takes the id's column and the label's, as in id=NAME,label=NAME"
        )
    id, label = (re.sub(r"^\s*(id|user|item|label)=", "", part) for part in parts)
    return find_column(source, id), find_column(source, label)


def _header_may_be_label(source: Source) -> bool:
    """A word above numbers heads a column of ratings, but `Heat` above `1917` is one more label."""
    if not source.header_is_guessed or not source.header or len(source.header) < 2:
        return False
    id, *others = source.header
    heads_ids = is_index(id) or role_of(id) in ("user", "item", "id")
    heads_labels = any(is_usual("label", name) for name in others)
    return holds_numbers(source, 1) and not (heads_ids or heads_labels)
