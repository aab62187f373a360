"""A space's definition, stored in Redis so that no two processes can disagree about it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from secrets import token_hex

from streamsim.errors import FormatError
from streamsim.events.precision import Precision, Rounding
from streamsim.events.settings import Settings

FORMAT = 2
"""Format 1 differs only in what it lacks. `docs/architecture.md` says what that is."""


@dataclass(frozen=True)
class Definition:
    settings: Settings
    rounding: Rounding
    generation: str
    """Part of every shard's keys. Random, so that none comes back after a drop."""
    secrets: tuple[str, ...]
    """The keys of the hashes that stand for erased ids. New erasures use the first."""
    lineage: str = ""
    """Kept through a rebuild or a replacement, but not through a drop."""
    format: int = FORMAT
    text: bytes = b""
    """As it is stored. Another release may write the same definition in other words."""

    @classmethod
    def new(
        cls, settings: Settings, rounding: Rounding, secrets: Sequence[str], lineage: str
    ) -> "Definition":
        stored = {
            "format": FORMAT,
            "settings": asdict(settings),
            "rounding": rounding,
            "generation": token_hex(4),
            "secret": secrets[0],
            "more_keys": secrets[1:],
            "lineage": lineage,
        }
        return cls.parse(json.dumps(stored).encode())

    @classmethod
    def parse(cls, text: bytes) -> "Definition":
        stored = json.loads(text)
        if stored["format"] not in (1, FORMAT):
            raise FormatError(
                f"the space is stored in format {stored['format']}, and this release knows only "
                f"formats 1 and {FORMAT}; upgrade streamsim"
            )
        return cls(
            Settings(**stored["settings"]),
            Rounding(stored.get("rounding", Rounding.NOT_TO_ZERO)),
            stored["generation"],
            (stored["secret"], *stored.get("more_keys", ())),
            stored.get("lineage", stored["secret"]),
            stored["format"],
            text,
        )

    def in_current_format(self) -> bytes:
        return json.dumps(json.loads(self.text) | {"format": FORMAT}).encode()

    @cached_property
    def precision(self) -> Precision:
        """What the ratings in the log are held to."""
        return replace(self.settings.precision, rounding=self.rounding)
