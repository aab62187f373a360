"""Removing what is left of erased ids, once their erasure has been applied.

That is in the log, in the copy that a rebuild left when it died, and in the private server's
append-only file. Two positions in `meta` say what is due, so any process can finish the job:
the log must be trimmed up to `erased_until`, and has been scrubbed up to `scrubbed_until`.
"""

import logging
import threading
import time
from weakref import WeakKeyDictionary

from streamsim.errors import RetryableError, ServerError, StreamsimError
from streamsim.format.positions import START, order
from streamsim.store import generations, health
from streamsim.store.catalog import Catalog
from streamsim.store.link import Link
from streamsim.store.log import Log

_GATHER_SECONDS = 1.0  # erasures often come together
_REST_SECONDS = 20.0  # between rewrites, each of which writes all the data
_POLL_SECONDS = 0.02

_threads: WeakKeyDictionary[Catalog, threading.Thread] = WeakKeyDictionary()


def note_erasure(catalog: Catalog, spacer: str) -> None:
    """`spacer` is the position of one that follows it in the log."""
    catalog.set_note("erased_until", spacer)


def scrub(catalog: Catalog) -> bool:
    """Do all that can be done for now. Returns whether nothing is left."""
    erased_until, scrubbed_until = _progress(catalog)
    if order(scrubbed_until) >= order(erased_until):
        return True
    log = Log(catalog)
    if definition := catalog.read():
        log.trim_for(definition)
    first = log.extent().first or erased_until
    if order(first) <= order(scrubbed_until) or generations.builders(catalog):
        return False
    generations.clear_abandoned(catalog)
    if catalog.server.private:
        rewrite_files(catalog.link)
    if definition and catalog.read() == definition:
        catalog.set_note("scrubbed_until", first)
    return order(first) >= order(erased_until)


def scrub_soon(catalog: Catalog) -> None:
    """From a thread, if anything is due. A process that is exiting does it at once."""
    running = _threads.get(catalog)
    if not (running and running.is_alive()) and _is_due(catalog):
        thread = threading.Thread(target=_keep_scrubbing, args=(catalog,), daemon=False)
        thread.start()
        _threads[catalog] = thread


def rewrite_files(link: Link) -> None:
    """Have Redis write its append-only file afresh from what it holds now, and wait for that."""
    while True:
        before = _await_rewrite(link)
        try:
            link.call("BGREWRITEAOF")
        except ServerError as error:
            if "in progress" in str(error):
                continue
            raise
        after = _await_rewrite(link)
        if after["aof_last_bgrewrite_status"] != "ok":
            raise ServerError(
                "the private server could not rewrite its files, so they still have what was "
                "deleted; free some disk space, and run the command again"
            )
        if after["run_id"] == before["run_id"]:
            return


def _await_rewrite(link: Link) -> dict[str, str]:
    while True:
        info = health.info(link, "server", "persistence")
        if info["aof_rewrite_in_progress"] == info["aof_rewrite_scheduled"] == "0":
            return info
        time.sleep(_POLL_SECONDS)


def _keep_scrubbing(catalog: Catalog) -> None:
    pause = threading.main_thread().join
    try:
        pause(_GATHER_SECONDS)
        while _is_due(catalog):
            before = _progress(catalog)
            scrub(catalog)
            if _progress(catalog) == before:
                return  # whoever holds it up will ask again
            pause(_REST_SECONDS if catalog.server.private else _GATHER_SECONDS)
    except RetryableError:
        pass  # it is still due, so the next worker or `wait` takes it up
    except StreamsimError as error:
        logging.getLogger("streamsim").warning("An erasure is not finished: %s", error)
        pause(_REST_SECONDS)


def _is_due(catalog: Catalog) -> bool:
    erased_until, scrubbed_until = _progress(catalog)
    return order(scrubbed_until) < order(erased_until)


def _progress(catalog: Catalog) -> list[str]:
    stored = catalog.link.call("HMGET", catalog.keys.meta, "erased_until", "scrubbed_until")
    return [position.decode() if position else START for position in stored]
