"""Commands that predict and recommend."""

from typing import Annotated

from typer import Argument, Option

from streamsim.cli.advice import note_empty_list, side, warn_if_behind
from streamsim.cli.options import (
    Among,
    By,
    Exclude,
    K,
    Method,
    Offset,
    RankMetric,
    Shrinkage,
    Tags,
    WithoutTags,
)
from streamsim.cli.output import Report, Table, counted, note
from streamsim.client.space import Space
from streamsim.errors import InputError
from streamsim.query.predict import NEIGHBORS, SHRINKAGE

Users = Annotated[bool, Option("--users/--items", help="What to list.")]


def predict(
    space: Space,
    user: str,
    item: str,
    by: By = None,
    method: Method = "baseline",
    k: K = NEIGHBORS,
    shrinkage: Shrinkage = SHRINKAGE,
) -> Report:
    """The rating that a user would give an item."""
    warn_if_behind(space)
    found = space.predict(user, item, by=by, method=method, k=k, shrinkage=shrinkage)
    if found.value is None:
        return Report(found, "undefined: the space has no ratings")
    if found.fallback:
        return Report(found, f"{found.value:.6g} (a fallback: {found.reason})")
    return Report(found, f"{found.value:.6g} (from {counted(found.neighbors, 'neighbour')})")


def recommend(
    space: Space,
    user: Annotated[str | None, Argument(help="Leave out for a visitor.")] = None,
    k: K = 10,
    rating: Annotated[
        list[str] | None,
        Option(metavar="ITEM=RATING", help="A rating in the cart. May be repeated."),
    ] = None,
    offset: Offset = 0,
    by: By = None,
    metric: RankMetric = None,
    exclude: Exclude = None,
    among: Among = None,
    tags: Tags = None,
    without_tags: WithoutTags = None,
    include_rated: Annotated[
        bool, Option("--include-rated", help="Let the user's own items come again.")
    ] = False,
) -> Report:
    """Items that a user has not rated and may like."""
    warn_if_behind(space)
    ratings = dict(map(_item_and_rating, rating)) if rating else None
    found = space.recommend(
        user, k, ratings, offset, by, metric, exclude, among, tags, without_tags, include_rated
    )
    if user is not None and not ratings and not space.users.ratings(user):
        note(f"note: the user {user!r} has no ratings, so these are just the popular items")
    labels = space.items.labels(id for each in found for id in each.because)
    rows = []
    for each in found:
        because = "; ".join(labels.get(id, id) for id in each.because)
        rows.append((each.id, each.label, float(f"{each.score:.4g}"), each.source, because or None))
    return Report(found, Table(["item", "label", "score", "source", "because"], rows))


def related(
    space: Space,
    id: str,
    users: Users = False,
    k: K = 10,
    offset: Offset = 0,
    exclude: Exclude = None,
    among: Among = None,
    tags: Tags = None,
    without_tags: WithoutTags = None,
) -> Report:
    """What people who liked an item also liked."""
    chosen = side(space, not users)
    found = chosen.related(id, k, offset, exclude, among, tags, without_tags)
    if not found:
        note_empty_list(space, chosen, id, "related ones")
    rows = [(each.id, each.label, round(each.score, 4)) for each in found]
    return Report(found, Table([chosen.kind.noun, "label", "score"], rows))


def popular(
    space: Space,
    users: Users = False,
    k: K = 10,
    since: Annotated[
        str | None, Option(help="Count only this long before the newest rating, as in 7d.")
    ] = None,
    offset: Offset = 0,
    exclude: Exclude = None,
    among: Among = None,
    tags: Tags = None,
    without_tags: WithoutTags = None,
) -> Report:
    """The most rated items."""
    chosen = side(space, not users)
    found = chosen.popular(k, since, tags, without_tags, offset, exclude, among)
    rows = [(each.id, each.label, each.ratings) for each in found]
    return Report(found, Table([chosen.kind.noun, "label", "ratings"], rows))


def _item_and_rating(text: str) -> tuple[str, str]:
    item, equals, rating = text.rpartition("=")
    if not equals:
        raise InputError("--rating takes an item and its rating, as in --rating dune=4.5")
    return item, rating
