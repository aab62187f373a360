"""Finding users or items by the words of an id or a label."""

import re
import threading
import time
from functools import partial
from typing import NamedTuple

import numpy as np

from streamsim.events.columns import Array
from streamsim.events.ids import Kind, composed
from streamsim.query.ranking import at_least_kth, best, if_positive
from streamsim.query.view import View
from streamsim.query.words import Texts, folded
from streamsim.store.hashes import scan_hash

_MOST_WORDS = 12
_MOST_PARTS = 8
_SHORTLIST = 500
# Counts of this many ids or more are reused, for so many times as long as they took to read.
_MANY_IDS, _REUSE_FACTOR = 50_000, 200


class Match(NamedTuple):
    id: str
    label: str | None
    ratings: int


class _Part(NamedTuple):
    ordinals: Array
    texts: Texts


class _Index:
    """Every id with its label, in this process. A change of a label voids the view, and this."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._parts: list[_Part] = []
        self._labels: dict[bytes, bytes] | None = None
        self._seen = 0, 0  # how many ordinals had been issued, and how many were free
        self._nameless: list[int] = []

    def parts(self, view: View, kind: Kind) -> list[_Part]:
        """The ids that are new since the last call make a new part. Small ones are merged."""
        reader = view.readers[0]
        with self._lock:
            if self._labels is None:
                self._labels = scan_hash(view.catalog.link, view.catalog.keys.labels[kind])
            if (now := reader.issuance(kind)) == self._seen:
                return self._parts
            kept = self._parts if len(self._parts) < _MOST_PARTS else self._parts[:1]
            wanted = [each for part in self._parts[len(kept) :] for each in part.ordinals.tolist()]
            if len(wanted) > max(_MANY_IDS, len(kept[0].ordinals) // 10 if kept else 0):
                wanted, kept = [*kept[0].ordinals.tolist(), *wanted], []
            wanted += [*self._nameless, *range(self._seen[0], now[0])]
            names = reader.ask(reader.reads.names(kind, wanted))
            named, label = np.fromiter(map(bool, names), bool, len(names)), self._labels.get
            texts = Texts(b"%b %b" % (name, label(name, b"")) for name in names if name)
            ordinals = np.array(wanted, int)
            self._parts = [*kept, _Part(ordinals[named], texts)]
            self._nameless, self._seen = ordinals[~named].tolist(), now
            return self._parts


def search(view: View, kind: Kind, text: str, k: int) -> list[Match]:
    """An exact id first, and then the most rated."""
    reader, exact = view.readers[0], composed(text.encode(errors="replace"))
    first = reader.known_ordinals(kind, [exact])
    found = _ranked(view, kind, first, k)
    if len(found) < k:
        others = _shortlist(view, kind, _matching(view, kind, text), k + _SHORTLIST)
        found += _ranked(view, kind, np.setdiff1d(others, first), k - len(found))
    return found


def _matching(view: View, kind: Kind, text: str) -> Array | None:
    """`None` stands for all. "wall-e" is one word if that finds any, and else two."""
    if not text.strip():
        return None
    index: _Index = view.indexes.setdefault(kind, _Index())
    parts, found = index.parts(view, kind), np.empty(0, int)
    spaced = re.sub(r"[\W_]", " ", composed(text.encode(errors="replace")).decode())
    for words in dict.fromkeys(
        tuple(folded(each).split()[:_MOST_WORDS]) for each in (text, spaced)
    ):
        if words and parts and not len(found):
            found = np.concatenate(
                [ordinals[texts.with_all([*words])] for ordinals, texts in parts]
            )
    return found


def _shortlist(view: View, kind: Kind, ordinals: Array | None, count: int) -> Array:
    """About the most rated of them, by counts that may be a few seconds old."""
    if ordinals is not None and len(ordinals) <= count:
        return ordinals
    weights = view.kept.get(("weights", kind), partial(_weights, view, kind))
    if ordinals is None:
        return at_least_kth(weights, count)
    return ordinals[at_least_kth(weights.take(ordinals, mode="clip"), count)[:count]]


def _weights(view: View, kind: Kind) -> tuple[Array, float]:
    """Each ordinal's number of ratings, with ties broken."""
    reader, started = view.readers[0], time.monotonic()
    counts = reader.ask(reader.reads.all_totals(kind))["count"]
    weights = counts - np.arange(len(counts)) / 2**32
    return weights, _REUSE_FACTOR * (time.monotonic() - started) * (len(counts) >= _MANY_IDS)


def _ranked(view: View, kind: Kind, ordinals: Array, k: int) -> list[Match]:
    reader = view.readers[0]
    counts = reader.totals(kind, ordinals)["count"]
    chosen, names = best(reader, kind, ordinals, if_positive(counts), k)
    found = map(bytes.decode, names), view.labels(kind, names), counts.take(chosen).tolist()
    return list(map(Match, *found))
