"""A read as a value: its commands, and how to parse their replies.

It does not send itself, so a blocking client, an asynchronous one and a fenced worker can share it.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, islice
from operator import itemgetter
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

Command: TypeAlias = tuple[Any, ...]
T = TypeVar("T")

_FIELDS_A_COMMAND = 2000  # more would hold up other clients


class Request(NamedTuple, Generic[T]):
    commands: Sequence[Any]
    """Each is a `Command` or, for a worker's session, `Encoded`."""
    parse: Callable[[list[Any]], T]


def single(command: Command, parse: Callable[[Any], T] | None = None) -> Request[T]:
    return Request((command,), (lambda replies: parse(replies[0])) if parse else itemgetter(0))


def together(*requests: Request[Any]) -> Request[list[Any]]:
    """In one round trip."""

    def parse(replies: list[Any]) -> list[Any]:
        remaining = iter(replies)
        return [each.parse(list(islice(remaining, len(each.commands)))) for each in requests]

    return Request([command for each in requests for command in each.commands], parse)


def at_once(*requests: Request[Any]) -> Request[list[Any]]:
    """With no write in between."""
    commands, parse = together(*requests)
    return Request([("MULTI",), *commands, ("EXEC",)], lambda replies: parse(replies[-1]))


def fields(
    key: bytes, wanted: Sequence[object], parse: Callable[[Any], T] | None = None
) -> Request[list[Any]]:
    """Of a hash. Without `parse`, one that is missing is `None`."""
    starts = range(0, len(wanted), _FIELDS_A_COMMAND)
    commands = [("HMGET", key, *wanted[at : at + _FIELDS_A_COMMAND]) for at in starts]
    flat = chain.from_iterable
    return Request(
        commands, lambda replies: list(map(parse, flat(replies)) if parse else flat(replies))
    )


def pairs(flat: Iterable[Any]) -> dict[Any, Any]:
    """A reply of alternating fields and values, as a dict."""
    values = iter(flat)
    return dict(zip(values, values, strict=True))


def counted_words(lists: Sequence[Sequence[Any]]) -> list[Any]:
    """Several lists as a script's arguments: for each, how many words it has, and then those."""
    return [word for words in lists for word in (len(words), *words)]
