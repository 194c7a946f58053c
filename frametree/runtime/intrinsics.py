"""Machine code for `primitives`. Importing this imports numba."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.extending import intrinsic, overload

from frametree.runtime import primitives
from frametree.runtime.jit import compiled_as
from frametree.runtime.primitives import Array

_BYTE, _INT32, _INT64, _DOUBLE = ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.DoubleType()
_FOUR = ir.VectorType(_DOUBLE, 4)
# numba checks only the indexing that it does itself.
_CHECKED = bool(config.BOUNDSCHECK)  # type: ignore[attr-defined]


def _instruction(result: Any, *kinds: Any) -> Callable[[Any], Any]:
    """Make `emit(builder, *values)` an intrinsic that takes a tuple. Arrays come as pointers."""

    def define(emit: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = []
            for i, (given, kind) in enumerate(zip(signature.args[0], kinds, strict=True)):
                value = builder.extract_value(args[0], i)
                if kind is types.Array:
                    values.append(context.make_array(given)(context, builder, value).data)
                else:
                    values.append(context.cast(builder, value, given, kind))
            emitted = emit(builder, *values)
            return context.get_dummy_value() if result is types.void else emitted

        return intrinsic(lambda _, values: (result(values), generate))

    return define


def _implements(function: Any, result: Any, *kinds: Any) -> Callable[[Any], None]:
    """Make `emit(builder, *values)` the whole of a primitive."""

    def register(emit: Any) -> None:
        instruction = _instruction(result, *kinds)(emit)
        compiled_as(function)(lambda *values: instruction(values))

    return register


def _reader(stored: Any, widen: str, wide: Any) -> Any:
    def emit(builder: Any, address: Any, index: Any) -> Any:
        start = builder.inttoptr(address, stored.as_pointer())
        return getattr(builder, widen)(builder.load(builder.gep(start, [index]), align=1), wide)

    return emit


_AT = (types.int64, types.int64)
_implements(primitives.read_int64, types.int64, *_AT)(_reader(_INT64, "sext", _INT64))
_implements(primitives.read_int32, types.int64, *_AT)(_reader(_INT32, "sext", _INT64))
_implements(primitives.read_byte, types.int64, *_AT)(_reader(_BYTE, "zext", _INT64))
_implements(primitives.read_float32, types.float64, *_AT)(_reader(ir.FloatType(), "fpext", _DOUBLE))
_implements(primitives.bits_of, types.int64, types.float64)(lambda b, x: b.bitcast(x, _INT64))
_implements(primitives.float_of, types.float64, types.int64)(lambda b, x: b.bitcast(x, _DOUBLE))
_implements(primitives.unsigned, types.uint64, types.int64)(lambda b, x: x)


@_implements(primitives.prefetch, types.void, types.Array, types.int64)
def _prefetch(builder: Any, array: Any, at: Any) -> None:
    _hint(builder, builder.bitcast(builder.gep(array, [at]), _BYTE.as_pointer()))


@_implements(primitives.prefetch_at, types.void, types.int64)
def _prefetch_at(builder: Any, address: Any) -> None:
    _hint(builder, builder.inttoptr(address, _BYTE.as_pointer()))


def _hint(builder: Any, pointer: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [pointer.type, _INT32, _INT32, _INT32])
    hint = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
    builder.call(hint, [pointer, _INT32(0), _INT32(3), _INT32(1)])


@_implements(primitives.claim, types.int64, types.Array)
def _claim(builder: Any, counter: Any) -> Any:
    return builder.atomic_rmw("add", counter, _INT64(1), "monotonic")


@_instruction(types.int64, types.boolean, types.int64, types.int64)
def _select(builder: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    chosen = builder.select(condition, if_true, if_false)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


# Inlined by numba: LLVM drops the hint if it first optimises the choice as a function of its own.
@overload(primitives.pick, inline="always", strict=False)
def _pick(condition: Any, if_true: Any, if_false: Any) -> Any:
    return lambda condition, if_true, if_false: _select((condition, if_true, if_false))


def _four_at(builder: Any, array: Any, at: Any) -> Any:
    return builder.bitcast(builder.gep(array, [at]), _FOUR.as_pointer())


def _vector(builder: Any, values: Any) -> Any:
    vector = _FOUR(ir.Undefined)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, _INT32(lane))
    return vector


@_instruction(types.void, types.Array, types.int64, *[types.float64] * 4)
def _add_vector(builder: Any, cells: Any, at: Any, *values: Any) -> None:
    place = _four_at(builder, cells, at)
    total = builder.fadd(builder.load(place, align=8), _vector(builder, values))
    builder.store(total, place, align=8)


@compiled_as(primitives.add_four)
def _add_four(cells: Array, at: int, a: float, b: float, c: float, d: float) -> None:
    if _CHECKED and not 0 <= at <= cells.size - 4:
        raise IndexError("index is out of bounds")
    _add_vector((cells, at, a, b, c, d))


@_instruction(types.void, types.Array, types.Array, types.float64, types.Array, types.int64)
def _mix_vector(builder: Any, out: Any, a: Any, factor: Any, b: Any, at: Any) -> None:
    left, right = (builder.load(_four_at(builder, side, at), align=8) for side in (a, b))
    total = builder.fadd(left, builder.fmul(_vector(builder, [factor] * 4), right))
    builder.store(total, _four_at(builder, out, at), align=8)


@compiled_as(primitives.mix)
def _mix(out: Array, a: Array, factor: float, b: Array) -> None:
    if _CHECKED and (out.size % 4 or not 0 < out.size <= min(a.size, b.size)):
        raise IndexError("index is out of bounds")
    _mix_vector((out, a, factor, b, 0))
    at = 4
    while at < out.size:
        _mix_vector((out, a, factor, b, at))
        at += 4


@_instruction(types.void, types.Array, types.int64)
def _zero(builder: Any, array: Any, size: Any) -> None:
    pointer = builder.bitcast(array, _BYTE.as_pointer())
    memset = builder.module.declare_intrinsic("llvm.memset", [pointer.type, _INT64])
    builder.call(memset, [pointer, _BYTE(0), size, ir.IntType(1)(0)])


@compiled_as(primitives.clear)
def _clear(array: Array) -> None:
    _zero((array, 8 * array.size))
