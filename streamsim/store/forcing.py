"""Writing although memory is full, for the few things that must go on then."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import hiredis

from streamsim.errors import OverloadedError
from streamsim.store.link import Buffer, Link
from streamsim.store.requests import Command, counted_words
from streamsim.store.scripts import Script
from streamsim.store.writes import APPEND

_FORCE = Script("force")


def write(link: Link, commands: Sequence[Command]) -> list[Any]:
    """For small commands that are harmless to repeat."""
    try:
        return link.write(commands)
    except OverloadedError:
        return force(link, commands, once=False)


def force(link: Link, commands: Sequence[Command], *, once: bool) -> list[Any]:
    keys = _keys(commands)
    call = "EVALSHA", _FORCE.sha, len(keys), *keys, "", "", *counted_words(commands)
    (replies,) = link.write([call], once=once)
    for reply in replies:
        if isinstance(reply, Exception):
            raise link.translate(reply)
    return list(replies)


def slice_command(state: bytes, owner: bytes, serial: int, encoded: Iterable[Buffer]) -> Command:
    """What takes the place of a slice's transaction, with the same checks and the same reply."""
    commands = list(_decoded(encoded))
    keys = state, *_keys(commands)
    return "EVAL", _FORCE.source, len(keys), *keys, owner, serial, *counted_words(commands)


def _keys(commands: Iterable[Sequence[Any]]) -> set[bytes]:
    """A script must declare them, or a cluster may refuse it halfway."""
    places = {b"MSET": slice(1, None, 2), b"UNLINK": slice(1, None)}
    return {key for command in commands for key in command[places.get(command[0], slice(1, 2))]}


def _decoded(encoded: Iterable[Buffer]) -> Iterator[Sequence[bytes]]:
    reader = hiredis.Reader()
    reader.feed(b"".join(encoded))
    while command := reader.gets():
        if command[0] != b"EVAL":  # a script cannot call another, so those are spelt out
            yield command
            continue
        is_append = command[1] == APPEND.source
        opening, words = (
            ([b"APPEND"], command[3:]) if is_append else ([b"SETRANGE", command[3]], command[4:])
        )
        half = len(words) // 2
        yield from ([*opening, *pair] for pair in zip(words[:half], words[half:], strict=True))
