"""Following a pair. It blocks on the shard's `progress`, so Redis keeps nothing for it."""

from collections.abc import Iterator

from streamsim.events.ids import Kind
from streamsim.query.pairs import Similarity, similarity
from streamsim.query.scoring import Comparison
from streamsim.query.view import View, Viewer

_BLOCK_MS = 1000  # a rebuild or a drop does not end the wait, and is noticed after this
_BLOCK_UNTIL_CREATED_MS = 100


class Watch(Iterator[Similarity]):
    """The present similarity, and then each change. A slow reader skips to the latest."""

    def __init__(self, viewer: Viewer, kind: Kind, a: bytes, b: bytes, asked: Comparison) -> None:
        self._viewer, self._pair = viewer, (kind, a, b, asked)
        self._generation = self._position = ""
        self._given: Similarity | None = None
        self._closed = False
        self._latest: Similarity = viewer.run(self._read)

    def __next__(self) -> Similarity:
        while not self._closed:
            if found := self.wait_briefly():
                return found
        raise StopIteration

    def wait_briefly(self) -> Similarity | None:
        """The next, or `None` if there is none after one batch or about a second."""
        if self._given is not None:
            self._latest = self._viewer.run(self._read)
        changed, self._given = self._latest != self._given, self._latest
        return self._latest if changed else None

    def close(self) -> None:
        """End the iteration, within a second if another thread is waiting in it."""
        self._closed = True

    def _read(self, view: View) -> Similarity:
        reader, position = view.reader_of(self._pair[1]), None
        if view.definition.generation == self._generation:
            block_ms = _BLOCK_MS if view.exists else _BLOCK_UNTIL_CREATED_MS
            if (position := reader.shard.await_batch(block_ms, self._position)) is None:
                reader.ask(reader.reads.serial)  # which raises if the view is stale
                return self._latest
        # The position is from before the read, so no later batch can be missed.
        position = position or reader.ask(reader.reads.checkpoint).state.position
        found = similarity(view, *self._pair)
        self._generation, self._position = view.definition.generation, position
        return found
