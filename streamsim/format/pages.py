"""The layout of a page, and how readers take it apart.

A page holds one row's sums against the partners from `lo` up to `hi`, in two strings:

    base:  header | directory | cells | singles
    tail:  entries

A *cell* is (partner, n, Σx, Σy, Σx², Σy², Σxy) for a partner with n > 1. An *entry* is
(partner, 2x + removed, y): one shared rating that was added or removed. A *single* is an entry
that is all there is to a partner. Cells and singles are sorted by partner; the tail is in order
of arrival. Ratings are stored divided by the page's `factor`. All is little-endian.

The directory has a *signpost* for every 64th partner, counting cells and singles together.

The kernels in `fold.py`, `tails.py` and `accumulate.py` write and read pages too, and `pair.lua`
cuts them up. `tests/format/test_contracts.py` holds them all to this layout.
"""

import struct
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from streamsim.measures.sums import NO_SUMS, Sums

HEADER = np.dtype(
    [
        ("hi", "<u4"),
        ("cells", "<u2"),
        ("singles", "<u2"),
        ("factor", "<u4"),  # 0 while every rating is zero
        ("widths", "i1", 7),  # the bytes in each field of a cell; negative if it is signed
        ("rating_width", "u1"),  # the bytes in each of an entry's two signed ratings
        ("cell_size", "u1"),
    ]
)
SIGNPOST = np.dtype([("partner", "<u4"), ("singles_before", "<u2")])
BLOCK_CELLS = 64
MAX_PAGE_CELLS = 4096
NO_LIMIT = 2**32 - 1
"""The `hi` of a row's last page."""

_AT = {name: field[1] for name, field in (HEADER.fields or {}).items()}
_EXTENT = struct.Struct("<IHH")
_CODES = {1: "B", 2: "H", 4: "I", 8: "q", -1: "b", -2: "h", -4: "i", -8: "q"}

_IS_WIDTH = np.zeros(256, bool)
_IS_WIDTH[list(_CODES)] = True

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


class _Form(NamedTuple):
    factor: int
    cell: struct.Struct
    entry: struct.Struct
    cell_dtype: np.dtype[np.void]
    entry_dtype: np.dtype[np.void]


class _Sections(NamedTuple):
    factor: int
    cells: NDArray[np.void]
    entries: NDArray[np.void]
    """The singles, followed by the tail."""
    singles: int


@lru_cache(maxsize=4096)
def _form(description: bytes) -> _Form:
    """How to read a page, from the part of its header that many pages share."""
    header = np.frombuffer(bytes(_AT["factor"]) + description, HEADER)[0]
    cell = "".join(_CODES[width] for width in header["widths"].tolist())
    entry = cell[0] + 2 * _CODES[-int(header["rating_width"])]
    cell_dtype, entry_dtype = (np.dtype([("", f"<{c}") for c in codes]) for codes in (cell, entry))
    structs = struct.Struct(f"<{cell}"), struct.Struct(f"<{entry}")
    return _Form(int(header["factor"]), *structs, cell_dtype, entry_dtype)


def tag(x: int, removed: int) -> int:
    """An entry's second field. The kernels compile this and `untag` as they are."""
    return 2 * x + removed


def untag(tagged: Any) -> tuple[Any, Any]:
    """The entry's sign and its x, for one field or an array of them."""
    return 1 - 2 * (tagged & 1), tagged >> 1


def pack_route(starts: list[int]) -> bytes:
    return struct.pack(f"<{len(starts)}I", *starts)


def parse_route(stored: bytes | None) -> Route:
    return (struct.unpack_from(f"<{len(stored) // 4}I", stored) if stored else ()) or WHOLE


def ranges(route: Route) -> list[tuple[int, int]]:
    """Each page's `lo` and `hi`."""
    return list(zip(route, [*route[1:], NO_LIMIT], strict=True))


def well_formed(headers: NDArray[Any], base_bytes: Any, tail_bytes: Any) -> NDArray[np.bool_]:
    """Whether each header describes a page of that size."""
    widths = headers["widths"].astype(int)
    cells, singles, rating_width, cell_size = (
        headers[name].astype(int) for name in ("cells", "singles", "rating_width", "cell_size")
    )
    entry_size = widths[:, 0] + 2 * rating_width
    signposts = np.maximum(cells + singles - 1, 0) // BLOCK_CELLS
    size = (
        HEADER.itemsize + signposts * SIGNPOST.itemsize + cells * cell_size + singles * entry_size
    )
    valid: NDArray[np.bool_] = (size == base_bytes) & (tail_bytes % np.maximum(entry_size, 1) == 0)
    valid &= _IS_WIDTH[widths].all(axis=1) & (abs(widths).sum(axis=1) == cell_size)
    valid &= (widths[:, 0] == 2) | (widths[:, 0] == 4)
    valid &= _IS_WIDTH[rating_width] & (rating_width <= 4)
    return valid


def upper_bound(base: bytes) -> int:
    return int.from_bytes(base[:4], "little")


def pair_sums(description: bytes, cell: bytes, entries: bytes) -> Sums:
    """Add up what `pair.lua` found of one partner."""
    if not cell and not entries:
        return NO_SUMS
    factor, cell_struct, entry_struct, _, _ = _form(description)
    _, n, x, y, xx, yy, xy = cell_struct.unpack(cell) if cell else (0,) * 7
    if entries:
        for _, tagged, b in entry_struct.iter_unpack(entries):
            sign, a = untag(tagged)
            n, x, y = n + sign, x + sign * a, y + sign * b
            xx, yy, xy = xx + sign * a * a, yy + sign * b * b, xy + sign * a * b
    square = factor * factor
    return Sums(n, x * factor, y * factor, xx * square, yy * square, xy * square)


def row_sums(pages: list[tuple[bytes, bytes]]) -> Row:
    """Add up whole pages, each given as its base and its tail."""
    sections = [_sections(base, tail) for base, tail in pages]
    # A row for each of a cell's fields, and a column for each partner.
    table = np.empty((7, sum(len(each.cells) + len(each.entries) for each in sections)), np.int64)
    end = 0
    for each in sections:
        end += _decode(each, table[:, end:])
    partners, *sums = table[:, :end]
    return Row(partners, Sums(*sums))


def intact(base: bytes, tail: bytes, lo: int, hi: int, issued: int) -> bool:
    """Whether a page is laid out as it should be, for these partners among so many ordinals."""
    if len(base) < HEADER.itemsize or upper_bound(base) != hi:
        return False
    if not well_formed(np.frombuffer(base, HEADER, 1), len(base), len(tail))[0]:
        return False
    _, cells, entries, single_count = _sections(base, tail)
    partners = np.concatenate([cells["f0"], entries["f0"]]).astype(int)
    stored = partners[: len(cells) + single_count]
    order = stored.argsort()
    is_single = order >= len(cells)
    signposts = np.empty(max(len(stored) - 1, 0) // BLOCK_CELLS, SIGNPOST)
    signposts["partner"] = stored[order][BLOCK_CELLS::BLOCK_CELLS]
    signposts["singles_before"] = (is_single.cumsum() - is_single)[BLOCK_CELLS::BLOCK_CELLS]
    return bool(
        ((partners >= lo) & (partners < min(hi, issued))).all()
        and all((np.diff(part) > 0).all() for part in np.split(stored, [len(cells)]))
        and base[HEADER.itemsize :].startswith(signposts.tobytes())
    )


def _sections(base: bytes, tail: bytes) -> _Sections:
    _, cells, singles = _EXTENT.unpack_from(base)
    form = _form(base[_AT["factor"] : HEADER.itemsize])
    singles_at = len(base) - singles * form.entry.size
    return _Sections(
        form.factor,
        np.frombuffer(base, form.cell_dtype, cells, singles_at - cells * form.cell.size),
        np.frombuffer(base[singles_at:] + tail, form.entry_dtype),
        singles,
    )


def _decode(page: _Sections, out: NDArray[np.int64]) -> int:
    """Write a page's sums into the first columns of `out`, and return how many that is."""
    factor, cells, entries, singles = page
    count = len(cells) + len(entries)
    for row, field in zip(out[:, : len(cells)], cells.dtype.names or (), strict=True):
        row[:] = cells[field]
    if len(entries):
        _expand(entries, out[:, len(cells) : count])
    if len(entries) > singles:
        count = _merge(out[:, :count], len(cells) + singles)
    out[2:4, :count] *= factor
    out[4:, :count] *= factor * factor
    return count


def _expand(entries: NDArray[Any], out: NDArray[np.int64]) -> None:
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


def _merge(table: NDArray[np.int64], distinct: int) -> int:
    """Add up the columns of each partner, of which the first `distinct` are known to differ.

    Returns how many columns are left.
    """
    partners, columns = table[0], np.arange(table.shape[1])
    home = np.empty(partners.max() + 1, np.intp)  # only what is written here is ever read
    home[partners[distinct:]] = columns[distinct:]
    home[partners[:distinct]] = columns[:distinct]
    targets = home.take(partners[distinct:])
    moved = table[1:, distinct:].copy()
    table[1:, distinct:] = 0
    for sums, more in zip(table[1:], moved, strict=True):
        np.add.at(sums, targets, more)
    # Close the gaps. Unless a partner has gone, they are all among the later columns.
    start = distinct if table[1, :distinct].all() else 0
    kept = table[1, start:].nonzero()[0]
    table[:, start : start + len(kept)] = table[:, kept + start]
    return start + len(kept)
