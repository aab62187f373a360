"""Exact, always-current similarity of users and items from a stream of ratings, on Redis.

>>> space = connect("memory://")
>>> _ = space.rate_many([("ann", i, r) for i, r in enumerate([5, 3, 2.5])])
>>> _ = space.rate_many([("bob", i, r) for i, r in enumerate([4, 3, 2])])
>>> space.wait()
>>> round(space.users.similarity("ann", "bob").value, 4)
0.9449
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streamsim import aio as aio
    from streamsim import errors as errors
    from streamsim.api import *  # noqa: F403
else:
    # On first use, so that the command line can set the garbage collector up before any import.
    def __getattr__(name: str) -> object:
        if name in ("aio", "api", "errors"):
            return import_module(f"streamsim.{name}")
        api = import_module("streamsim.api")
        if name != "__all__" and name not in api.__all__:
            raise AttributeError(f"module 'streamsim' has no attribute {name!r}")
        return globals().setdefault(name, getattr(api, name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *__getattr__("__all__")})
