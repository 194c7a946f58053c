"""The machine code of each function in `primitives`, written as LLVM instructions.

An *emitter* is a function `emit(builder, *values)` that adds instructions through llvmlite's
builder, and returns the value that they compute. Importing this module imports numba.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core.imputils import RefType, iternext_impl
from numba.extending import lower_builtin, models, register_model

from frametree.runtime import primitives
from frametree.runtime.helpers import define
from frametree.runtime.jit import compiled_as
from frametree.runtime.primitives import FLOAT_BYTES, Array

_BIT = ir.IntType(1)
_BYTE = ir.IntType(8)
_INT32 = ir.IntType(32)
_INT64 = ir.IntType(64)
_FLOAT = ir.FloatType()
_DOUBLE = ir.DoubleType()
_FOUR_DOUBLES = ir.VectorType(_DOUBLE, 4)
# numba checks only the indexing that it does itself, so the vector operations check their own.
_CHECKS_BOUNDS = bool(config.BOUNDSCHECK)  # type: ignore[attr-defined]


def _implements(
    function: Callable[..., Any], result_type: Any, *argument_types: Any
) -> Callable[[Any], None]:
    """Make an emitter what compiled code does where it calls `function`.

    The emitter gets an array as a pointer to its data, and a scalar cast to its declared type.
    """

    def register(emit: Any) -> None:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = []
            for value, given, declared in zip(args, signature.args, argument_types, strict=True):
                if declared is types.Array:
                    values.append(context.make_array(given)(context, builder, value).data)
                else:
                    values.append(context.cast(builder, value, given, declared))
            result = emit(builder, *values)
            return context.get_dummy_value() if result_type is types.void else result

        define(function, result_type, generate)

    return register


def _instruction(result_type: Any, *argument_types: Any) -> Callable[[Any], Any]:
    """Let compiled code call an emitter by its own name, without the builder."""

    def register(emit: Any) -> Any:
        _implements(emit, result_type, *argument_types)(emit)
        return emit

    return register


def _load(builder: Any, element_type: Any, address: Any, index: Any) -> Any:
    """An element of the array at an address, which need not be aligned."""
    start = builder.inttoptr(address, element_type.as_pointer())
    return builder.load(builder.gep(start, [index]), align=1)


@_implements(primitives.read_int64, types.int64, types.int64, types.int64)
def _read_int64(builder: Any, address: Any, index: Any) -> Any:
    return _load(builder, _INT64, address, index)


@_implements(primitives.read_int32, types.int64, types.int64, types.int64)
def _read_int32(builder: Any, address: Any, index: Any) -> Any:
    return builder.sext(_load(builder, _INT32, address, index), _INT64)


@_implements(primitives.read_byte, types.int64, types.int64, types.int64)
def _read_byte(builder: Any, address: Any, index: Any) -> Any:
    return builder.zext(_load(builder, _BYTE, address, index), _INT64)


@_implements(primitives.read_float32, types.float64, types.int64, types.int64)
def _read_float32(builder: Any, address: Any, index: Any) -> Any:
    return builder.fpext(_load(builder, _FLOAT, address, index), _DOUBLE)


@_implements(primitives.bits_of, types.int64, types.float64)
def _bits_of(builder: Any, number: Any) -> Any:
    return builder.bitcast(number, _INT64)


@_implements(primitives.float_of, types.float64, types.int64)
def _float_of(builder: Any, bits: Any) -> Any:
    return builder.bitcast(bits, _DOUBLE)


@_implements(primitives.unsigned, types.uint64, types.int64)
def _unsigned(builder: Any, index: Any) -> Any:
    return index  # only numba's type for it changes


@_implements(primitives.prefetch, types.void, types.Array, types.int64)
def _prefetch(builder: Any, array: Any, at: Any) -> None:
    _emit_prefetch(builder, builder.bitcast(builder.gep(array, [at]), _BYTE.as_pointer()))


@_implements(primitives.prefetch_at, types.void, types.int64)
def _prefetch_at(builder: Any, address: Any) -> None:
    _emit_prefetch(builder, builder.inttoptr(address, _BYTE.as_pointer()))


def _emit_prefetch(builder: Any, pointer: Any) -> None:
    signature = ir.FunctionType(ir.VoidType(), [pointer.type, _INT32, _INT32, _INT32])
    prefetch = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=signature)
    for_reading = _INT32(0)
    into_nearest_cache = _INT32(3)
    as_data = _INT32(1)
    builder.call(prefetch, [pointer, for_reading, into_nearest_cache, as_data])


class _Claims(types.SimpleIteratorType):
    """numba's type for the iterator that `claimed` returns."""


@register_model(_Claims)
class _ClaimsModel(models.StructModel):
    def __init__(self, manager: Any, claims: _Claims) -> None:
        fields = [("counter", types.CPointer(types.int64)), ("count", types.int64)]
        super().__init__(manager, claims, fields)


@_implements(primitives.claimed, _Claims("claims", types.int64), types.Array, types.int64)
def _claimed(builder: Any, counter: Any, count: Any) -> Any:
    claims = ir.LiteralStructType([counter.type, count.type])(ir.Undefined)
    claims = builder.insert_value(claims, counter, 0)
    return builder.insert_value(claims, count, 1)


@lower_builtin("iternext", _Claims)
@iternext_impl(RefType.UNTRACKED)
def _next_claim(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    claims = context.make_helper(builder, signature.args[0], args[0])
    number = builder.atomic_rmw("add", claims.counter, _INT64(1), "monotonic")
    result.set_valid(builder.icmp_signed("<", number, claims.count))
    result.yield_(number)


@_implements(primitives.pick, types.int64, types.boolean, types.int64, types.int64)
def _pick(builder: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    chosen = builder.select(condition, if_true, if_false)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


def _four_at(builder: Any, array: Any, at: Any) -> Any:
    """A pointer to `array[at : at + 4]`, as one vector."""
    return builder.bitcast(builder.gep(array, [at]), _FOUR_DOUBLES.as_pointer())


def _vector_of(builder: Any, four_values: Any) -> Any:
    vector = _FOUR_DOUBLES(ir.Undefined)
    for lane, value in enumerate(four_values):
        vector = builder.insert_element(vector, value, _INT32(lane))
    return vector


@_instruction(types.void, types.Array, types.int64, *[types.float64] * 4)
def _add_vector(builder: Any, cells: Any, at: Any, *values: Any) -> None:
    place = _four_at(builder, cells, at)
    total = builder.fadd(builder.load(place, align=FLOAT_BYTES), _vector_of(builder, values))
    builder.store(total, place, align=FLOAT_BYTES)


@compiled_as(primitives.add_four)
def _add_four(cells: Array, at: int, a: float, b: float, c: float, d: float) -> None:
    if _CHECKS_BOUNDS and not 0 <= at <= cells.size - 4:
        raise IndexError("index is out of bounds")
    _add_vector(cells, at, a, b, c, d)


@_instruction(types.void, types.Array, types.Array, types.float64, types.Array, types.int64)
def _mix_vector(builder: Any, out: Any, a: Any, factor: Any, b: Any, at: Any) -> None:
    four_of_a = builder.load(_four_at(builder, a, at), align=FLOAT_BYTES)
    four_of_b = builder.load(_four_at(builder, b, at), align=FLOAT_BYTES)
    total = builder.fadd(four_of_a, builder.fmul(_vector_of(builder, [factor] * 4), four_of_b))
    builder.store(total, _four_at(builder, out, at), align=FLOAT_BYTES)


@compiled_as(primitives.add_scaled)
def _add_scaled(out: Array, a: Array, factor: float, b: Array) -> None:
    if _CHECKS_BOUNDS and (out.size % 4 or not 0 < out.size <= min(a.size, b.size)):
        raise IndexError("index is out of bounds")
    _mix_vector(out, a, factor, b, 0)  # most cells have just four sums, and skip the loop
    at = 4
    while at < out.size:
        _mix_vector(out, a, factor, b, at)
        at += 4


@_instruction(types.void, types.Array, types.int64)
def _zero_bytes(builder: Any, array: Any, size: Any) -> None:
    pointer = builder.bitcast(array, _BYTE.as_pointer())
    memset = builder.module.declare_intrinsic("llvm.memset", [pointer.type, _INT64])
    not_volatile = _BIT(0)
    builder.call(memset, [pointer, _BYTE(0), size, not_volatile])


@compiled_as(primitives.clear)
def _clear(array: Array) -> None:
    _zero_bytes(array, FLOAT_BYTES * array.size)
