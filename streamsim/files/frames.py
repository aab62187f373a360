"""Ratings from a pandas, Polars or Arrow table."""

import logging
from typing import Any

from streamsim.events.precision import Precision
from streamsim.files.hints import Hints
from streamsim.files.names import ROLES, is_numbering, role_of
from streamsim.files.reading import Ratings
from streamsim.files.source import typed_source, workspace


def from_frame(frame: Any, precision: Precision, choose_decimals: bool) -> Ratings:
    ratings = Ratings(precision, choose_decimals)
    with workspace("") as (database, _):
        database.register("given", _from_pandas(frame) if hasattr(frame, "reset_index") else frame)
        database.execute("CREATE TABLE frame AS FROM given")  # a stream can be read only once
        source = typed_source(database, "frame", "a table")
        source.locate = lambda rows: [row - 1 for row in rows]
        if source.sample:
            ratings.add(database, source, "the table", Hints(), lambda _: None)
    ratings.require_clean("Rows are counted from 0. Nothing was logged")
    if missing := sum(reading.missing for reading in ratings.readings):
        logging.getLogger("streamsim").info("Skipped %d missing ratings.", missing)
    return ratings


def _from_pandas(frame: Any) -> Any:
    """With plain column names, and with its index as columns if that may hold ids."""
    names = [str(name[-1] if isinstance(name, tuple) else name) for name in frame.columns]
    frame = frame.set_axis(names, axis="columns")
    if levels := [level for level in frame.index.names if level and str(level) not in names]:
        return frame.reset_index(levels).rename(columns=str)
    return frame.rename_axis("index").reset_index() if _may_be_matrix(frame, names) else frame


def _may_be_matrix(frame: Any, names: list[str]) -> bool:
    if not names or frame.index.nlevels > 1 or "index" in names:
        return False
    is_list = len(names) <= len(ROLES) and is_numbering(names) and not frame.isna().any(axis=None)
    return frame.dtypes.iloc[0].kind in "iuf" and not is_list and not role_of(names[0])
