"""What requests may hold, and their limits."""

from codecs import BOM_UTF8
from collections.abc import Sequence
from functools import cache
from types import GenericAlias
from typing import Annotated, Any, Literal, get_args, get_origin
from urllib.parse import parse_qs

from litestar.connection import ASGIConnection, Request
from litestar.handlers import BaseRouteHandler
from litestar.openapi.datastructures import ResponseSpec
from litestar.params import HeaderParameter, Parameter
from msgspec import Meta, Struct, defstruct

from streamsim.errors import InputError, quote
from streamsim.measures.formulas import MEASURES
from streamsim.query.neighbors import SHRINKAGE
from streamsim.web.errors import Problem

MAX_LIST = 10_000
MAX_K = MAX_MATRIX_IDS = 1000
MAX_WAIT_SECONDS = 60

_NOT_IN_QUERY = "data", "scope", "key"  # handlers' parameters that come from elsewhere

Id = str | int | float
Metric = Annotated[
    str, Meta(description=", ".join(MEASURES), extra_json_schema={"enum": list(MEASURES)})
]
By = Literal["users", "items"]

SpaceName = Annotated[
    str | None, Parameter(description="Default: the one being served. Another must exist already.")
]
K = Annotated[int, Parameter(description="How many.", ge=0, le=MAX_K)]
Offset = Annotated[int, Parameter(description="How many to skip.", ge=0, le=MAX_LIST)]
MinOverlap = Annotated[
    int, Parameter(description="The fewest shared ratings that count.", ge=0, le=2**31 - 1)
]
Shrinkage = Annotated[
    float, Parameter(description="The overlap at which a value counts for half.", ge=0, le=1e9)
]
Ids = Annotated[list[str] | None, Parameter(description="Repeat the parameter for each id.")]
Since = Annotated[str | None, Parameter(description="So long before the newest rating, as in 7d.")]
Tags = Annotated[list[str] | None, Parameter(description="Repeat the parameter for each tag.")]
Wait = Annotated[
    bool, Parameter(description="Answer 200 once it is visible, or 202 if `timeout` passes first.")
]
WriteKey = Annotated[
    str | None,
    HeaderParameter(name="Idempotency-Key", description="A second write with it changes nothing."),
]
Timeout = Annotated[float, Parameter(description="Seconds to wait.", ge=0, le=MAX_WAIT_SECONDS)]


class Rating(Struct, forbid_unknown_fields=True):
    user: Id
    item: Id
    rating: float
    timestamp: float | str | None = None


Ratings = Rating | Annotated[list[Rating], Meta(max_length=MAX_LIST)]
Pairs = Annotated[list[tuple[Id, Id]], Meta(max_length=MAX_LIST)]
Labels = Annotated[dict[str, str | None], Meta(max_length=MAX_LIST)]
Tagging = Annotated[dict[str, list[str] | None], Meta(max_length=MAX_LIST)]
_IdList = Annotated[Sequence[Id], Meta(max_length=MAX_LIST)]


class PairQuery(Struct, forbid_unknown_fields=True):
    pairs: Pairs
    metric: Metric | None = None
    min_overlap: int | None = None


class IdsQuery(Struct, forbid_unknown_fields=True):
    ids: _IdList


class MatrixQuery(Struct, forbid_unknown_fields=True):
    ids: _IdList | None = None
    metric: Metric = "pearson"
    min_overlap: int = 1


class _RankingQuery(Struct, forbid_unknown_fields=True, kw_only=True):
    k: Annotated[int, Meta(ge=0, le=MAX_K)] = 10
    offset: Annotated[int, Meta(ge=0, le=MAX_LIST)] = 0
    exclude: _IdList | None = None
    among: _IdList | None = None
    tags: _IdList | None = None
    without_tags: _IdList | None = None


class RelatedQuery(_RankingQuery):
    id: Id


class NeighborQuery(RelatedQuery):
    metric: Metric | None = None
    min_overlap: int = 1
    shrinkage: float = SHRINKAGE


class PopularQuery(_RankingQuery):
    since: str | float | None = None


class RecommendQuery(_RankingQuery):
    user: Id | None = None
    ratings: Annotated[dict[str, float], Meta(max_length=MAX_LIST)] | None = None
    by: By | None = None
    metric: Metric | None = None
    include_rated: bool = False


class Square(Struct):
    ids: list[str]
    values: list[list[float | None]]
    overlap: list[list[int]]


class Logged(Struct):
    position: str


class Erased(Logged):
    ratings: int
    """How many it had, which is 0 if there was nothing to erase."""


def check_query(connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler) -> None:
    """Litestar would pass over a misspelt or repeated parameter, and so do something else."""
    declared = handler.parsed_fn_signature.parameters
    try:
        query = connection.scope["query_string"].decode()
        given = parse_qs(query, keep_blank_values=True, errors="strict")
    except UnicodeError:
        raise InputError("the query is not UTF-8; percent-encode its UTF-8 bytes") from None
    for name, values in given.items():
        if name not in declared or name in _NOT_IN_QUERY:
            known = ", ".join(each for each in declared if each not in _NOT_IN_QUERY)
            raise InputError(f"there is no parameter {quote(name)} here, only: {known}")
        if len(values) > 1 and declared[name].raw not in (Ids, Tags):
            raise InputError(f"{name} takes one value; send a request for each")


async def check_body(
    connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler
) -> None:
    """The parser would say only that byte 0 is invalid, and editors do not show that byte."""
    if "data" in handler.parsed_fn_signature.parameters and isinstance(connection, Request):
        body = await connection.body()
        if body.startswith(BOM_UTF8):
            raise InputError("the body starts with a byte order mark; send UTF-8 without a BOM")


def limit(body: object) -> None:
    """Litestar checks the length of a field, but not of the body itself."""
    if isinstance(body, list | dict) and len(body) > MAX_LIST:
        raise InputError(f"a request may hold {MAX_LIST} entries, not {len(body)}; send several")


def returns(result: Any) -> dict[int, ResponseSpec]:
    """A route's responses, for the OpenAPI document."""
    problem = ResponseSpec(
        Problem, generate_examples=False, description="The cause and the remedy."
    )
    answer = ResponseSpec(_shape(result), generate_examples=False, description="The answer.")
    return {200: answer, 400: problem}


@cache
def _shape(result: Any) -> Any:
    """Named tuples are sent as objects."""
    if hasattr(result, "_fields"):
        fields = [(name, _shape(kind)) for name, kind in result.__annotations__.items()]
        return defstruct(result.__name__, fields)
    return GenericAlias(list, _shape(*get_args(result))) if get_origin(result) is list else result
