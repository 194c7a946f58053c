"""Machine code for `primitives`. Importing this imports numba."""

import inspect
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from frametree.runtime import primitives

_DOUBLE, _INT32, _INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
_FOUR = ir.VectorType(_DOUBLE, 4)


def register_helper(function: Any, **flags: Any) -> None:
    """Let compiled code call a plain function.

    Unlike `register_jitable`, this compiles it once, not again for each kind of caller.
    """
    native = njit(no_cpython_wrapper=True, **flags)(function)

    def typer(*args: Any) -> Any:
        plain = tuple(map(types.unliteral, args))
        native.compile(plain)
        return native.overloads[plain].signature

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        compiled = native.overloads[signature.args]
        context.add_linking_libs([compiled.library])
        return context.call_internal(builder, compiled.fndesc, signature, args)

    typer.pysig = inspect.signature(function)  # type: ignore[attr-defined]
    type_callable(function)(lambda context: typer)
    lower_builtin(function, types.VarArg(types.Any))(lower)


def _implements(function: Any, result: Any, *kinds: Any) -> Callable[[Any], None]:
    """Register `emit(builder, *values)`. Arrays reach it as (data pointer, length)."""

    def register(emit: Any) -> None:
        def typer(*args: Any) -> Any:
            return result(*(a if k is types.Array else k for a, k in zip(args, kinds, strict=True)))

        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = []
            for kind, value in zip(signature.args, args, strict=True):
                if isinstance(kind, types.Array):
                    array = context.make_array(kind)(context, builder, value)
                    value = (array.data, array.nitems)
                values.append(value)
            emitted = emit(builder, *values)
            return context.get_dummy_value() if result is types.void else emitted

        typer.pysig = inspect.signature(function)  # type: ignore[attr-defined]
        type_callable(function)(lambda context: typer)
        lower_builtin(function, *kinds)(lower)

    return register


def _reader(stored: Any, widen: str, wide: Any) -> Any:
    def emit(builder: Any, address: Any, index: Any) -> Any:
        start = builder.inttoptr(address, stored.as_pointer())
        return getattr(builder, widen)(builder.load(builder.gep(start, [index]), align=1), wide)

    return emit


_AT = (types.int64, types.int64)
_implements(primitives.read_int64, types.int64, *_AT)(_reader(_INT64, "sext", _INT64))
_implements(primitives.read_int32, types.int64, *_AT)(_reader(_INT32, "sext", _INT64))
_implements(primitives.read_byte, types.int64, *_AT)(_reader(ir.IntType(8), "zext", _INT64))
_implements(primitives.read_float32, types.float64, *_AT)(_reader(ir.FloatType(), "fpext", _DOUBLE))
_implements(primitives.bits_of, types.int64, types.float64)(lambda b, x: b.bitcast(x, _INT64))
_implements(primitives.float_of, types.float64, types.int64)(lambda b, x: b.bitcast(x, _DOUBLE))
_implements(primitives.unsigned, types.uint64, types.int64)(lambda b, x: x)


def _four_at(builder: Any, array: Any, at: Any) -> Any:
    return builder.bitcast(builder.gep(array[0], [at]), _FOUR.as_pointer())


def _vector(builder: Any, values: Any) -> Any:
    vector = _FOUR(ir.Undefined)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, _INT32(lane))
    return vector


@_implements(primitives.add_four, types.void, types.Array, types.int64, *[types.float64] * 4)
def _add_four(builder: Any, cells: Any, at: Any, *values: Any) -> None:
    place = _four_at(builder, cells, at)
    total = builder.fadd(builder.load(place, align=8), _vector(builder, values))
    builder.store(total, place, align=8)


@_implements(primitives.mix, types.void, types.Array, types.Array, types.float64, types.Array)
def _mix(builder: Any, out: Any, a: Any, factor: Any, b: Any) -> None:
    def step(at: Any) -> None:
        left, right = (builder.load(_four_at(builder, side, at), align=8) for side in (a, b))
        total = builder.fadd(left, builder.fmul(_vector(builder, [factor] * 4), right))
        builder.store(total, _four_at(builder, out, at), align=8)

    step(_INT64(0))
    with cgutils.for_range_slice(builder, _INT64(4), out[1], _INT64(4)) as (at, _):
        step(at)


@_implements(primitives.prefetch, types.void, types.Array, types.int64)
def _prefetch(builder: Any, array: Any, at: Any) -> None:
    pointer = builder.bitcast(builder.gep(array[0], [at]), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(hint, [pointer, _INT32(0), _INT32(3), _INT32(1)])
