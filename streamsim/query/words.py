"""Finding words among many short texts, ignoring case, accents and punctuation."""

import string
import unicodedata
from collections.abc import Iterable

import numpy as np

from streamsim.events.columns import Array

_END = b"\xff"  # of a text; never part of UTF-8
_ASCII_PUNCTUATION = bytes(c for c in range(128) if unicodedata.category(chr(c))[0] == "P")
_LOWER = bytes.maketrans(string.ascii_uppercase.encode(), string.ascii_lowercase.encode())
_FEW_TEXTS = 20_000
_PADDING = 256


class _Plainer(dict[int, str]):
    """A table for `str.translate`, which fills itself. It starts with what Unicode keeps whole."""

    def __missing__(self, code: int) -> str:
        self[code] = "" if unicodedata.category(chr(code))[0] in "MP" else chr(code)
        return self[code]


_PLAINER = _Plainer(str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"}))


def folded(text: str) -> bytes:
    """
    >>> folded("WALL·E"), folded("Léon: The Professional")
    (b'walle', b'leon the professional')
    """
    return (
        unicodedata.normalize("NFKD", text).casefold().translate(_PLAINER).encode(errors="replace")
    )


class Texts:
    """They are folded, and laid end to end."""

    def __init__(self, texts: Iterable[bytes]) -> None:
        each = (text if text.isascii() else folded(text.decode()) for text in texts)
        self._text = _END.join([*each, bytes(_PADDING)]).translate(_LOWER, _ASCII_PUNCTUATION)
        self._bytes = np.frombuffer(self._text, np.uint8)
        self._ends = np.flatnonzero(self._bytes == _END[0])
        self._starts = np.append(0, self._ends[:-1] + 1)[: len(self._ends)]
        self._frequency = np.bincount(self._bytes[:: 1 + len(self._text) // 100_000], minlength=256)

    def with_all(self, words: list[bytes]) -> Array:
        """The indexes of those that contain every word, even as part of another."""
        found = np.arange(len(self._ends))
        for word in sorted(
            set(words), key=lambda word: self._frequency[list(word)].min() / len(word)
        ):
            if len(found) > _FEW_TEXTS and len(word) <= _PADDING:
                found = found[self._contain(word)[found]]
            else:
                spans = zip(self._starts[found].tolist(), self._ends[found].tolist(), strict=True)
                found = found[np.array([self._text.find(word, *span) >= 0 for span in spans], bool)]
        return found

    def _contain(self, word: bytes) -> Array:
        """Its two rarest bytes are looked for everywhere, and the others only where those are."""
        size, order = len(self._bytes) - _PADDING, self._frequency[list(word)].argsort().tolist()
        here = self._bytes[order[0] :][:size] == word[order[0]]
        if len(word) == 1:
            return np.logical_or.reduceat(here, self._starts)
        here &= self._bytes[order[1] :][:size] == word[order[1]]
        (places,) = here.nonzero()
        for at in order[2:]:
            places = places[self._bytes[at:].take(places) == word[at]]
        found = np.zeros(len(self._ends), bool)
        found[self._ends.searchsorted(places)] = True
        return found
