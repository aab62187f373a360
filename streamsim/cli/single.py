"""Refusing an option that takes one value and is given several. Typer would keep the last."""

from copy import copy
from typing import Any

from typer.core import TyperCommand, TyperOption

from streamsim.errors import InputError


class SingleValueCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # Parse first as if every option could be repeated, which keeps all the values.
        repeatable = copy(self)
        repeatable.params = [copy(parameter) for parameter in self.params]
        single = [p for p in repeatable.params if isinstance(p, TyperOption) and not p.multiple]
        for option in single:
            option.multiple = True
        given, _, _ = repeatable.make_parser(ctx).parse_args(list(args))
        for option in single:
            if len(set(given.get(option.name or "", ()))) > 1:
                raise InputError(_objection(option))
        return super().parse_args(ctx, args)


def _objection(option: TyperOption) -> str:
    """It leaves the values out, since a URL may hold a password."""
    name = option.opts[0]
    if option.secondary_opts:
        return f"{name} and {option.secondary_opts[0]} are opposites; give only one of them"
    return f"{name} takes one value; give only one, or run the command once for each"
