"""A space's settings."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypedDict

from streamsim.errors import InputError, SettingsError, quote
from streamsim.events.ids import KINDS, Kind
from streamsim.events.options import choice, whole
from streamsim.events.precision import DECIMALS, DEFAULT_DECIMALS, Precision, to_decimal
from streamsim.events.times import Duration, to_seconds

MAX_SHARDS = 256


class Requested(TypedDict, total=False):
    """Settings as a caller names them. One that is left out, or `None`, is not insisted on."""

    compare: str | None
    decimals: int | None
    scale: tuple[float, float] | None
    shards: int | None
    window: Duration | None
    repeats: str | None


@dataclass(frozen=True)
class Settings:
    compare: str = "users"
    """Whose pairs are kept: "users", "items" or "both"."""
    decimals: int = DEFAULT_DECIMALS
    """Ratings are rounded to this many places, and may be 2,000,000 such steps from zero."""
    scale: tuple[float, float] | None = None
    """The lowest and highest valid rating."""
    shards: int = 1
    """How many parts the pairs are divided into. Each can have its own worker and server."""
    window: float | None = None
    """Only ratings count that are later than the newest event's time, less this many seconds."""
    repeats: str = "replace"
    """What a further rating of an item does to its user's last: "replace" it, or "add" to it."""

    @classmethod
    def new(cls, requested: Mapping[str, Any]) -> "Settings":
        """Those of a new space. Where repeats add up, `decimals` leaves room for large counts."""
        settings = cls().changed(requested)
        counts = settings.adds and not settings.scale and requested.get("decimals") is None
        return replace(settings, decimals=0) if counts else settings

    def __post_init__(self) -> None:
        choice("compare", self.compare, ("users", "items", "both"))
        for name, valid in ("decimals", DECIMALS), ("shards", range(1, MAX_SHARDS + 1)):
            object.__setattr__(self, name, whole(name, getattr(self, name), valid[0], valid[-1]))
        if self.scale is not None:
            object.__setattr__(self, "scale", _checked_scale(self.scale))
        if self.window is not None:  # "none" is how `rebuild` is told to lift it
            seconds = None if str(self.window) == "none" else to_seconds("window", self.window)
            object.__setattr__(self, "window", seconds)
        choice("repeats", self.repeats, ("replace", "add"))

    @cached_property
    def kinds(self) -> tuple[Kind, ...]:
        return tuple(kind for kind in KINDS if self.compare in (kind.plural, "both"))

    @cached_property
    def timed_kind(self) -> Kind:
        """The features by which amounts are kept, and by which the oldest ratings are found."""
        return self.kinds[-1].other

    @property
    def adds(self) -> bool:
        return self.repeats == "add"

    @property
    def window_ms(self) -> int:
        """0 if there is no window."""
        return round(1000 * (self.window or 0))

    @cached_property
    def precision(self) -> Precision:
        return Precision(self.decimals, self.scale, adds=self.adds)

    def changed(self, requested: Mapping[str, Any]) -> "Settings":
        known = [field.name for field in fields(self)]
        if unknown := requested.keys() - known:
            raise InputError(f"{min(unknown)} is not a setting; they are {', '.join(known)}")
        return replace(self, **{name: v for name, v in requested.items() if v is not None})

    def require(self, requested: Mapping[str, Any], space: str) -> None:
        """Raise unless these stored settings are the ones that a caller asked for."""
        wanted = self.changed(requested)
        for name in requested:
            if (stored := getattr(self, name)) != getattr(wanted, name):
                raise SettingsError(
                    f"the space {space!r} has {name}={stored!r}, not {getattr(wanted, name)!r}; "
                    f"leave {name} out, use another space, or change it with `streamsim rebuild`"
                )


def _checked_scale(scale: Any) -> tuple[float, float] | None:
    if isinstance(scale, tuple) and not scale:
        return None  # how `rebuild` is told to lift it
    try:
        low, high = (float(to_decimal(end)) for end in scale)
        if low < high and not isinstance(scale, str):
            return low, high
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"scale must be the lowest and the highest rating, such as (1, 5), not {quote(scale)}"
    )
