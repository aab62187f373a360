"""A cell's seven fields as one value, which the processor adds or multiplies in one step.

In a kernel, `Lanes` take `+ - * & | ^ << >>` lane by lane, wrapping at 64 bits, and `[i]`.
LLVM turns them into whichever vector instructions the machine has.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from streamsim.engine.kernels.jit import address, inline
from streamsim.events.columns import Array

Lanes: TypeAlias = Any

_COUNT = 8  # the last repeats the one before it
_BYTES = 8 * _COUNT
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
    raw = np.zeros((rows + 1) * _BYTES, np.uint8)
    return raw[-raw.ctypes.data % _BYTES :][: rows * _BYTES].view(np.int64).reshape(rows, _COUNT)


def _lanes(_: Any, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, fields: Any) -> Any:
        vector = _VECTOR(None)
        for lane, field in enumerate([*fields, fields[-1]]):
            vector = builder.insert_element(vector, field, ir.IntType(32)(lane))
        return vector

    return _LANES(*7 * [numba.int64]), generate


def _row(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    at = builder.mul(arguments[1], arguments[1].type(_COUNT))
    return address(context, builder, signature.args[0], arguments[0], at, _VECTOR)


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
for _function, _instruction in {
    operator.add: "add",
    operator.sub: "sub",
    operator.mul: "mul",
    operator.and_: "and_",
    operator.or_: "or_",
    operator.xor: "xor",
    operator.lshift: "shl",
    operator.rshift: "ashr",
}.items():
    _define(_function, _LANES, _LANES, _instruction)


@inline
def same(value: int) -> Lanes:
    return lanes(value, value, value, value, value, value, value)


@inline
def magnitudes(values: Lanes) -> Lanes:
    signs = values >> same(63)
    return (values ^ signs) - signs


@inline
def narrow(values: Lanes) -> Lanes:
    """Values that fit 32 bits. Knowing that, LLVM multiplies them with a cheaper instruction."""
    return values << same(32) >> same(32)
