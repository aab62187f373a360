"""The layout of a page, and how readers take it apart.

A page holds one row's sums against the partners from `lo` up to `hi`, in two strings:

    base:  header | directory | cells | singles
    tail:  entries

A *cell* is (partner, n, Σx, Σy, Σx², Σy², Σxy) for a partner with n > 1. Its fields are packed bit
to bit, each as wide as the page needs, and it is padded to whole bytes. An *entry* is
(partner, 2x + removed, y): one shared rating that was added or removed. A *single* is an entry
that is all there is to a partner. Cells and singles are sorted by partner; the tail is in order
of arrival. Ratings are stored divided by the page's `factor`. All is little-endian.

The directory has a *signpost* for every 64th partner, counting cells and singles together.

The kernels in `fold.py`, `tails.py` and `accumulate.py` write and read pages too, and `pair.lua`
cuts them up. `tests/format/test_contracts.py` holds them all to this layout.
"""

import struct
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamsim.events.columns import Array
from streamsim.measures.sums import NO_SUMS, Sums

HEADER = np.dtype(
    [
        ("hi", "<u4"),
        ("cells", "<u2"),
        ("singles", "<u2"),
        ("factor", "<u4"),  # 0 while every rating is zero
        ("widths", "i1", 7),  # of each field of a cell, as a key of `BITS`; negative if signed
        ("rating_width", "u1"),  # the bytes in each of an entry's two signed ratings
        ("cell_size", "u1"),
    ]
)
SIGNPOST = np.dtype([("partner", "<u4"), ("singles_before", "<u2")])
BLOCK_CELLS = 64
MAX_PAGE_CELLS = 4096
NO_LIMIT = 2**32 - 1
"""The `hi` of a row's last page."""

IN_BITS = 8
"""A width up to this counts bytes, as all do in format 1. A greater one is this plus its bits."""
BITS = np.array([8 * w if w <= IN_BITS else w - IN_BITS for w in range(129)])
MOST_PACKED_BITS = 56
"""If a field is wider, all take whole bytes, so that each can still be read as one word."""

_AT = {name: field[1] for name, field in (HEADER.fields or {}).items()}
_EXTENT = struct.Struct("<IHH")
_WORD = np.dtype("<i8")
_SUM_ROWS = np.arange(1, 7)[:, None]
_PARTNER_CODES, _RATING_CODES = {2: "H", 4: "I"}, {1: "b", 2: "h", 4: "i"}

FOR_LUA = {
    "HEADER": HEADER.itemsize,
    "SIGNPOST": SIGNPOST.itemsize,
    "BLOCK": BLOCK_CELLS,
    "PREFIX": HEADER.itemsize + SIGNPOST.itemsize * (MAX_PAGE_CELLS // BLOCK_CELLS),
    **{name.upper(): offset + 1 for name, offset in _AT.items()},
}
"""The sizes and offsets that `pair.lua` needs."""


Route: TypeAlias = tuple[int, ...]
"""The first partner of each of a row's pages. Only a row that was split stores one."""

WHOLE: Route = (0,)


class Row(NamedTuple):
    """An entity's sums against each of its partners, in no particular order."""

    partners: NDArray[np.int64]
    sums: Sums

    def take(self, which: NDArray[Any]) -> "Row":
        return Row(self.partners[which], self.sums.take(which))


class _Form:
    """How to read a page, from the part of its header that many pages share."""

    def __init__(self, description: bytes) -> None:
        header = np.frombuffer(bytes(_AT["factor"]) + description, HEADER)[0]
        self.factor, self.cell_size = int(header["factor"]), int(header["cell_size"])
        widths = header["widths"].tolist()
        codes = _PARTNER_CODES[widths[0]] + 2 * _RATING_CODES[header["rating_width"]]
        self.entry = struct.Struct(f"<{codes}")
        self.entry_dtype = np.dtype([("", f"<{code}") for code in codes])

        bits = BITS[np.abs(widths)].tolist()
        *starts, _ = accumulate(bits, initial=0)
        masks = [(1 << count) - 1 for count in bits]
        signs = [(width < 0) << count - 1 for width, count in zip(widths, bits, strict=True)]
        self.sums = list(zip(starts, masks, signs, strict=True))[1:]
        """For one cell as an integer: where each sum starts, its mask, and any sign bit."""

        # For all cells at once, each field is read as the word that ends with its last byte.
        self.last_bytes = (np.add(starts, bits) - 1) // 8
        self.shifts = (starts - 8 * (self.last_bytes - 7))[:, None]
        self.masks, self.signs = np.array([masks, signs], np.uint64).view(np.int64)[:, :, None]
        self.is_signed = any(signs)
        self.scales = self.factor ** np.array([[1], [1], [2], [2], [2]])


_form = lru_cache(maxsize=4096)(_Form)


def tag(x: int, removed: int) -> int:
    """An entry's second field. The kernels compile this and `untag` as they are."""
    return 2 * x + removed


def untag(tagged: Any) -> tuple[Any, Any]:
    """The entry's sign and its x, for one field or an array of them."""
    return 1 - 2 * (tagged & 1), tagged >> 1


def rating_width(peak: float) -> int:
    """The bytes that an entry needs for a rating and its removal bit."""
    return 1 if peak < 2**6 else 2 if peak < 2**14 else 4


def pack_route(starts: list[int]) -> bytes:
    return struct.pack(f"<{len(starts)}I", *starts)


def parse_route(stored: bytes | None) -> Route:
    return (struct.unpack_from(f"<{len(stored) // 4}I", stored) if stored else ()) or WHOLE


def ranges(route: Route) -> list[tuple[int, int]]:
    """Each page's `lo` and `hi`."""
    return list(zip(route, [*route[1:], NO_LIMIT], strict=True))


def well_formed(headers: NDArray[Any], base_bytes: Any, tail_bytes: Any) -> NDArray[np.bool_]:
    """Whether each header describes a page of that size."""
    widths: Array = headers["widths"].astype(int)
    cells, singles, rating_bytes, cell_size = (
        headers[name].astype(int) for name in ("cells", "singles", "rating_width", "cell_size")
    )
    partner_width, bits = widths[:, 0], BITS[np.abs(widths)]
    entry_size = partner_width + 2 * rating_bytes
    signposts = np.maximum(cells + singles - 1, 0) // BLOCK_CELLS
    size = (
        HEADER.itemsize + signposts * SIGNPOST.itemsize + cells * cell_size + singles * entry_size
    )
    valid: NDArray[np.bool_] = (size == base_bytes) & (tail_bytes % np.maximum(entry_size, 1) == 0)
    ends = bits.cumsum(axis=1)
    valid &= ((bits > 0) & (bits + -ends % 8 <= 64)).all(axis=1)  # each field is within a word
    valid &= (ends[:, -1] + 7) // 8 == cell_size
    valid &= (partner_width == 2) | (partner_width == 4)
    valid &= (rating_bytes == 1) | (rating_bytes == 2) | (rating_bytes == 4)
    return valid


def upper_bound(base: bytes) -> int:
    return int.from_bytes(base[:4], "little")


def pair_sums(description: bytes, cell: bytes, entries: bytes) -> Sums:
    """Add up what `pair.lua` found of one partner."""
    if not cell and not entries:
        return NO_SUMS
    form, packed = _form(description), int.from_bytes(cell, "little")
    n, x, y, xx, yy, xy = [((packed >> at & mask) ^ sign) - sign for at, mask, sign in form.sums]
    if entries:
        for _, tagged, b in form.entry.iter_unpack(entries):
            sign, a = untag(tagged)
            n, x, y = n + sign, x + sign * a, y + sign * b
            xx, yy, xy = xx + sign * a * a, yy + sign * b * b, xy + sign * a * b
    factor, square = form.factor, form.factor * form.factor
    return Sums(n, x * factor, y * factor, xx * square, yy * square, xy * square)


def row_sums(pages: list[tuple[bytes, bytes]]) -> Row:
    """Add up whole pages, each given as its base and its tail."""
    tables = [_add_up(base, tail) for base, tail in pages if base] or [np.empty((7, 0), np.int64)]
    table = tables[0] if len(tables) == 1 else np.hstack(tables)
    return Row(table[0], Sums._make(table[1:]))


def intact(base: bytes, tail: bytes, lo: int, hi: int, issued: int) -> bool:
    """Whether a page is laid out as it should be, for these partners among so many ordinals."""
    if len(base) < HEADER.itemsize or upper_bound(base) != hi:
        return False
    if not well_formed(np.frombuffer(base, HEADER, 1), len(base), len(tail))[0]:
        return False
    _, cells, singles = _EXTENT.unpack_from(base)
    partners = _unpack(_form_of(base), base, tail)[0]
    stored = partners[: cells + singles]
    order = stored.argsort()
    is_single = order >= cells
    signposts = np.empty(max(len(stored) - 1, 0) // BLOCK_CELLS, SIGNPOST)
    signposts["partner"] = stored[order][BLOCK_CELLS::BLOCK_CELLS]
    signposts["singles_before"] = (is_single.cumsum() - is_single)[BLOCK_CELLS::BLOCK_CELLS]
    return bool(
        ((partners >= lo) & (partners < min(hi, issued))).all()
        and all((np.diff(part) > 0).all() for part in np.split(stored, [cells]))
        and base[HEADER.itemsize :].startswith(signposts.tobytes())
    )


def _form_of(base: bytes) -> _Form:
    return _form(base[_AT["factor"] : HEADER.itemsize])


def _add_up(base: bytes, tail: bytes) -> Array:
    """A table with a row for each of a cell's fields, and a column for each partner."""
    form = _form_of(base)
    table = _unpack(form, base, tail)
    if tail:
        table = _merge(table, table.shape[1] - len(tail) // form.entry.size)
    table[2:] *= form.scales
    return table


def _unpack(form: _Form, base: bytes, tail: bytes) -> Array:
    """A table with a column for each cell, single and tail entry, in that order."""
    _, cells, singles = _EXTENT.unpack_from(base)
    singles_at = len(base) - singles * form.entry.size
    entries = np.frombuffer(base[singles_at:] + tail, form.entry_dtype)
    table = np.empty((7, cells + len(entries)), np.int64)
    if cells:
        size, fields = form.cell_size, table[:, :cells]
        # For each byte of each cell, the word that ends there.
        words = np.ndarray((size, cells), _WORD, base, singles_at - cells * size - 7, (1, size))
        np.right_shift(words[form.last_bytes], form.shifts, out=fields)
        fields &= form.masks
        if form.is_signed:
            fields ^= form.signs
            fields -= form.signs
    if len(entries):
        _expand(entries, table[:, cells:])
    return table


def _expand(entries: Array, out: Array) -> None:
    """Write each entry as the cell that it adds."""
    partner, n, x, y, xx, yy, xy = out
    partner[:], x[:], y[:] = entries["f0"], entries["f1"], entries["f2"]
    n[:], x[:] = untag(x)
    removals = (n < 0).nonzero()[0]
    np.multiply(x, x, out=xx)
    np.multiply(y, y, out=yy)
    np.multiply(x, y, out=xy)
    if len(removals):
        out[2:, removals] *= -1


def _merge(table: Array, distinct: int) -> Array:
    """Add up the columns of each partner, of which the first `distinct` are known to differ."""
    partners, columns = table[0], np.arange(table.shape[1])
    home = np.empty(partners.max() + 1, np.intp)  # only what is written here is ever read
    home[partners[distinct:]] = columns[distinct:]
    home[partners[:distinct]] = columns[:distinct]
    targets = home.take(partners[distinct:]) + _SUM_ROWS * table.shape[1]
    moved = table[1:, distinct:].flatten()
    table[1:, distinct:] = 0
    np.add.at(table.ravel(), targets.ravel(), moved)
    # Close the gaps. Unless a partner has gone, they are all among the later columns.
    start = distinct if np.count_nonzero(table[1, :distinct]) == distinct else 0
    kept = (table[1, start:] != 0).nonzero()[0] + start
    table[:, start : start + len(kept)] = table.take(kept, axis=1)
    return table[:, : start + len(kept)]
