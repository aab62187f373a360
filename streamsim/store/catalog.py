"""Where a space lives: its definition, and the shards that it names."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from secrets import token_hex
from typing import Any

from streamsim.errors import DamageError, InputError, RetryableError, ServerError
from streamsim.events.precision import DEFAULT_DECIMALS, Precision, Rounding
from streamsim.events.settings import Settings
from streamsim.format.definition import FORMAT, Definition
from streamsim.format.keys import NEWCOMERS, ShardKeys, SpaceKeys, shard_tag
from streamsim.store import forcing, health
from streamsim.store.roster import Roster
from streamsim.store.scripts import Script
from streamsim.store.servers import Server
from streamsim.store.shard import Shard

_DEFINE = Script("define")
_WORKERS_REMEMBERED_MS = 86_400_000  # see `witness.py`
_NEW_MS = 600_000
_EXPECTED, _EXPECTED_MS = "expected", 30_000


def newcomers(server: Server) -> Roster:
    """The spaces that were created in the last few minutes."""
    return Roster(server.link(NEWCOMERS.decode()), NEWCOMERS)


class Catalog:
    """Where one space lives, and which settings the caller asked of it."""

    def __init__(self, server: Server, name: str, requested: Mapping[str, Any]) -> None:
        self.server = server
        self.name = name
        self.keys = SpaceKeys(name)
        self.link = server.link(self.keys.tag)
        self.workers = Roster(self.link, self.keys.workers, _WORKERS_REMEMBERED_MS)
        self.starting = Roster(self.link, self.keys.starting)
        """Workers that are still loading or compiling their kernels."""
        self.pins = Roster(self.link, self.keys.pins)
        """Whoever needs the log not to be trimmed for now."""
        self.requested = {key: value for key, value in requested.items() if value is not None}
        self.proposed = Settings.new(requested)
        """What the settings will be if this process is the one to create the space."""
        self._known: Definition | None = None
        self._shards: tuple[str, list[Shard]] = "", []

    def read_unchecked(self) -> Definition | None:
        """`read`, without requiring the settings that the caller named."""
        text = self.note("definition")
        return Definition.parse(text.encode()) if text else None

    def read(self) -> Definition | None:
        """The current definition, or `None` if the space has not been created."""
        text = self.link.call("HGET", self.keys.meta, "definition")
        known = self._known
        if text is None:
            return None
        if known is None or known.text != text:
            definition = Definition.parse(text)
            # A process that opened the space before a rebuild follows it to the new settings.
            if known is None or known.secrets[0] != definition.secrets[0]:
                definition.settings.require(self.requested, self.name)
            self._known = known = definition
        return known

    def settings(self) -> Settings:
        definition = self.read()
        return definition.settings if definition else self.proposed

    def precision(self, definition: Definition | None) -> Precision:
        """What this process holds the ratings that it sends to."""
        settings = definition.settings if definition else self.proposed
        rounding = definition.rounding if definition else Rounding.SLIGHT
        if self.requested.get("decimals") == settings.decimals:
            rounding = Rounding.ANY
        elif rounding is Rounding.NOT_TO_ZERO and settings.decimals == DEFAULT_DECIMALS:
            rounding = Rounding.SLIGHT  # it would be an odd thing to name
        return replace(settings.precision, rounding=rounding)

    def existing(self) -> Definition:
        if definition := self.read():
            return definition
        raise InputError(f"there is no space {self.name!r} at {self.server.where}; check the name")

    def note(self, name: str) -> str | None:
        """A field of `meta`."""
        text = self.link.call("HGET", self.keys.meta, name)
        return str(text, "utf-8") if text else None

    def set_note(self, name: str, text: str) -> None:
        forcing.write(self.link, [("HSET", self.keys.meta, name, text)])

    def fields_under(self, prefix: bytes | tuple[bytes, ...]) -> list[bytes]:
        """Of `meta`."""
        return [each for each in self.link.call("HKEYS", self.keys.meta) if each.startswith(prefix)]

    def remove_fields(self, fields: list[bytes]) -> None:
        if fields:
            self.link.call("HDEL", self.keys.meta, *fields)

    def has_keys(self) -> bool:
        """Whether anything was ever written to it, even before it had a definition."""
        keys = self.keys
        return bool(self.read() or self.link.call("EXISTS", keys.log, *keys.display))

    def free_bytes(self, shards: int) -> int | None:
        """What so many new shards may take together, or `None` if Redis does not say."""
        memories = filter(None, map(health.memory, self.server.links_to_all(self.keys.tag)))
        free = [max(0, memory.free_bytes) for memory in memories]
        return min(free) * min(len(free), shards) if free else None

    def retire_previous(self) -> None:
        """Finish a switch. Workers do this too, in case whoever switched died before it could."""
        if text := self.link.call("HGET", self.keys.meta, "retired"):
            for shard in self.shards(Definition.parse(text)):
                shard.retire()

    def ensure(self, settings: Settings | None = None) -> Definition:
        """The current definition, creating the space if need be."""
        while (definition := self.read()) is None:
            rounding = self.precision(None).rounding
            self.create(self.draft(settings or self.proposed, rounding, [token_hex(16)]))
        return definition

    def create(self, draft: Definition) -> Definition:
        """Make a draft the first definition. Returns another if another process was first."""
        text = self._define(b"", draft.text)
        if text != draft.text:
            for shard in self.shards(draft):
                shard.retire()
        with suppress(ServerError, RetryableError):  # then workers find it by their next scan
            newcomers(self.server).join(self.name, _NEW_MS)
        return Definition.parse(text)

    @contextmanager
    def starting_worker(self, name: str) -> Iterator[None]:
        """Say so meanwhile, unless Redis is away. That is not this worker's to report yet."""
        with ExitStack() as stack:
            with suppress(RetryableError):
                stack.enter_context(self.starting.member(name))
                self.starting.leave(_EXPECTED)
            yield

    def expect_worker(self) -> None:
        with suppress(RetryableError):
            self.starting.join(_EXPECTED, _EXPECTED_MS)

    def update_format(self, definition: Definition) -> bool:
        """Before a worker writes. Returns whether the definition must now be read again.

        From then on, the release that wrote it refuses it, instead of misreading it.
        """
        if definition.format != FORMAT:
            self._define(definition.text, definition.in_current_format())
        return definition.format != FORMAT

    def _define(self, expected: bytes, text: bytes) -> bytes:
        (stored,) = self.link.write([("EVALSHA", _DEFINE.sha, 1, self.keys.meta, expected, text)])
        return bytes(stored)

    def require_whole(self, definition: Definition) -> None:
        """Raise if a shard has vanished, other than by a drop or a rebuild."""
        alive = (shard.link.call("EXISTS", shard.keys.stamp) for shard in self.shards(definition))
        if not all(alive) and self.read() == definition:
            raise DamageError("some of its keys are missing")

    def draft(
        self,
        settings: Settings,
        rounding: Rounding,
        secrets: Sequence[str],
        old: Definition | None = None,
    ) -> Definition:
        """Start a generation. A shard is alive for as long as it has a stamp."""
        settings.precision.bounds  # noqa: B018  (raises if `decimals` cannot hold `scale`)
        health.require_safe(self.link)
        definition = Definition.new(
            settings, rounding, secrets, old.lineage if old else token_hex(8)
        )
        for shard in self.shards(definition):
            shard.link.write([shard.restamp(new=True)])
        return definition

    def shards(self, definition: Definition) -> list[Shard]:
        generation, shards = self._shards
        if generation != definition.generation:
            generation, count = definition.generation, definition.settings.shards
            all_keys = [ShardKeys(shard_tag(self.name, i, count), generation) for i in range(count)]
            sharing = math.ceil(count / self.server.primaries)
            shards = [
                Shard(index, keys, self.server.link(keys.tag), sharing)
                for index, keys in enumerate(all_keys)
            ]
            self._shards = generation, shards
        return shards
