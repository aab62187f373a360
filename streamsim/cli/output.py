"""Presenting results. Rich is imported only when it is used, to keep start-up short."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, NamedTuple, NoReturn

from streamsim.client.results import plain
from streamsim.client.space import Space
from streamsim.errors import InputError, UnavailableError, for_space

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_PIPE_COLUMNS = 10_000  # so wide that no row is wrapped


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Iterable[Sequence[object]]


class Report:
    """A result, and the lines and tables that show it to a person."""

    def __init__(self, data: object, *parts: str | Table, exit_code: int = 0) -> None:
        self._data = data
        self._parts = parts
        self._exit_code = exit_code

    def print(self, as_json: bool) -> None:
        if as_json:
            print(json.dumps(plain(self._data)), flush=True)
        else:
            show(*self._parts)
        if self._exit_code:
            sys.exit(self._exit_code)


def describe(space: Space) -> Report:
    """A space's settings."""
    stored = asdict(space.settings)
    described = ", ".join(f"{name}={value}" for name, value in stored.items())
    return Report({"space": space.name, **stored}, f"The space {space.name!r} has {described}.")


def show(*parts: str | Table) -> None:
    for part in parts:
        if isinstance(part, Table):
            _print_table(part)
        else:
            print(text(part), flush=True)


def note(message: str) -> None:
    print(*map(text, message.split("\n")), sep="\n", file=sys.stderr)


def fail(error: Exception, space: str | None = None) -> NoReturn:
    note(f"error: {for_space(str(error), space) if space else error}")
    if isinstance(error, InputError):
        sys.exit(2)
    sys.exit(3 if isinstance(error, UnavailableError) else 1)


def confirm(question: str) -> None:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InputError("nothing was deleted; answer y, or pass --yes")


def text(value: object) -> str:
    """A value as it is shown. Users' text cannot move the cursor or restyle the terminal."""
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.10g}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    if isinstance(value, list | tuple):
        return ", ".join(map(text, value))
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(value))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size(count: float) -> str:
    from rich.filesize import decimal

    return decimal(int(count))


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a bar on a terminal. Call what this yields with the amount done."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = "{task.description}", bars.BarColumn(), "{task.completed:,}", bars.TimeElapsedColumn()
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=total)
        yield lambda done: bar.update(task, completed=done)


def _print_table(table: Table) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table as Drawn
    from rich.text import Text

    rows: list[Sequence[Any]] = list(table.rows)
    if not rows:
        return
    headed = any(table.columns)
    drawn = Drawn(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=headed)
    shown = [at for at in range(len(table.columns)) if any(row[at] is not None for row in rows)]
    for at in shown:
        numeric = all(isinstance(row[at], int | float | None) for row in rows)
        heading = Text(text(table.columns[at]))
        drawn.add_column(heading, justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        drawn.add_row(*(Text(text(row[at])) for at in shown))
    console = Console(width=None if sys.stdout.isatty() else _PIPE_COLUMNS)
    with console.capture() as captured:
        console.print(drawn)
    print(*map(str.rstrip, captured.get().splitlines()), sep="\n")
