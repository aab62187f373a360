"""The working from two sides' shared ratings to Pearson's r."""

from operator import mul
from typing import NamedTuple

from streamsim.events.ids import Kind
from streamsim.measures.sums import Sums
from streamsim.query.pairs import Stats, describe
from streamsim.query.ratings import steps_of
from streamsim.query.view import View


class Shared(NamedTuple):
    """One thing that both rated."""

    id: str
    label: str | None
    a: float
    b: float
    deviation_a: float
    deviation_b: float
    product: float


class Explanation(NamedTuple):
    a: str
    b: str
    value: float | None
    overlap: int
    reason: str | None
    shared: list[Shared]
    stats: Stats

    def working(self) -> list[str]:
        """The lines of arithmetic that lead to r."""
        s, shared = self.stats, self.shared
        if not shared:
            return [f"r is undefined: {self.reason}"]
        lines = [
            f"mean of a = {sum(row.a for row in shared):.6g} / {s.n} = {s.mean_a:.6g}",
            f"mean of b = {sum(row.b for row in shared):.6g} / {s.n} = {s.mean_b:.6g}",
        ]
        if s.var_a is None or s.var_b is None or s.cov is None:
            return [*lines, "r is undefined: one shared rating has no spread"]
        df = s.n - 1
        for side, variance, sd in ("a", s.var_a, s.sd_a), ("b", s.var_b, s.sd_b):
            lines.append(
                f"variance of {side} = Σ({side} − mean)² / (n − 1) = {variance * df:.6g} / {df} "
                f"= {variance:.6g}, so sd = {sd:.6g}"
            )
        lines.append(f"covariance = Σ products / (n − 1) = {s.cov * df:.6g} / {df} = {s.cov:.6g}")
        if self.value is None:
            return [*lines, "r is undefined: a standard deviation is zero"]
        quotient = f"{s.cov:.6g} / ({s.sd_a:.6g} × {s.sd_b:.6g})"
        return [*lines, f"r = covariance / (sd of a × sd of b) = {quotient} = {self.value:.6g}"]

    def table(self) -> tuple[list[str], list[tuple[str | float, ...]]]:
        """The headings and rows of the shared ratings."""
        headings = ["shared", f"a: {self.a}", f"b: {self.b}", "a − mean", "b − mean", "product"]
        return headings, [
            (row.label or row.id, *(float(f"{v:.6g}") for v in row[2:])) for row in self.shared
        ]

    def __str__(self) -> str:
        headings, rows = self.table()
        cells = [headings, *([str(row[0]), *(f"{v:g}" for v in row[1:])] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.rjust, line, widths)) for line in cells]
        return "\n".join([*lines, "", *self.working()])

    def _repr_html_(self) -> str:
        """For notebooks."""
        from html import escape

        headings, rows = self.table()
        head = "".join(f"<th>{escape(heading)}</th>" for heading in headings)
        cells = ("".join(f"<td>{escape(str(cell))}</td>" for cell in row) for row in rows)
        body = "".join(f"<tr>{row}</tr>" for row in cells)
        working = escape("\n".join(self.working()))
        return f"<table><tr>{head}</tr>{body}</table><pre>{working}</pre>"


def explain(view: View, kind: Kind, a: bytes, b: bytes) -> Explanation:
    """Worked from the ratings themselves, so that its lines always add up."""
    view.require(kind)
    first, second = steps_of(view, kind, a), steps_of(view, kind, b)
    names = sorted(first.keys() & second.keys())
    x, y = [first[name] for name in names], [second[name] for name in names]
    sums = Sums(len(x), sum(x), sum(y), *(sum(map(mul, p, q)) for p, q in [(x, x), (y, y), (x, y)]))
    stats = describe(view, sums if first and second else None, ddof=1)
    rating, shared = view.settings.precision.to_rating, []
    for name, label, p, q in zip(names, view.labels(kind.other, names), x, y, strict=True):
        da, db = rating(p * sums.n - sums.x) / sums.n, rating(q * sums.n - sums.y) / sums.n
        shared.append(Shared(name.decode(), label, rating(p), rating(q), da, db, da * db + 0.0))
    return Explanation(a.decode(), b.decode(), stats.pearson, stats.n, stats.reason, shared, stats)
