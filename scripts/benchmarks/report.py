"""Results, and the tables that show them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Column, Table

# Rich takes a pipe or a file to be 80 columns wide, which would wrap every row.
console = Console(highlight=False, width=None if Console().is_terminal else 120)


@dataclass(frozen=True)
class Target:
    """A bound on the ratio of ours to the peer's or, if `absolute`, on our own figure."""

    bound: float
    at_least: bool
    absolute: bool = False


def at_least(bound: float) -> Target:
    return Target(bound, at_least=True)


def at_most(bound: float, *, absolute: bool = False) -> Target:
    return Target(bound, at_least=False, absolute=absolute)


@dataclass(frozen=True)
class Result:
    """One row of a table. `theirs` is None where the peer cannot run."""

    what: str
    unit: str
    ours: float
    peer: str
    theirs: float | None
    target: Target | None = None

    @property
    def ratio(self) -> float | None:
        return self.ours / self.theirs if self.theirs else None


def note(text: str) -> None:
    console.print(text, style="dim", markup=False)


def show(title: str, results: Iterable[Result], *, targets: bool = True) -> None:
    figures = (Column(name, justify="right") for name in ("Ours", "Peer's", "Ours / peer's"))
    table = Table("What", "Peer", *figures, "Target", title=title, box=box.SIMPLE_HEAD)
    for result in results:
        table.add_row(
            result.what,
            result.peer,
            figure(result.ours, f" {result.unit}"),
            figure(result.theirs, f" {result.unit}"),
            figure(result.ratio, "×"),
            _verdict(result) if targets else "",
        )
    if table.rows:
        console.print(table)


def figure(value: float | None, suffix: str) -> str:
    """At least three significant digits, and never an exponent."""
    if value is None:
        return "–"
    decimals = max(0, 2 - math.floor(math.log10(abs(value) or 1)))
    return f"{value:,.{decimals}f}{suffix}"


def _verdict(result: Result) -> str:
    if (target := result.target) is None:
        return ""
    value, suffix = (result.ours, f" {result.unit}") if target.absolute else (result.ratio, "×")
    text = f"{'≥' if target.at_least else '≤'} {target.bound:g}{suffix}"
    if value is None:
        return text
    met = value >= target.bound if target.at_least else value <= target.bound
    return f"{text} [green]met[/]" if met else f"{text} [red]missed[/]"
