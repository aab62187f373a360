"""Reading ratings back."""

from streamsim.events.ids import Kind
from streamsim.query.view import View
from streamsim.store import ratings
from streamsim.store.scripts import Script

_SHORTER = Script("shorter")


def ratings_of(view: View, kind: Kind, name: bytes) -> dict[str, float]:
    """A user's or an item's ratings, in order of the other side's id."""
    reader = view.owner(name)
    id = reader.id(kind, name)
    if id is None:
        return {}
    records = ratings.current(reader.lists(kind, [id])[0])
    names = map(bytes.decode, reader.names(kind.other, records["id"].tolist()))
    values = view.settings.precision.to_rating(records["steps"]).tolist()
    return dict(sorted(zip(names, values, strict=True)))


def rating(view: View, user: bytes, item: bytes) -> float | None:
    reader = view.owner(user)
    ids = reader.id(Kind.USER, user), reader.id(Kind.ITEM, item)
    if None in ids:
        return None
    keys = map(bytes.__mod__, reader.keys.ratings, ids)
    ((side, stored),) = reader.read(("EVALSHA", _SHORTER.sha, 2, *keys))
    steps = ratings.find(stored, ids[1 - side])
    return None if steps is None else view.settings.precision.to_rating(steps)
