"""Commands that rank and predict, and those that say how ids are shown."""

from pathlib import Path
from typing import Annotated

import typer

from streamsim.cli.app import command
from streamsim.cli.lookups import (
    Items,
    Metric,
    MinOverlap,
    chosen_side,
    hint_at_measure,
    side,
    warn_if_behind,
)
from streamsim.cli.output import Report, Table, counted, note, progress
from streamsim.errors import InputError
from streamsim.events.table import Events
from streamsim.query import neighbors as neighbor_query
from streamsim.query import predict as predict_query
from streamsim.settings import Requested
from streamsim.space import Space
from streamsim.throwaway import throwaway_space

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
        lacking = "neighbours" if chosen.ratings(id) else "ratings"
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
def evaluate(
    changes: Requested,
    file: Path,
    test: Annotated[
        Path | None, typer.Option(help="Ratings to test on, instead of holding some out.")
    ] = None,
    holdout: Annotated[float, typer.Option(help="The share of the file's rows to test on.")] = 0.2,
    relevant: Annotated[float | None, typer.Option(help="The lowest rating that is a hit.")] = None,
    by: By = None,
    method: Method = "baseline",
    metric: RankMetric = None,
) -> Report:
    """Measure predictions and recommendations on a file, in a throwaway space."""
    from streamsim import evaluation
    from streamsim.io.files import read_ratings

    changes["compare"] = changes.get("compare") or by
    with throwaway_space("evaluation", **changes) as space, progress("Evaluating", 100) as advance:
        train, *tests = (
            Events.concat(list(read_ratings([path], space.settings.precision, None)))
            for path in filter(None, [file, test])
        )
        parts = (train, *tests) if tests else evaluation.split(train, holdout)
        found = evaluation.evaluate(
            space,
            *parts,
            by=by,
            method=method,
            metric=metric,
            relevant=relevant,
            on_progress=advance,
        )
    rows = [
        (name, *(None if figure is None else round(figure, 4) for figure in scores))
        for name, scores in [("streamsim", found[:4]), ("popularity", found.popularity)]
    ]
    return Report(
        found,
        f"Learnt from {counted(found.train, 'rating')}, predicted {found.test:,}, and ranked for "
        f"{counted(found.users, 'user')}. A hit is a rating of {found.relevant:g} or more.",
        Table(["", "RMSE", "MAE", "nDCG@10", "coverage"], rows),
    )


@command()
def label(
    space: Space,
    file: Path,
    users: Annotated[bool, typer.Option("--users", help="The ids are users, not items.")] = False,
) -> Report:
    """Set display names from a file of ids and names, such as movies.csv."""
    from streamsim.io.files import read_labels

    chosen, labels = space.users if users else space.items, read_labels(file)
    chosen.label(labels)
    return Report({"labelled": len(labels)}, f"Labelled {counted(len(labels), chosen.kind.noun)}.")


@command()
def hide(space: Space, id: str, items: Items = None) -> Report:
    """Keep a user or an item out of all rankings, without losing its ratings."""
    chosen = chosen_side(space, items)
    chosen.hide(id)
    return Report({"id": id, "hidden": True}, f"The {chosen.kind.noun} {id!r} is hidden.")


@command()
def unhide(space: Space, id: str, items: Items = None) -> Report:
    """Let a hidden user or item be ranked again."""
    chosen = chosen_side(space, items)
    chosen.unhide(id)
    return Report({"id": id, "hidden": False}, f"The {chosen.kind.noun} {id!r} is not hidden.")
