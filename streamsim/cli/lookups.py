"""Commands that read."""

from typing import Annotated

import typer

from streamsim.cli.app import command
from streamsim.cli.output import Report, Table, counted, note
from streamsim.events.ids import Kind
from streamsim.measures.formulas import MEASURES
from streamsim.side import Side
from streamsim.space import Space

Items = Annotated[
    bool | None,
    typer.Option(
        "--items/--users",
        help="What the ids are. Default: users, unless the space compares only items.",
    ),
]
Metric = Annotated[
    str,
    typer.Option(help=", ".join(MEASURES)),
]
MinOverlap = Annotated[int, typer.Option(help="The fewest shared ratings that count.")]

_REASONS = {
    "unknown_id": "one of the two has no ratings",
    "no_overlap": "they share no ratings",
    "too_few_shared": "they share too few ratings",
    "constant_ratings": "on one side, the shared ratings are all the same",
}


@command()
def similarity(
    space: Space,
    a: str,
    b: str,
    items: Items = None,
    metric: Metric = "pearson",
    min_overlap: MinOverlap = 1,
) -> Report:
    """How similar two users, or two items, are."""
    result = side(space, items).similarity(a, b, metric, min_overlap)
    overlap = counted(result.overlap, "shared rating")
    if result.reason:
        if result.overlap:
            hint_at_measure(space, metric, constant=result.reason == "constant_ratings")
        return Report(result, f"undefined: {_REASONS[result.reason]} ({result.reason}, {overlap})")
    return Report(result, f"{result.value:.10g} ({metric}, {overlap})")


@command()
def stats(
    space: Space,
    a: str,
    b: str,
    items: Items = None,
    ddof: Annotated[int, typer.Option(help="1 for a sample's figures, 0 for a population's.")] = 1,
) -> Report:
    """Means, variances, covariance and the significance of Pearson's r."""
    found = side(space, items).stats(a, b, ddof)
    return Report(found, Table(["", ""], [f for f in found._asdict().items() if f[1] is not None]))


@command()
def explain(space: Space, a: str, b: str, items: Items = None) -> Report:
    """The shared ratings, and each step from them to Pearson's r."""
    found = side(space, items).explain(a, b)
    if found.reason == "constant_ratings":
        hint_at_measure(space, "pearson", constant=True)
    return Report(found, Table(*found.table()), "", *found.steps())


@command()
def ratings(space: Space, id: str, items: Items = None) -> Report:
    """The ratings that a user has given, or an item has received."""
    chosen = side(space, items)
    found = chosen.ratings(id)
    if not found:
        note(f"The {chosen.kind.noun} {id!r} has no ratings.")
        mention_other_kind(space, chosen, id)
    return Report(found, Table([chosen.kind.other.noun, "rating"], found.items()))


def side(space: Space, items: bool | None) -> Side:
    """The side that a command is about. Says so if answers may not be what the user expects."""
    warn_if_behind(space)
    if items is None:
        items = Kind.USER not in space.settings.kinds
    return space.items if items else space.users


def mention_other_kind(space: Space, side: Side, id: str) -> int:
    """Returns how many ratings an id has. If none, says so if it is an id of the other kind."""
    count, other = len(side.ratings(id)), space.users if side is space.items else space.items
    if not count and other.ratings(id):
        plural = other.kind.plural
        note(f"note: {id!r} has ratings only among the {plural}; pass --{plural}")
    return count


def hint_at_measure(space: Space, metric: str, *, constant: bool = False) -> None:
    """Say what to use when a measure that needs ratings to vary is undefined."""
    if metric not in ("pearson", "adjusted_cosine"):
        return
    low, high = space.info()["rating_range"] or (0, 1)
    if low == high:
        note(
            f"Every rating in this space is {low:g}, so {metric} is never defined. "
            "Use --metric jaccard, binary_cosine or loglikelihood."
        )
    elif constant:
        note("Use --metric msd to compare their level, or --metric jaccard for what was rated.")


def warn_if_behind(space: Space) -> None:
    state = space.info()
    if state["backlog"] and not state["workers"]:
        waiting = counted(state["backlog"], "event")
        note(f"note: {waiting} not applied yet; run `streamsim worker --burst`")
    elif not state["exists"]:
        note(
            f"note: there is no space {space.name!r} at {state['server']}; check --space and --url"
        )
