"""The OpenAPI document: Litestar's, with a meaning for each field, examples, and our errors."""

from collections.abc import Iterator
from typing import Any

from streamsim.measures.formulas import MEASURES

_MEANINGS = {
    "a": "One of the pair.",
    "b": "The other.",
    "among": "Only these ids may be in the list.",
    "because": "The user's own items that led to it.",
    "before": "Unix seconds or ISO 8601.",
    "by": "Whose similarity to use. Default: what suits the space.",
    "cov": "The covariance of the shared ratings.",
    "ddof": "1 for a sample's figures, 0 for a population's.",
    "deviation_a": "a's rating, less a's mean.",
    "deviation_b": "b's rating, less b's mean.",
    "error": "A stable word, such as bad_input or unavailable.",
    "exclude": "These ids are left out.",
    "fallback": "Whether it is only a baseline, because no neighbour could be used.",
    "fields": "The start of what was logged.",
    "hidden": "Whether it is kept out of rankings.",
    "id": "A user's or an item's id.",
    "ids": "Users' or items' ids.",
    "include_rated": "Let the user's own items come again, as for repurchases.",
    "interval": "Pearson's 95% confidence interval.",
    "item": "The item's id.",
    "k": "How many.",
    "label": "The display name, if there is one.",
    "limit": "How many of the latest.",
    "mean_a": "The mean of a's shared ratings.",
    "mean_b": "The mean of b's shared ratings.",
    "message": "The cause and the remedy.",
    "method": "What is taken off each rating before neighbours are compared.",
    "metric": f"The measure: {', '.join(MEASURES)}.",
    "min_overlap": "The fewest shared ratings that count.",
    "n": "How many ratings the two share.",
    "neighbors": "How many neighbours it rests on.",
    "offset": "How many to skip.",
    "overlap": "How many ratings the two share.",
    "p_value": "The two-sided significance of Pearson's r.",
    "pairs": "Each is two ids.",
    "pearson": "Pearson's r.",
    "position": "A place in the log, which /v1/wait takes.",
    "product": "Of the two deviations.",
    "q": "Words of an id or a label, in any order.",
    "rating": "A number within the space's scale.",
    "ratings": "Its ratings, or how many it has.",
    "reason": "Why there is no value, or why an event was set aside.",
    "rejected": "The events that name it, and were set aside.",
    "removals": "The ratings that were removed, and when.",
    "score": "What the list is ordered by. It compares only within one list.",
    "sd_a": "The standard deviation of a's shared ratings.",
    "sd_b": "The standard deviation of b's shared ratings.",
    "shared": "What both have rated.",
    "shrinkage": "The overlap at which a value counts for half.",
    "since": "So long before the newest rating, as in 7d.",
    "source": "Where it came from: similar users, similar items, or the most popular.",
    "stats": "Figures over the shared ratings.",
    "tags": "Tags. In a ranking, each id must have all of them.",
    "timestamp": "Unix seconds or ISO 8601. Default: when it is logged.",
    "user": "The user's id.",
    "value": "The figure itself, or null if it is undefined.",
    "values": "A row for each id, with null where the measure is undefined.",
    "var_a": "The variance of a's shared ratings.",
    "var_b": "The variance of b's shared ratings.",
    "without_tags": "No id in the list has any of these tags.",
}
_USERS = {"a": "ann", "b": "bob", "id": "ann", "q": "an"}
_ITEMS = {"a": "Last Orbit", "b": "Red Orbit", "id": "Last Orbit", "q": "orbit"}
_OTHERS = {"user": "ann", "item": "Last Orbit", "before": "2020-01-01"}
_ERRORS = "400", "401", "403", "404", "408", "413", "415", "503"


def finished(document: dict[str, Any]) -> dict[str, Any]:
    for node in _objects(document):
        if "oneOf" in node:  # an integer would match both an integer and a number
            node["anyOf"] = node.pop("oneOf")
    for schema in document["components"]["schemas"].values():
        for name, field in schema.get("properties", {}).items():
            field["description"] = _MEANINGS[name]
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            _finish(path, method, operation)
    return document


def _finish(path: str, method: str, operation: dict[str, Any]) -> None:
    """The examples work on `streamsim demo --serve`."""
    examples = (_ITEMS if "/items" in path else _USERS) | _OTHERS
    operation["summary"] = operation.pop("description")
    for parameter in operation.get("parameters", ()):
        name = parameter["name"]
        parameter["description"] = parameter.get("description") or _MEANINGS[name]
        if name == "metric":
            parameter["schema"] = {"type": "string", "enum": list(MEASURES)}
        if name in examples and (parameter["required"] or name in ("user", "q")):
            parameter["example"] = examples[name]
    if body := operation.get("requestBody"):
        body["content"]["application/json"]["example"] = _body(
            method, path.split("/")[-1], examples
        )
    problem = {"application/json": {"schema": {"$ref": "#/components/schemas/Problem"}}}
    responses = operation["responses"]
    responses |= {status: {"description": "An error.", "content": problem} for status in _ERRORS}
    if "202" in responses:
        responses["202"] = responses["200"] | {"description": "It is logged, but not yet visible."}


def _body(method: str, route: str, examples: dict[str, str]) -> object:
    a, b = examples["a"], examples["b"]
    if method == "put":
        return {a: "A display name" if route == "labels" else ["a tag"]}
    bodies = {
        "ratings": {"user": examples["user"], "item": examples["item"], "rating": 4.5},
        "recommend": {"ratings": {examples["item"]: 5}, "k": 5},
        "similarities": {"pairs": [[a, b]]},
        "neighbors": {"id": a, "exclude": [b]},
        "related": {"id": a, "exclude": [b]},
        "popular": {"k": 5, "exclude": [b]},
    }
    return bodies.get(route, {"ids": [a, b]})


def _objects(node: object) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
    for child in (
        node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    ):
        yield from _objects(child)
