"""Commands that keep ids out of rankings."""

from streamsim.cli.advice import mention_other_kind, side
from streamsim.cli.options import Items
from streamsim.cli.output import Report
from streamsim.client.space import Space


def hide(space: Space, id: str, items: Items = None) -> Report:
    """Keep a user or an item out of all rankings, without losing its ratings."""
    return _set_hidden(space, id, items, hidden=True)


def unhide(space: Space, id: str, items: Items = None) -> Report:
    """Let a hidden user or item be ranked again."""
    return _set_hidden(space, id, items, hidden=False)


def _set_hidden(space: Space, id: str, items: bool | None, *, hidden: bool) -> Report:
    chosen = side(space, items)
    mention_other_kind(space, chosen, id)
    change = chosen.hide if hidden else chosen.unhide
    change(id)
    state = "hidden" if hidden else "not hidden"
    return Report({"id": id, "hidden": hidden}, f"The {chosen.kind.noun} {id!r} is {state}.")
