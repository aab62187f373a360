"""One shape for every error, and the status for each kind."""

import logging
import re
from typing import Any

from litestar import Request, Response
from litestar.exceptions import HTTPException
from msgspec import Struct

from streamsim import errors

MAX_BODY_BYTES = 8_000_000

_BY_KIND = [
    (errors.InputError, 400, "bad_input"),
    (errors.WaitTimeoutError, 408, "timeout"),
    (errors.OverloadedError, 503, "overloaded"),
    (errors.StreamsimError, 503, "unavailable"),
]
_BY_STATUS = {
    400: "bad_input",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    413: "too_large",
    415: "unsupported_media_type",
}
_CLEARER = {
    "data: 'data'": "the body is empty; send JSON",
    "Request Entity Too Large": f"the body is over {MAX_BODY_BYTES:,} bytes; send several requests",
}
_IN_A_LIST = re.compile(r"(?P<cause>.*) - at `\$\.data\[(?P<row>\d+)\]\.?(?P<field>.*)`", re.DOTALL)


class Problem(Struct):
    error: str
    """A stable word, such as bad_input or unavailable."""
    message: str
    """The cause and the remedy."""


def respond(served: str, request: Request[Any, Any, Any], error: Exception) -> Response[Problem]:
    if isinstance(error, RecursionError):
        error = errors.InputError("the JSON is nested too deeply")
    for kind, status, word in _BY_KIND:
        if isinstance(error, kind):
            space = request.query_params.get("space", served)
            message = errors.for_space(str(error), space).encode(errors="backslashreplace").decode()
            headers = {"Retry-After": "1"} if status == 503 else None
            return Response(Problem(word, message), status_code=status, headers=headers)
    if isinstance(error, HTTPException) and error.status_code < 500:
        problem = Problem(_BY_STATUS.get(error.status_code, "bad_input"), _message(error))
        return Response(problem, status_code=error.status_code, headers=error.headers)
    logging.getLogger("streamsim").error("a request failed", exc_info=error)
    return Response(Problem("internal", "streamsim has a fault; see its log"), status_code=500)


def _message(error: HTTPException) -> str:
    # If the body is a list, Litestar drops the place of a fault. msgspec's own error has it.
    if found := _IN_A_LIST.fullmatch(str(error.__cause__)):
        cause = f"{found['field']}: {found['cause']}" if found["field"] else found["cause"]
        return f"row {found['row']} (counting from 0): {cause}"
    faults = error.extra if isinstance(error.extra, list) else []
    message = "; ".join(f"{fault.get('key', 'request')}: {fault['message']}" for fault in faults)
    message = message or error.detail
    return _CLEARER.get(message, message)
