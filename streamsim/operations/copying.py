"""What a job that copies a space in use has to guard against, however long it stalls."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from secrets import token_hex

from streamsim.errors import DamageError, OverloadedError, OvertakenError, UnavailableError
from streamsim.format.definition import Definition
from streamsim.format.positions import START, order
from streamsim.format.state import Halt, State
from streamsim.store import health, scrubbing
from streamsim.store.catalog import Catalog
from streamsim.store.log import Log
from streamsim.store.shard import Shard


@contextmanager
def pinning(catalog: Catalog) -> Iterator[None]:
    """Keep the log from being trimmed. The pin lapses in a stall, so a replay must check."""
    with ExitStack() as stack:
        with suppress(OverloadedError):  # the disk is full, so nothing is being trimmed either
            stack.enter_context(catalog.pins.member(f"copy:{token_hex(4)}"))
        yield
    scrubbing.scrub_soon(catalog)  # the pin may have held an erasure up


@contextmanager
def one_history(catalog: Catalog, definition: Definition) -> Iterator[None]:
    """Raise at the end if what was read may be from two generations, or two pasts of a server.

    Mixing those can look like any kind of damage, so this takes the place of other errors.
    """
    links = {catalog.link, *(shard.link for shard in catalog.shards(definition))}
    histories = {link: health.history(link) for link in links}

    def check() -> None:
        if catalog.read_unchecked() != definition:
            raise OvertakenError("the space was rebuilt or dropped meanwhile; try again")
        if any(health.history(link) != history for link, history in histories.items()):
            raise OvertakenError("Redis restarted or failed over meanwhile; try again")

    try:
        yield
    except UnavailableError:
        raise
    except Exception:
        check()
        raise
    check()


def leader(catalog: Catalog, definition: Definition) -> Shard:
    """The shard that has come furthest, which is the one to copy."""
    return max(catalog.shards(definition), key=lambda shard: order(shard.read_state().position))


def require_counted(catalog: Catalog, definition: Definition, shard: Shard) -> None:
    """Raise if the shard's state is gone, and with it the count that shows a copy to be whole."""
    applied = Log(catalog).applied(definition)[shard.index]
    position = shard.read_state().position
    vanished = position == START and not shard.link.ask(shard.reads.stamp)
    if vanished or order(position) < order(applied):
        raise DamageError("its count of ratings is gone, so any number of them may be")


def sound_until(catalog: Catalog, definition: Definition, shard: Shard, state: State) -> str:
    """A shard's position or, if Redis ran half of a commit, one from before that."""
    if state.lost == Halt.DAMAGED:
        return Log(catalog).applied(definition)[shard.index]
    return state.position
