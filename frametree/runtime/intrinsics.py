"""Machine code for `primitives`. Importing this imports numba."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.extending import lower_builtin, type_callable

from frametree.runtime import primitives

_DOUBLE, _INT32, _INT64 = ir.DoubleType(), ir.IntType(32), ir.IntType(64)
_FOUR = ir.VectorType(_DOUBLE, 4)


class _Unfinished(JITCodeLibrary):
    """A helper's code is only ever linked into kernels, so it is optimised there, once."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def register_helper(function: Any, inline: bool) -> None:
    """Let compiled code call a plain function.

    `register_jitable` would do, but it builds machine code for each helper and each kind of
    caller, which doubles the wait.
    """
    flags: Any = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt, flags.error_model, flags.forceinline = False, "numpy", inline

    @functools.cache
    def compiled(args: Any) -> Any:
        typing, target = cpu_target.typing_context, cpu_target.target_context
        library = _Unfinished(target.codegen(), function.__name__)
        return compiler.compile_extra(typing, target, function, args, None, flags, {}, library)

    def typer(*args: Any) -> Any:
        return compiled(tuple(map(types.unliteral, args))).signature

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        context.add_linking_libs([compiled(signature.args).library])
        return context.call_internal(builder, compiled(signature.args).fndesc, signature, args)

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


@_implements(primitives.pick, types.int64, types.boolean, types.int64, types.int64)
def _pick(builder: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    chosen = builder.select(condition, if_true, if_false)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


@_implements(primitives.clear, types.void, types.Array)
def _clear(builder: Any, array: Any) -> None:
    cgutils.memset(builder, array[0], builder.mul(array[1], _INT64(8)), 0)
