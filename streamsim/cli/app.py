"""Which commands there are."""

from importlib import import_module
from typing import Annotated

import typer

from streamsim.cli.command import Command

COMMANDS = {
    "demo": ["demo"],
    "loading": ["create", "load", "estimate", "label"],
    "writes": ["rate", "unrate", "expire"],
    "lookups": ["similarity", "stats", "explain", "watch", "neighbors", "matrix", "ratings"],
    "recommendations": ["predict", "recommend", "related", "popular"],
    "hiding": ["hide", "unhide"],
    "evaluate": ["evaluate"],
    "export": ["export"],
    "running": ["worker", "serve", "consume"],
    "inspection": ["spaces", "info", "rejected", "verify"],
    "maintenance": ["erase", "rebuild", "backup", "restore", "drop", "stop"],
}
"""The functions in each module of `commands`, in the order that --help lists them."""


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"streamsim {version('streamsim')}")
        raise typer.Exit


def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def make_app(asked: str | None) -> typer.Typer:
    """With only the command that was asked for, if it is one: Typer is slow to set each up."""
    app = typer.Typer(
        help="Exact, always-current similarity of users and items from a stream of ratings.",
        callback=_options,  # with none, a lone command would not be named
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,  # it would print local variables, and so passwords
    )
    homes = {name: module for module, names in COMMANDS.items() for name in names}
    for name in [asked] if asked in homes else homes:
        module = import_module(f"streamsim.cli.commands.{homes[name]}")
        Command(getattr(module, name)).add_to(app)
    return app
