"""Every use of numba's and llvmlite's internals, each with what it gains.

A gain is the CPU time of all the kernels with the plain alternative, divided by their time as they
are, on the workload where that is greatest. A gain under 1.05 is too small to keep.

The workloads compare the items of `scripts/benchmarks/generate.py`'s `dense()` and
`long_tailed(0.2)`: a load, and batches of 1,000 on top of it. The kernels' calls were recorded and
replayed without Redis, the variants taking turns, and each call counted at its fastest. The
processor was an AMD EPYC with AVX-512.
"""

import logging
import operator
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event
from numba.core.runtime import rtsys
from numba.core.types.misc import unliteral
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from streamsim.engine.kernels import ahead
from streamsim.events.columns import Array

_F = TypeVar("_F", bound=Callable[..., Any])


# No gain in speed: numba has no other way to tell that it is about to compile.
class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains the pause when a kernel is not in numba's cache, and shortens it."""

    announced = False

    def on_start(self, compiling: Any) -> None:
        if not self.announced and compiling.data["dispatcher"].__module__.startswith("streamsim"):
            self.announced = True
            logging.getLogger("streamsim").info("Compiling for this machine, just this once...")
            if compiling.data["dispatcher"].stats.cache_path:
                ahead.start()

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def cached(function: _F, **options: object) -> _F:
    """Compile it, or load it from numba's cache."""
    options["no_cfunc_wrapper"] = True  # no gain in running, but it is compiled for nothing
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return cast(_F, numba.njit(**options)(function))

    # Gain: a quarter of a second in each process. numba would first set up its whole compiler.
    def load(signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        return compiled._cache._load_overload(signature, context)

    compiled._cache.load_overload = load
    return cast(_F, compiled)


def loop(function: _F, **options: bool) -> _F:
    """A part of a kernel, which allocates nothing and which Python never calls."""
    # No gain in running, but compiling all the kernels takes 1.1 times as long with wrappers.
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    # Gain over counting references to each array: 4.8 on dense batches.
    compiled = numba.njit(_nrt=False, error_model="numpy", **options)(function)
    # No gain in running, but it would be compiled again for each constant that it is given.
    template = compiled.get_call_template
    compiled.get_call_template = lambda kinds, named: template(tuple(map(unliteral, kinds)), named)
    return cast(_F, compiled)


def inline(function: _F) -> _F:
    """A `loop` that is compiled into each of its callers."""
    return loop(function, forceinline=True)  # Gain: 1.07 on the long-tailed load.


# Gain over a table, or a float's exponent: 1.16 on dense batches.
trailing_zeros: Callable[[int], int] = numbers.trailing_zeros


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any, points_to: Any) -> Any:
    """A pointer to an element of an array, with no check of its index."""
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), points_to.as_pointer())


def _prefetch(_: Any, elements: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array, at = arguments
        pointer = _address(context, builder, elements, array, at, ir.IntType(8))
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, flag, flag, flag])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [pointer, flag(0), flag(3), flag(1)])  # to read, keep close, as data
        return context.get_dummy_value()

    return numba.void(elements, numba.int64), generate


# Gain: 1.06 on the dense load.
prefetch: Callable[[Array, int], None] = intrinsic(_prefetch)
"""Start bringing an element into the processor's cache."""

# Gain over one field at a time: 1.4 on dense batches.
Lanes: TypeAlias = Any
"""A cell's seven fields as one value, which LLVM adds or multiplies with vector instructions.

In a kernel, `Lanes` take `+ - * & | ^ << >>` lane by lane, wrapping at 64 bits, and `[i]`.
"""

_COUNT = 8  # the last repeats the one before it
_VECTOR = ir.VectorType(ir.IntType(64), _COUNT)


class _LanesType(numba.types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def table(rows: int) -> Array:
    """Zeros for `get` and `put`, with each row in one cache line."""
    raw = np.zeros((rows + 1) * _COUNT, np.int64)
    return raw[-raw.ctypes.data // 8 % _COUNT :][: rows * _COUNT].reshape(rows, _COUNT)


def _lanes(_: Any, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, fields: Any) -> Any:
        vector = _VECTOR(None)
        for lane, field in enumerate([*fields, fields[-1]]):
            vector = builder.insert_element(vector, field, ir.IntType(32)(lane))
        return vector

    return _LANES(*7 * [numba.int64]), generate


def _row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    at = builder.mul(arguments[1], arguments[1].type(_COUNT))
    return _address(context, builder, signature.args[0], arguments[0], at, _VECTOR)


def _get(_: Any, rows: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row(context, builder, signature, arguments), align=8)

    return _LANES(rows, numba.int64), generate


def _put(_: Any, rows: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _row(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return numba.void(rows, numba.int64, _LANES), generate


lanes: Callable[[int, int, int, int, int, int, int], Lanes] = intrinsic(_lanes)
get: Callable[[Array, int], Lanes] = intrinsic(_get)
put: Callable[[Array, int, Lanes], None] = intrinsic(_put)


def _define(function: Any, second: Any, result: Any, instruction: str) -> None:
    def typer(a: Any, b: Any) -> Any:
        return result if (a, numba.types.unliteral(b)) == (_LANES, second) else None

    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments)

    type_callable(function)(lambda _: typer)
    lower_builtin(function, _LANES, second)(generate)


_define(operator.getitem, numba.int64, numba.int64, "extract_element")
_define(operator.lshift, _LANES, _LANES, "shl")
_define(operator.rshift, _LANES, _LANES, "ashr")
for _name in "add", "sub", "mul", "and_", "or_", "xor":
    _define(getattr(operator, _name), _LANES, _LANES, _name)


@inline
def same(value: int) -> Lanes:
    return lanes(value, value, value, value, value, value, value)


@inline
def magnitudes(values: Lanes) -> Lanes:
    signs = values >> same(63)
    return (values ^ signs) - signs
