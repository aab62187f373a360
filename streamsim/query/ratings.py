"""Reading ratings back."""

from streamsim.events.ids import Kind
from streamsim.format import ratings
from streamsim.query.view import View
from streamsim.store.scripts import Script

_SHORTER = Script("shorter")


def steps_of(view: View, kind: Kind, name: bytes) -> dict[bytes, int]:
    """A user's or an item's ratings, in steps."""
    reader = view.owner(name)
    id = reader.id(kind, name)
    if id is None:
        return {}
    records = ratings.current(reader.lists(kind, [id])[0])
    names = reader.names(kind.other, records["id"].tolist())
    return dict(zip(names, records["steps"].tolist(), strict=True))


def ratings_of(view: View, kind: Kind, name: bytes) -> dict[str, float]:
    """A user's or an item's ratings, in order of the other side's id."""
    to_rating = view.settings.precision.to_rating
    found = sorted(steps_of(view, kind, name).items())
    return {other.decode(): to_rating(steps) for other, steps in found}


def rating(view: View, user: bytes, item: bytes) -> float | None:
    reader = view.owner(user)
    ids = reader.id(Kind.USER, user), reader.id(Kind.ITEM, item)
    if None in ids:
        return None
    keys = map(bytes.__mod__, reader.keys.ratings, ids)
    ((side, stored),) = reader.read(("EVALSHA", _SHORTER.sha, 2, *keys))
    steps = ratings.find(stored, ids[1 - side])
    return None if steps is None else view.settings.precision.to_rating(steps)
