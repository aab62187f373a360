"""Finding users or items by part of an id or a label."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from streamsim.events.ids import MAX_ID_BYTES, Kind, composed
from streamsim.query.view import View
from streamsim.store.hashes import scan

MOST_SCANNED = 100_000
"""Past this many ids, or labels, only an exact id is sure to be found."""

_CANDIDATES = 500


class Match(NamedTuple):
    id: str
    label: str | None
    ratings: int


def _folded(text: bytes) -> str:
    return normalize("NFC", text.decode()).casefold()


def search(view: View, kind: Kind, text: str, k: int) -> list[Match]:
    """An exact id first, and then the most rated. Case is ignored."""
    reader, catalog = view.readers[0], view.catalog
    exact = composed(text.encode(errors="replace"))
    wanted = _folded(exact)

    def matching() -> Iterator[bytes]:
        if 0 < len(exact) <= MAX_ID_BYTES:
            yield exact
        labels = islice(scan(catalog.link, catalog.keys.labels[kind]), MOST_SCANNED)
        yield from (name for name, label in labels if wanted in _folded(label))
        ordinals = islice(scan(reader.shard.link, reader.shard.keys.ordinals[kind]), MOST_SCANNED)
        yield from (name for name, _ in ordinals if wanted in _folded(name))

    names = list(dict.fromkeys(islice(matching(), max(k, _CANDIDATES))))
    ordinals = reader.ordinals(kind, names)
    known = {
        name: ordinal for name, ordinal in zip(names, ordinals, strict=True) if ordinal is not None
    }
    counts = reader.totals(kind, np.array(list(known.values()), int))["count"].tolist()
    rated = ((name != exact, -n, name) for name, n in zip(known, counts, strict=True) if n)
    ranked = sorted(rated)[:k]
    labels = view.labels(kind, [name for _, _, name in ranked])
    return [
        Match(name.decode(), label, -n) for (_, n, name), label in zip(ranked, labels, strict=True)
    ]
