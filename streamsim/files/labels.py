"""Reading a file of ids and their display names or tags."""

import re
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

from streamsim.errors import InputError, quote
from streamsim.events.ids import Kind
from streamsim.files.asked import find_column
from streamsim.files.hints import Hints
from streamsim.files.layout import label_columns
from streamsim.files.opening import open_file
from streamsim.files.source import Source, workspace
from streamsim.files.values import parse_ids


def read_labels(
    path: Path, kind: Kind, hints: Hints, tags_column: str | None = None
) -> tuple[dict[str, str], dict[str, list[str]]]:
    """The labels, and the tags if a column is named. A file may have only that beside the ids."""
    with workspace(f"{path}: ") as (database, folder):
        source = open_file(database, path, folder, hints)
        id_at, label_at = label_columns(source, kind.noun, hints.columns)
        tags_at = find_column(source, tags_column) if tags_column else None
        columns = (id_at, label_at, label_at if tags_at is None else tags_at)
        texts = ", ".join(f"coalesce({source.text(at)}, '')" for at in columns)
        rows = database.sql(f"SELECT {texts}, {source.fault} FROM {source.query}").fetchall()
        for place, cause in source.refused():
            raise _bad_row(source, place, cause)
        labels: dict[str, str] = {}
        tags: dict[str, list[str]] = {}
        ids = _ids(source, [row[0] for row in rows])
        for at, (id, (_, label, listed, fault)) in enumerate(zip(ids, rows, strict=True), 1):
            if fault or not isinstance(id, str):
                raise _bad_row(source, source.locate([at])[0], fault or id)
            id, label = normalize("NFC", id), label.strip()
            if id and tags_at is not None:
                tags.setdefault(id, []).extend(_split(listed))
            if id and label_at != tags_at and labels.setdefault(id, label) != label:
                both = f"{quote(labels[id])} and {quote(label)}"
                cause = f"the id {quote(id)} has two labels, {both}; keep one, or see --columns"
                raise _bad_row(source, source.locate([at])[0], cause)
        return labels, tags


def _split(text: str) -> list[str]:
    """At bars if it has any, and else at commas or semicolons. A list may be in brackets."""
    listed = text.startswith("[") and text.endswith("]")
    parts = text.split("|") if "|" in text else re.split("[;,]", text[1:-1] if listed else text)
    return [tag for part in parts if (tag := part.strip(" \"'" if listed else None))]


def _ids(source: Source, texts: list[str]) -> Sequence[str | InputError]:
    if source.typed_by_hand:
        return parse_ids(texts)
    return [re.sub(r"^(\d+)\.0$", r"\1", text) for text in texts]


def _bad_row(source: Source, place: int, cause: object) -> InputError:
    return InputError(f"{source.unit} {place}: {cause}. No label was set")
