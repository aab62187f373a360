"""Reading ratings back."""

from streamsim.events.ids import Kind
from streamsim.format import ratings
from streamsim.query.view import View


def steps_of(view: View, kind: Kind, name: bytes) -> dict[bytes, int]:
    """A user's or an item's ratings, in steps."""
    reader = view.reader_of(name)
    ordinal = reader.ordinal(kind, name)
    if ordinal is None:
        return {}
    records = ratings.current(reader.lists(kind, [ordinal])[0])
    names = reader.names(kind.other, records["other"].tolist())
    return dict(zip(names, records["steps"].tolist(), strict=True))


def ratings_of(view: View, kind: Kind, name: bytes) -> dict[str, float]:
    """A user's or an item's ratings, in order of the other side's id."""
    to_rating = view.settings.precision.to_rating
    found = sorted(steps_of(view, kind, name).items())
    return {other.decode(): to_rating(steps) for other, steps in found}


def rated(view: View, kind: Kind) -> list[str]:
    """All that have a rating, in order."""
    reader = view.readers[0]
    counts = reader.ask(reader.reads.all_totals(kind))["count"]
    return sorted(map(bytes.decode, reader.names(kind, counts.nonzero()[0].tolist())))


def rating(view: View, user: bytes, item: bytes) -> float | None:
    reader = view.reader_of(user)
    of_user, of_item = reader.ordinal(Kind.USER, user), reader.ordinal(Kind.ITEM, item)
    if of_user is None or of_item is None:
        return None
    steps = reader.ask(reader.reads.rating(of_user, of_item))
    return None if steps is None else view.settings.precision.to_rating(steps)
