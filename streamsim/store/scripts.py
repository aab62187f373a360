"""The Lua scripts, which live in `lua/`."""

from functools import cached_property
from hashlib import sha1
from pathlib import Path
from string import Template
from typing import ClassVar


class Script:
    """A script whose `$NAME` placeholders are filled in from the module that owns the layout."""

    known: ClassVar[list["Script"]] = []

    def __init__(self, name: str, **constants: int) -> None:
        self._path = Path(__file__).with_name("lua") / f"{name}.lua"
        self._constants = constants
        self.known.append(self)

    @classmethod
    def loading(cls) -> list[tuple[str, str, bytes]]:
        """The commands that load them all."""
        return [("SCRIPT", "LOAD", each.source) for each in cls.known]

    @cached_property
    def source(self) -> bytes:
        return Template(self._path.read_text("utf-8")).substitute(self._constants).encode()

    @cached_property
    def sha(self) -> bytes:
        return sha1(self.source, usedforsecurity=False).hexdigest().encode()
