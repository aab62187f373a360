"""All that a space holds about one user, or one item."""

from typing import NamedTuple

from streamsim.events.ids import Kind
from streamsim.events.table import REMOVED
from streamsim.events.times import plain_ms
from streamsim.format import ratings
from streamsim.format.rejections import Rejection
from streamsim.query.view import View
from streamsim.store import display, rejections


class Rated(NamedTuple):
    id: str
    """The other side's."""
    rating: float | None
    """`None` for a removal, which is remembered so that an older event cannot undo it."""
    timestamp: float


class Holdings(NamedTuple):
    id: str
    label: str | None
    tags: list[str]
    hidden: bool
    ratings: list[Rated]
    removals: list[Rated]
    rejected: list[Rejection]


def holdings(view: View, kind: Kind, name: bytes) -> Holdings:
    reader, catalog, id = view.readers[0], view.catalog, name.decode()
    ordinal = reader.ordinal(kind, name)
    records = ratings.latest(b"" if ordinal is None else reader.lists(kind, [ordinal])[0])
    others = reader.ask(reader.reads.names(kind.other, records["other"].tolist()))
    found = zip(others, records["steps"].tolist(), plain_ms(records["ms"]).tolist(), strict=True)
    to_rating = view.settings.precision.to_rating
    events = sorted(
        Rated(other.decode(), None if steps == REMOVED else to_rating(steps), ms / 1000)
        for other, steps, ms in found
        if other  # or else it has been erased
    )
    return Holdings(
        id,
        view.labels(kind, [name])[0],
        list(map(bytes.decode, display.tags(catalog, kind, [name])[0])),
        name in view.hidden(kind),
        [each for each in events if each.rating is not None],
        [each for each in events if each.rating is None],
        [each for each in rejections.read(reader.shard) if each.fields.get(kind.noun) == id],
    )
