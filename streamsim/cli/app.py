"""What all commands share: their options, and opening the space."""

import inspect
import re
import sys
from collections.abc import Callable, Iterable
from typing import Annotated, Any, TypeVar

import typer

from streamsim.cli.output import Report
from streamsim.errors import InputError, quote
from streamsim.events.precision import NUMBER
from streamsim.io.hints import Hints
from streamsim.space import connect

_F = TypeVar("_F", bound=Callable[..., Report | None])

_COMMANDS: dict[str, Callable[[typer.Typer], object]] = {}
_ORDER = """demo create load estimate label rate unrate similarity stats explain neighbors ratings
predict recommend hide unhide evaluate export worker serve consume info rejected verify erase
rebuild backup restore drop stop"""


def make_app(asked: str) -> typer.Typer:
    """With only the command that was asked for, if it is one: Typer is slow to set each up."""
    app = typer.Typer(
        help="Exact, always-current similarity of users and items from a stream of ratings.",
        callback=lambda: None,  # else a lone command would not be named
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,  # it would print local variables, and so passwords
    )
    for name in [asked] if asked in _COMMANDS else sorted(_COMMANDS, key=_ORDER.split().index):
        _COMMANDS[name](app)
    return app


def option(kind: Any, help: str, *names: str, **settings: Any) -> Any:
    return Annotated[kind, typer.Option(*names, help=help, **settings)]


def _parameter(name: str, annotation: Any, default: object = None) -> inspect.Parameter:
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


_WHERE = [
    _parameter(
        "url",
        option(
            str | None, "A Redis URL, or a folder for a private server.", envvar="STREAMSIM_URL"
        ),
    ),
    _parameter("space", option(str, "The data set's name.", envvar="STREAMSIM_SPACE"), "default"),
]
SETTINGS = [
    _parameter("compare", option(str | None, "Whose pairs to keep.", metavar="users|items|both")),
    _parameter("decimals", option(int | None, "Decimal places that ratings are kept to.")),
    _parameter("scale", option(str | None, "The lowest and highest rating.", metavar="LOW,HIGH")),
    _parameter("shards", option(int | None, "Parts to divide the pairs into.")),
]
_HINTS = [
    _parameter(
        "columns", option(str | None, "Which is which, as in user=NAME,item=NAME,rating=NAME.")
    ),
    _parameter("header", option(bool | None, "Whether it has one.", "--header/--no-header")),
    _parameter("encoding", option(str | None, "If it is not UTF-8, UTF-16 or Windows-1252.")),
    _parameter("sheet", option(str | None, "Which sheet of a workbook.")),
    _parameter(
        "day_first", option(bool | None, "How to read 01/02/2024.", "--day-first/--month-first")
    ),
    _parameter(
        "decimal_comma",
        option(bool | None, "How to read 1,234.", "--decimal-comma/--decimal-point"),
    ),
]
_JSON = _parameter("as_json", option(bool, "Print JSON.", "--json"), False)


def command(*, reports: bool = True, negative_numbers: bool = False) -> Callable[[_F], _F]:
    """Register a command, adding the shared options. These parameters are filled in by name:

    `space`     the open space, which must agree with `settings` unless `changes` is asked for
    `url`       where it is
    `settings`  the settings named on the command line, or `changes` for the same unchecked
    `hints`     what is said there about how to read files
    """

    def register(function: _F) -> _F:
        own = inspect.signature(function).parameters
        takes_settings = "settings" in own or "changes" in own

        def run(url: str | None, space: str, as_json: bool = False, **given: Any) -> None:
            if negative_numbers and "--" not in sys.argv:
                _refuse_options(given.values())
            named = {p.name: given.pop(p.name) for p in SETTINGS if takes_settings}
            if named.get("scale") is not None:
                named["scale"] = _parse_scale(named["scale"])
            shared: dict[str, Any] = {"url": url, "settings": named, "changes": named}
            if "hints" in own:
                shared["hints"] = Hints(**{p.name: given.pop(p.name) for p in _HINTS})
            if "space" in own:
                shared["space"] = connect(url, space, **(named if "settings" in own else {}))
            report = function(**given, **{name: shared[name] for name in shared.keys() & own})
            if report:
                report.print(as_json)

        run.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [
                p
                for p in own.values()
                if p.name not in ("space", "url", "settings", "changes", "hints")
            ]
            + _HINTS * ("hints" in own)
            + SETTINGS * takes_settings
            + _WHERE
            + [_JSON] * reports
        )
        run.__annotations__ = {}
        context = {"ignore_unknown_options": negative_numbers}
        name, help = function.__name__, function.__doc__
        _COMMANDS[name] = lambda app: app.command(name, help=help, context_settings=context)(run)
        return function

    return register


def _refuse_options(values: Iterable[object]) -> None:
    """To let a negative number through, the parser has to pass on all unknown options."""
    for value in values:
        if isinstance(value, str) and value.startswith("-") and not NUMBER.fullmatch(value):
            raise InputError(f"there is no option {quote(value)}; put -- before an id like that")


def _parse_scale(text: str) -> tuple[str, ...]:
    if text == "none":
        return ()
    match = re.fullmatch(r"\s*(-?[\d.]*\d)\s*(?:,|:|\.\.|-|\s)\s*(-?\d[\d.]*|-?\.\d+)\s*", text)
    if not match:
        raise InputError(
            f"--scale takes the lowest and highest rating, as in 1,5, not {quote(text)}"
        )
    return match[1], match[2]
