"""Reading a file of ids and their display names or tags."""

import re
from pathlib import Path

from streamsim.errors import InputError, quote
from streamsim.events.ids import Kind
from streamsim.files.asked import find_column
from streamsim.files.contents import filled_columns, holds_numbers
from streamsim.files.hints import Hints
from streamsim.files.layout import by_names
from streamsim.files.names import is_index, is_sure, role_of
from streamsim.files.opening import open_file
from streamsim.files.source import Source
from streamsim.files.values import is_empty, to_names


def read_labels(
    path: Path, kind: Kind, hints: Hints, tags_column: str | None = None
) -> tuple[dict[str, str], dict[str, list[str]]]:
    """The labels, and the tags if a column is named. A file may have only that beside the ids."""
    with open_file(path, hints) as source:
        id_at, label_at = _columns(source, kind.noun, str(hints.columns or ""))
        tags_at = find_column(source, tags_column) if tags_column else None
        rows = []
        for block in source.blocks([id_at, label_at, label_at if tags_at is None else tags_at], 0):
            for at, fault in block.faults.items():
                raise _bad_row(source, block.places[at], fault)
            found = zip(block.places, *block.columns, strict=True)
            rows += [row for row in found if not is_empty(row[1])]
        labels: dict[str, str] = {}
        tags: dict[str, list[str]] = {}
        names = to_names(kind.noun, [row[1] for row in rows], source.separator)
        for name, (place, _, *cells) in zip(names, rows, strict=True):
            if isinstance(name, str):
                raise _bad_row(source, place, name)
            id, (label, listed) = name.decode(), ("" if is_empty(c) else str(c) for c in cells)
            if tags_at is not None:
                tags.setdefault(id, []).extend(_split(listed))
            if label_at != tags_at and labels.setdefault(id, label.strip()) != label.strip():
                both = f"{quote(labels[id])} and {quote(label)}"
                cause = f"the id {quote(id)} has two labels, {both}; keep one, or see --columns"
                raise _bad_row(source, place, cause)
        return labels, tags


def _columns(source: Source, noun: str, asked: str) -> tuple[int, int]:
    """Of the id and its label, asked for as `movieId,title` or `label=title,id=movieId`."""
    if _header_may_be_label(source):
        raise InputError(
            f"its first row may be a header, or an id and its label{source.preview()}"
            "Pass --header or --no-header"
        )
    if asked:
        parts = sorted(asked.split(","), key=lambda part: part.strip().startswith("label="))
        if len(parts) != 2:
            raise InputError("--columns takes the id's and the label's, as in id=NAME,label=NAME")
        first, second = (re.sub(r"^\s*(id|user|item|label)=", "", part) for part in parts)
        return find_column(source, first), find_column(source, second)
    named, filled = by_names(source, ["label", noun, "id"]), filled_columns(source)
    id = named.get(noun, named.get("id", filled[0] if filled else 0))
    others = [at for at in filled if at != id]
    if not others or (source.separator == " " and source.width > 2):  # split into words
        raise InputError(f"it needs a column of ids and one of labels{source.preview().rstrip()}")
    if named.get("label", id) != id:
        return id, named["label"]
    return id, next((at for at in others if not holds_numbers(source, at)), others[0])


def _header_may_be_label(source: Source) -> bool:
    """A word above numbers heads a column of ratings, but `Heat` above `1917` is one more label."""
    if not source.header_is_guessed or not source.header or len(source.header) < 2:
        return False
    id, *others = source.header
    heads_ids = is_index(id) or role_of(id) in ("user", "item", "id")
    heads_labels = any(is_sure("label", name) for name in others)
    return holds_numbers(source, 1) and not (heads_ids or heads_labels)


def _split(text: str) -> list[str]:
    """At bars if it has any, and else at commas or semicolons. A list may be in brackets."""
    listed = text.startswith("[") and text.endswith("]")
    parts = text.split("|") if "|" in text else re.split("[;,]", text[1:-1] if listed else text)
    return [tag for part in parts if (tag := part.strip(" \"'" if listed else None))]


def _bad_row(source: Source, place: int, cause: str) -> InputError:
    return InputError(f"{source.unit} {place}: {cause}. No label was set")
