"""Commands that rank and predict, and those that say how ids are shown."""

from typing import Annotated

import typer

from streamsim.cli.app import command
from streamsim.cli.lookups import (
    Items,
    Metric,
    MinOverlap,
    hint_at_measure,
    mention_other_kind,
    side,
    warn_if_behind,
)
from streamsim.cli.output import Report, Table, counted, note
from streamsim.errors import InputError
from streamsim.query import neighbors as neighbor_query
from streamsim.query import predict as predict_query
from streamsim.space import Space

K = Annotated[int, typer.Option("--k", "-k", help="How many.")]
Offset = Annotated[int, typer.Option(help="How many to skip, for paging.")]
Exclude = Annotated[list[str] | None, typer.Option(help="An id to leave out. May be repeated.")]
Among = Annotated[list[str] | None, typer.Option(help="An id to choose from. May be repeated.")]
Shrinkage = Annotated[float, typer.Option(help="The overlap at which a value counts for half.")]
By = Annotated[str | None, typer.Option(metavar="users|items", help="Whose similarity to use.")]
Method = Annotated[str, typer.Option(metavar="baseline|means", help="How to predict.")]
RankMetric = Annotated[
    str | None, typer.Option(help="Default: a blend of binary_cosine and pearson.")
]


@command()
def neighbors(
    space: Space,
    id: str,
    items: Items = None,
    k: K = 10,
    offset: Offset = 0,
    metric: Metric = "pearson",
    min_overlap: MinOverlap = 1,
    shrinkage: Shrinkage = neighbor_query.SHRINKAGE,
    exclude: Exclude = None,
    among: Among = None,
) -> Report:
    """The most similar users, or items."""
    chosen = side(space, items)
    found = chosen.neighbors(
        id,
        k,
        offset=offset,
        metric=metric,
        min_overlap=min_overlap,
        shrinkage=shrinkage,
        exclude=exclude,
        among=among,
    )
    if not found:
        lacking = "neighbours" if mention_other_kind(space, chosen, id) else "ratings"
        note(f"The {chosen.kind.noun} {id!r} has no {lacking}.")
        hint_at_measure(space, metric)
    rows = [(n.id, n.label, round(n.score, 4), round(n.value, 4), n.overlap) for n in found]
    return Report(found, Table([chosen.kind.noun, "label", "score", metric, "overlap"], rows))


@command()
def predict(
    space: Space,
    user: str,
    item: str,
    by: By = None,
    method: Method = "baseline",
    k: K = predict_query.NEIGHBORS,
    shrinkage: Shrinkage = predict_query.SHRINKAGE,
) -> Report:
    """The rating that a user would give an item."""
    warn_if_behind(space)
    found = space.predict(user, item, by=by, method=method, k=k, shrinkage=shrinkage)
    if found.value is None:
        return Report(found, "undefined: the space has no ratings")
    basis = (
        f"a fallback: {found.reason}"
        if found.fallback
        else f"from {counted(found.neighbors, 'neighbour')}"
    )
    return Report(found, f"{found.value:.6g} ({basis})")


@command()
def recommend(
    space: Space,
    user: Annotated[str | None, typer.Argument(help="Leave out for a visitor.")] = None,
    k: K = 10,
    rating: Annotated[
        list[str] | None,
        typer.Option(metavar="ITEM=RATING", help="A visitor's rating. May be repeated."),
    ] = None,
    offset: Offset = 0,
    by: By = None,
    metric: RankMetric = None,
    exclude: Exclude = None,
    among: Among = None,
) -> Report:
    """Items that a user has not rated and may like."""
    warn_if_behind(space)
    if not all("=" in each for each in rating or ()):
        raise InputError("--rating takes an item and its rating, as in --rating dune=4.5")
    ratings = (
        {item: value for item, _, value in (r.rpartition("=") for r in rating)} if rating else None
    )
    found = space.recommend(
        user, k, ratings=ratings, offset=offset, by=by, metric=metric, exclude=exclude, among=among
    )
    labels = space.items.labels(id for each in found for id in each.because)
    rows = [
        (
            r.id,
            r.label,
            float(f"{r.score:.4g}"),
            r.source,
            "; ".join(labels.get(id, id) for id in r.because) or None,
        )
        for r in found
    ]
    return Report(found, Table(["item", "label", "score", "source", "because"], rows))


@command()
def hide(space: Space, id: str, items: Items = None) -> Report:
    """Keep a user or an item out of all rankings, without losing its ratings."""
    chosen = side(space, items)
    mention_other_kind(space, chosen, id)
    chosen.hide(id)
    return Report({"id": id, "hidden": True}, f"The {chosen.kind.noun} {id!r} is hidden.")


@command()
def unhide(space: Space, id: str, items: Items = None) -> Report:
    """Let a hidden user or item be ranked again."""
    chosen = side(space, items)
    mention_other_kind(space, chosen, id)
    chosen.unhide(id)
    return Report({"id": id, "hidden": False}, f"The {chosen.kind.noun} {id!r} is not hidden.")
