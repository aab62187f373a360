"""Reading a file of ids and their display names."""

import re
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

from streamsim.errors import InputError, quote
from streamsim.events.ids import Kind
from streamsim.files.hints import Hints
from streamsim.files.layout import label_columns
from streamsim.files.opening import open_file
from streamsim.files.source import Source, workspace
from streamsim.files.values import parse_ids


def read_labels(path: Path, kind: Kind, hints: Hints) -> dict[str, str]:
    with workspace(f"{path}: ") as (database, folder):
        source = open_file(database, path, folder, hints)
        id, label = (source.text(at) for at in label_columns(source, kind.noun, hints.columns))
        rows = database.sql(
            f"SELECT coalesce({id}, ''), coalesce({label}, ''), {source.fault} FROM {source.query}"
        ).fetchall()
        for place, cause in source.refused():
            raise _bad_row(source, place, cause)
        labels: dict[str, str] = {}
        ids = _ids(source, [row[0] for row in rows])
        for at, (parsed, (_, text, fault)) in enumerate(zip(ids, rows, strict=True), 1):
            if fault or not isinstance(parsed, str):
                raise _bad_row(source, source.locate([at])[0], fault or parsed)
            parsed = normalize("NFC", parsed)
            if parsed and labels.setdefault(parsed, text.strip()) != text.strip():
                both = f"{quote(labels[parsed])} and {quote(text.strip())}"
                cause = f"the id {quote(parsed)} has two labels, {both}; keep one, or see --columns"
                raise _bad_row(source, source.locate([at])[0], cause)
        return labels


def _ids(source: Source, texts: list[str]) -> Sequence[str | InputError]:
    if source.typed_by_hand:
        return parse_ids(texts)
    return [re.sub(r"^(\d+)\.0$", r"\1", text) for text in texts]


def _bad_row(source: Source, place: int, cause: object) -> InputError:
    return InputError(f"{source.unit} {place}: {cause}. No label was set")
