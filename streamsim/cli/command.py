"""Making a command of a function, with the options that all commands share.

A function's parameters are its own arguments and options, except for these, which are filled in:

    url       where the space is
    space     the open space
    spaces    the open spaces, if --space may be repeated
    settings  the settings named on the command line, which the space must agree with
    changes   the same, which it need not
    hints     what is said there about how to read files

One that returns a `Report` also takes --json.
"""

import re
import sys
from collections.abc import Callable, Iterable
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, TypeVar

from typer import Option, Typer

from streamsim.cli.options import SignedNumber
from streamsim.cli.output import Report, fail
from streamsim.cli.single import SingleValueCommand
from streamsim.client.space import connect
from streamsim.errors import InputError, StreamsimError, quote
from streamsim.events.precision import NUMBER
from streamsim.files.hints import Hints

_T = TypeVar("_T")

_FILLED_IN = {"url", "space", "spaces", "settings", "changes", "hints"}


class Command:
    def __init__(self, function: Callable[..., Report | None]) -> None:
        declared = signature(function)
        self._function = function
        self._wanted = _FILLED_IN & declared.parameters.keys()
        self._own = [p for p in declared.parameters.values() if p.name not in _FILLED_IN]
        self._place: Callable[..., tuple[Any, Any]] = (
            _places if "spaces" in self._wanted else _place
        )
        self._reports = declared.return_annotation is Report
        self._takes_settings = bool(self._wanted & {"settings", "changes"})
        self._takes_negatives = any(p.annotation is SignedNumber for p in self._own)

    def add_to(self, app: Typer) -> None:
        def callback(**given: Any) -> None:
            self._run(given)

        # Typer learns of the arguments and options from the callback's signature.
        callback.__signature__ = Signature(self._parameters())  # type: ignore[attr-defined]
        register = app.command(
            self._function.__name__,
            cls=SingleValueCommand,
            help=self._function.__doc__,
            context_settings={"ignore_unknown_options": self._takes_negatives},
        )
        register(callback)

    def _parameters(self) -> list[Parameter]:
        groups: list[tuple[Callable[..., object], bool]] = [
            (_hints, "hints" in self._wanted),
            (_rating_hints, "hints" in self._wanted and self._takes_settings),
            (_settings, self._takes_settings),
            (self._place, True),
            (_as_json, self._reports),
        ]
        parameters = list(self._own)
        for group, taken in groups:
            if taken:
                parameters += signature(group).parameters.values()
        return parameters

    def _run(self, given: dict[str, Any]) -> None:
        own = {p.name: given[p.name] for p in self._own}
        if self._takes_negatives and "--" not in sys.argv:
            _refuse_options(own.values())
        try:
            report = self._function(**own, **self._fill_in(given))
        except StreamsimError as error:
            fail(error, given["space"] if isinstance(given["space"], str) else None)
        if report:
            report.print(_read(_as_json, given))

    def _fill_in(self, given: dict[str, Any]) -> dict[str, Any]:
        url, space = _read(self._place, given)
        filled: dict[str, Any] = {"url": url}
        if self._takes_settings:
            filled["settings"] = filled["changes"] = _read(_settings, given)
        if "hints" in self._wanted:
            of_ratings = _read(_rating_hints, given) if self._takes_settings else {}
            filled["hints"] = _read(_hints, given)._replace(**of_ratings)
        if "space" in self._wanted:
            required = filled["settings"] if "settings" in self._wanted else {}
            filled["space"] = connect(url, space, **required)
        if "spaces" in self._wanted:
            first = connect(url, space[0], **filled["settings"])
            filled["spaces"] = [first, *(first.beside(n, **filled["settings"]) for n in space[1:])]
        return {name: filled[name] for name in self._wanted}


def _read(group: Callable[..., _T], given: dict[str, Any]) -> _T:
    """A group is a function whose parameters are shared options. It returns what they mean."""
    return group(**{name: given[name] for name in signature(group).parameters})


_Url = Annotated[
    str | None,
    Option(help="A Redis URL, or a folder for a private server.", envvar="STREAMSIM_URL"),
]


def _places(
    url: _Url = None,
    space: Annotated[
        list[str] | None, Option(help="A space's name. May be repeated.", envvar="STREAMSIM_SPACE")
    ] = None,
) -> tuple[str | None, list[str]]:
    return url, list(dict.fromkeys(space or ["default"]))


def _place(
    url: _Url = None,
    space: Annotated[
        str, Option(help="The data set's name.", envvar="STREAMSIM_SPACE")
    ] = "default",
) -> tuple[str | None, str]:
    return url, space


def _settings(
    compare: Annotated[
        str | None, Option(help="Whose pairs to keep.", metavar="users|items|both")
    ] = None,
    decimals: Annotated[int | None, Option(help="Decimal places that ratings are kept to.")] = None,
    scale: Annotated[
        str | None, Option(help="The lowest and highest rating.", metavar="LOW,HIGH")
    ] = None,
    shards: Annotated[int | None, Option(help="Parts to divide the pairs into.")] = None,
    window: Annotated[
        str | None, Option(help="Keep only this much before the newest event, as in 30d.")
    ] = None,
    repeats: Annotated[
        str | None, Option(help="What a further rating of an item does.", metavar="replace|add")
    ] = None,
) -> dict[str, Any]:
    ends = None if scale is None else _parse_scale(scale)
    return {
        "compare": compare,
        "decimals": decimals,
        "scale": ends,
        "shards": shards,
        "window": window,
        "repeats": repeats,
    }


def _hints(
    columns: Annotated[
        str | None,
        Option(help="As in user=NAME,item=NAME,rating=NAME. For labels, id=NAME,label=NAME."),
    ] = None,
    header: Annotated[
        bool | None, Option("--header/--no-header", help="Whether it has one.")
    ] = None,
    encoding: Annotated[
        str | None, Option(help="If it is not UTF-8, UTF-16 or Windows-1252.")
    ] = None,
    sheet: Annotated[str | None, Option(help="Which sheet of a workbook.")] = None,
    day_first: Annotated[
        bool | None, Option("--day-first/--month-first", help="How to read 01/02/2024.")
    ] = None,
    decimal_comma: Annotated[
        bool | None, Option("--decimal-comma/--decimal-point", help="How to read 1,234.")
    ] = None,
) -> Hints:
    return Hints(columns, header, encoding, sheet, day_first, decimal_comma)


def _rating_hints(
    missing: Annotated[
        str | None, Option(metavar="VALUE|none", help="A rating that means 'not rated', as -1 may.")
    ] = None,
    user: Annotated[
        str | None, Option(metavar="ID", help="Whose file it is, if it has no column of users.")
    ] = None,
) -> dict[str, Any]:
    return {"missing": missing, "user": user}


def _as_json(as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False) -> bool:
    return as_json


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
