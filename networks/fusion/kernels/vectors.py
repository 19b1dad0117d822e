"""Vectors for numba, whose own vectoriser cannot keep a block of sums in registers.

LLVM maps a vector to what the CPU has: one AVX-512 register, or two of AVX2.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_jitable, register_model

from networks.fusion.kernels.geometry import LANES
from trainer.base.kernel_entry import FLOATS

Vector: TypeAlias = Any


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"float32x{LANES}")


VECTOR, IR_VECTOR = _VectorType(), ir.VectorType(ir.FloatType(), LANES)
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, IR_VECTOR))

# Products and sums may fuse. No flag may assume that a value is finite: a NaN has to come through.
CONTRACT = ("contract",)
inlined: Callable[[Any], Any] = register_jitable(error_model="numpy", forceinline=True, _nrt=False)
called: Callable[[Any], Any] = register_jitable(error_model="numpy", _nrt=False)


def emit_load(builder: Any, pointer: Any, offset: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(pointer, [offset]), IR_VECTOR.as_pointer()), align=4)


def emit_store(builder: Any, pointer: Any, offset: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(builder.gep(pointer, [offset]), IR_VECTOR.as_pointer()), align=4)


def emit_splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(IR_VECTOR(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """The number in every lane."""
    return VECTOR(types.float32), lambda context, builder, signature, values: emit_splat(builder, *values)


@intrinsic
def load(typing: Any, pointer: Any, offset: Any) -> Any:
    return VECTOR(FLOATS, types.int64), lambda context, builder, signature, values: emit_load(builder, *values)


@intrinsic
def store(typing: Any, pointer: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit_store(builder, *values)

    return types.void(FLOATS, types.int64, VECTOR), emit


@intrinsic(prefer_literal=True)
def load_each(typing: Any, pointer: Any, step: Any, count: Any) -> Any:
    """A tuple of `count` vectors that lie `step` floats apart."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start, stride, _ = values
        offsets = (builder.mul(stride, stride.type(place)) for place in range(count.literal_value))
        return context.make_tuple(builder, signature.return_type, [emit_load(builder, start, at) for at in offsets])

    return types.UniTuple(VECTOR, count.literal_value)(FLOATS, types.int64, count), emit


@intrinsic
def store_each(typing: Any, pointer: Any, step: Any, vectors: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start, stride, each = values
        for place in range(vectors.count):
            emit_store(builder, start, builder.mul(stride, stride.type(place)), builder.extract_value(each, place))

    return types.void(FLOATS, types.int64, vectors), emit


@intrinsic
def prefetch(typing: Any, pointer: Any, offset: Any) -> Any:
    """Ask for a line to be brought into the second-level cache. Any address is safe."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, word = builder.gep(values[0], values[1:]), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), [address, word(0), word(2), word(1)]
        )

    return types.void(FLOATS, types.int64), emit


@intrinsic
def rolled(typing: Any, count: Any) -> Any:
    """`count`, hidden from LLVM. If it unrolled a loop of vector arithmetic, it would run out of registers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = values[0].type
        return builder.asm(ir.FunctionType(word, [word]), "", "=r,0", values, side_effect=False)

    return types.int64(types.int64), emit


@intrinsic
def is_zero(typing: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = builder.bitcast(builder.fcmp_unordered("!=", values[0], IR_VECTOR(None)), ir.IntType(LANES))
        return builder.icmp_unsigned("==", lanes, lanes.type(0))

    return types.boolean(VECTOR), emit


@intrinsic
def transposed(typing: Any, rows: Any) -> Any:
    """A square of vectors, transposed by swapping ever smaller blocks across the diagonal."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        square, lanes = [builder.extract_value(values[0], row) for row in range(LANES)], range(LANES)
        order = ir.VectorType(ir.IntType(32), LANES)
        for size in 8, 4, 2, 1:
            upper = order([LANES + lane - size if lane & size else lane for lane in lanes])
            lower = order([LANES + lane if lane & size else lane + size for lane in lanes])
            square = [
                builder.shuffle_vector(square[row & ~size], square[row | size], lower if row & size else upper)
                for row in lanes
            ]
        return context.make_tuple(builder, rows, square)

    return rows(rows), emit


def _choice(comparison: str) -> Any:
    @intrinsic
    def choose(typing: Any, left: Any, right: Any, if_so: Any, if_not: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.select(builder.fcmp_ordered(comparison, *values[:2]), *values[2:])

        return VECTOR(VECTOR, VECTOR, VECTOR, VECTOR), emit

    return choose


where_greater, where_equal = _choice(">"), _choice("==")


def _define(operators: tuple[Any, ...], instruction: str) -> None:
    """Arithmetic between vectors, of which the left may be a number."""

    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            first = values[0] if left == VECTOR else emit_splat(builder, values[0])
            return getattr(builder, instruction)(first, values[1], flags=CONTRACT)

        return VECTOR(VECTOR if left == VECTOR else types.float32, VECTOR), emit

    def of_vectors(left, right):  # type: ignore[no-untyped-def]  # numba compares it with the lambda's signature
        return (lambda left, right: apply(left, right)) if right == VECTOR else None

    for each in operators:
        overload(each, jit_options={"forceinline": True})(of_vectors)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub,), "fsub")
_define((operator.mul,), "fmul")
