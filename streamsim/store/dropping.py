"""Removing a space. It needs neither the log nor a lease, so it works when memory is full."""

from contextlib import suppress

from streamsim.errors import FormatError, ServerError
from streamsim.format.definition import Definition
from streamsim.store import generations, scrubbing
from streamsim.store.catalog import Catalog, newcomers
from streamsim.store.scripts import Script

_DROP = Script("drop")


def drop(catalog: Catalog) -> bool:
    """Returns whether there was anything to remove."""
    # Listed first, because a producer may start the space afresh at any moment after this.
    doomed = generations.find(catalog)
    keys = catalog.keys
    own = keys.meta, keys.log, keys.clock, *keys.display
    text, removed = catalog.link.call("EVALSHA", _DROP.sha, len(own), *own)
    with suppress(FormatError):
        if text:  # a rebuild may have switched to a generation that is not in the list
            definition = Definition.parse(text)
            doomed[definition.generation] = {each.keys.tag for each in catalog.shards(definition)}
    generations.delete(catalog, doomed)
    with suppress(ServerError):
        newcomers(catalog.server).leave(catalog.name)
    if catalog.server.private:
        scrubbing.rewrite_files(catalog.link)
    return bool(removed or doomed)
