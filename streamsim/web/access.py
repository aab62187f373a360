"""Who may do what."""

import hmac
import ipaddress
import os
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from litestar.connection import ASGIConnection
from litestar.exceptions import HTTPException
from litestar.handlers import BaseRouteHandler

from streamsim.errors import InputError
from streamsim.web.shapes import RecommendQuery

OPEN, READ = {"access": "open"}, {"access": "read"}
"""For a route's `opt`: it needs no key, or the read key will do. Any other needs the API key."""

_REVEALING = ("cosine", "adjusted_cosine", "euclidean", "msd")
"""Over one or two ratings, these measures give the ratings away."""
_DISCREET_OVERLAP = 3
_DISCREET_LENGTH = 50


@dataclass(frozen=True)
class Keys:
    api: bytes = field(default=b"", repr=False)
    read: bytes = field(default=b"", repr=False)

    @classmethod
    def from_environment(cls) -> "Keys":
        api, read = _key("STREAMSIM_API_KEY"), _key("STREAMSIM_READ_KEY")
        if read and api in (b"", read):
            raise InputError(
                "STREAMSIM_READ_KEY restricts nothing unless STREAMSIM_API_KEY is another key"
            )
        return cls(api, read)

    def guard(
        self, connection: ASGIConnection[Any, Any, Any, Any], handler: BaseRouteHandler
    ) -> None:
        headers, access = dict(connection.scope["headers"]), handler.opt.get("access")
        restricted = False
        if not self.api:
            _require_local(headers, page=access == "open")
        elif access != "open":
            restricted = not self._has_api_key(headers)
            if restricted and access != "read":
                message = "the read key is only for similarities and rankings"
                raise HTTPException(message, status_code=403)
        connection.scope["state"]["restricted"] = restricted
        # A page from elsewhere can send a form or plain text without the browser asking us first.
        media_type = headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
        if "data" in handler.parsed_fn_signature.parameters and media_type != b"application/json":
            raise HTTPException("send JSON, with Content-Type: application/json", status_code=415)

    def _has_api_key(self, headers: dict[bytes, bytes]) -> bool:
        """Or else the read key. A request with neither is refused."""
        scheme, _, key = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() == b"bearer":
            if hmac.compare_digest(key.strip(), self.api):
                return True
            if self.read and hmac.compare_digest(key.strip(), self.read):
                return False
        message = "send a valid key, as Authorization: Bearer KEY"
        raise HTTPException(message, status_code=401, headers={"WWW-Authenticate": "Bearer"})


def least_overlap(scope: Any, metric: str | None, asked: int) -> int:
    discreet = scope["state"]["restricted"] and metric in _REVEALING
    return max(asked, _DISCREET_OVERLAP) if discreet else asked


def require_discreet(asked: RecommendQuery) -> None:
    """What a long or filtered list leaves out is what its user has rated."""
    probing = asked.among is not None or asked.exclude or asked.offset + asked.k > _DISCREET_LENGTH
    probing = probing or asked.include_rated
    if asked.metric in _REVEALING or (asked.user is not None and probing):
        message = (
            f"the read key gets a user's first {_DISCREET_LENGTH} items, with no among, exclude "
            f"or include_rated, and cannot recommend by {', '.join(_REVEALING)}"
        )
        raise HTTPException(message, status_code=403)


@lru_cache(64)
def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _key(variable: str) -> bytes:
    return os.fsencode(os.environ.get(variable, "").strip())


def _require_local(headers: dict[bytes, bytes], *, page: bool) -> None:
    """With no key, refuse what a browser sends for another site, or through a rebound name."""
    host = headers.get(b"host", b"localhost")
    try:
        local = is_loopback(urlsplit(b"//" + host).hostname.decode())  # type: ignore[union-attr]
    except (ValueError, AttributeError):
        local = False
    same_origin = headers.get(b"origin", b"http://" + host) == b"http://" + host
    linked = headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site") and not page
    if not local or not same_origin or linked:
        message = (
            "with no API key, only this machine's own address is served; set STREAMSIM_API_KEY"
        )
        raise HTTPException(message, status_code=403)
