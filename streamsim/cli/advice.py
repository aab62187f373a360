"""Notes on standard error, for when an answer may not be what the user expects."""

from streamsim.cli.output import counted, note
from streamsim.client.side import Side
from streamsim.client.space import Space
from streamsim.events.ids import Kind


def side(space: Space, items: bool | None) -> Side:
    """The side that a command is about. Warns if the space is behind or missing."""
    warn_if_behind(space)
    if items is None:
        items = Kind.USER not in space.settings.kinds
    return space.items if items else space.users


def warn_if_behind(space: Space) -> None:
    state = space.info()
    if state["backlog"] and not state["workers"] and not state["worker_starting"]:
        waiting = counted(state["backlog"], "event")
        note(
            f"note: {waiting} not applied yet; run `streamsim worker --burst --space {space.name}`"
        )
    elif not state["exists"]:
        where = state["server"]
        note(f"note: there is no space {space.name!r} at {where}; check --space and --url")


def mention_other_kind(space: Space, side: Side, id: str) -> int:
    """Returns how many ratings an id has. If none, says so if it is an id of the other kind."""
    count = len(side.ratings(id))
    other = space.users if side is space.items else space.items
    if not count and other.ratings(id):
        plural = other.kind.plural
        note(f"note: {id!r} has ratings only among the {plural}; pass --{plural}")
    return count


def note_empty_list(space: Space, side: Side, id: str, wanted: str) -> None:
    """Say whether an id lacks what was wanted, or has no ratings at all."""
    lacking = wanted if mention_other_kind(space, side, id) else "ratings"
    note(f"The {side.kind.noun} {id!r} has no {lacking}.")


def hint_at_measure(space: Space, metric: str, *, constant: bool = False) -> None:
    """Say what to use when a measure that needs ratings to vary is undefined."""
    if metric not in ("pearson", "adjusted_cosine"):
        return
    ends = space.info()["rating_range"]
    if ends and ends[0] == ends[1]:
        note(
            f"Every rating in this space is {ends[0]:g}, so {metric} is never defined. "
            "Use --metric jaccard, binary_cosine or loglikelihood."
        )
    elif constant:
        note("Use --metric msd to compare their level, or --metric jaccard for what was rated.")
