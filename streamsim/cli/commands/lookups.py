"""Commands that compare users or items, and show their ratings."""

from typing import Annotated

from typer import Argument, Option

from streamsim.cli.advice import hint_at_measure, mention_other_kind, note_empty_list, side
from streamsim.cli.options import (
    Among,
    Exclude,
    Items,
    K,
    Metric,
    MinOverlap,
    NeighborMetric,
    Offset,
    Shrinkage,
    Tags,
    WithoutTags,
)
from streamsim.cli.output import Report, Table, counted, note
from streamsim.client.space import Space
from streamsim.query.neighbors import SHRINKAGE
from streamsim.query.pairs import Similarity
from streamsim.service.signals import stop_on_signal

_REASONS = {
    "unknown_id": "one of the two has no ratings",
    "no_overlap": "they share no ratings",
    "too_few_shared": "they share too few ratings",
    "constant_ratings": "on one side, the shared ratings are all the same",
}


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
    if result.reason and result.overlap:
        hint_at_measure(space, metric, constant=result.reason == "constant_ratings")
    return _described(result, metric)


def watch(
    space: Space,
    a: str,
    b: str,
    items: Items = None,
    metric: Metric = "pearson",
    min_overlap: MinOverlap = 1,
    json: Annotated[bool, Option("--json", help="Print a line of JSON for each.")] = False,
) -> None:
    """Print a pair's similarity, and then each change in it, until interrupted."""
    changes = side(space, items).watch(a, b, metric, min_overlap)
    stop_on_signal(changes.close)
    for result in changes:
        _described(result, metric).print(json)


def _described(result: Similarity, metric: str) -> Report:
    overlap = counted(result.overlap, "shared rating")
    if result.reason:
        return Report(result, f"undefined: {_REASONS[result.reason]} ({result.reason}, {overlap})")
    return Report(result, f"{result.value:.10g} ({metric}, {overlap})")


def stats(
    space: Space,
    a: str,
    b: str,
    items: Items = None,
    ddof: Annotated[int, Option(help="1 for a sample's figures, 0 for a population's.")] = 1,
) -> Report:
    """Means, variances, covariance and the significance of Pearson's r."""
    found = side(space, items).stats(a, b, ddof)
    rows = [(name, value) for name, value in found._asdict().items() if value is not None]
    return Report(found, Table(["", ""], rows))


def explain(space: Space, a: str, b: str, items: Items = None) -> Report:
    """The shared ratings, and the working from them to Pearson's r."""
    found = side(space, items).explain(a, b)
    if found.reason == "constant_ratings":
        hint_at_measure(space, "pearson", constant=True)
    return Report(found, Table(*found.table()), "", *found.working())


def neighbors(
    space: Space,
    id: str,
    items: Items = None,
    k: K = 10,
    offset: Offset = 0,
    metric: NeighborMetric = None,
    min_overlap: MinOverlap = 1,
    shrinkage: Shrinkage = SHRINKAGE,
    exclude: Exclude = None,
    among: Among = None,
    tags: Tags = None,
    without_tags: WithoutTags = None,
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
        tags=tags,
        without_tags=without_tags,
    )
    if not found:
        note_empty_list(space, chosen, id, "neighbours")
        hint_at_measure(space, metric or "")
    rows = [(n.id, n.label, round(n.score, 4), round(n.value, 4), n.overlap) for n in found]
    used = found[0].metric if found else ""
    return Report(found, Table([chosen.kind.noun, "label", "score", used, "overlap"], rows))


def matrix(
    space: Space,
    ids: Annotated[list[str] | None, Argument(help="Default: all.")] = None,
    items: Items = None,
    metric: Metric = "pearson",
    min_overlap: MinOverlap = 1,
) -> Report:
    """The similarity of every pair of some users, or items."""
    found = side(space, items).matrix(ids or None, metric, min_overlap)
    rows = (
        [id, *(round(value, 4) if value == value else "-" for value in values.tolist())]
        for id, values in zip(found.ids, found.values, strict=True)
    )
    return Report(found, Table(["", *found.ids], rows))


def ratings(space: Space, id: str, items: Items = None) -> Report:
    """The ratings that a user has given, or an item has received."""
    chosen = side(space, items)
    found = chosen.ratings(id)
    if not found:
        note(f"The {chosen.kind.noun} {id!r} has no ratings.")
        mention_other_kind(space, chosen, id)
    return Report(found, Table([chosen.kind.other.noun, "rating"], found.items()))
