"""The matrix product behind every convolution, and how its work is divided."""

from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic

from networks.fusion.kernels.geometry import LANES
from networks.fusion.kernels.vectors import (
    CONTRACT,
    FLOATS,
    IR_VECTOR,
    called,
    emit_load,
    emit_splat,
    emit_store,
    inlined,
)
from trainer.base.kernel import Floats, team_size

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
ROWS = 12 if "+avx512f" in _FEATURES else 6
"""The sums that stay in registers: enough to hide the latency of both multipliers."""

_JOBS_PER_THREAD = 8  # so that a thread which loses its core for a while holds nobody up
_PARTIAL_GRADIENTS = 1 << 19  # floats for each thread


@intrinsic(prefer_literal=True)
def _multiply_rows(
    typing: Any, rows: Any, depth: Any, left: Any, steps: Any, right: Any, target: Any, step: Any, adds: Any
) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _, depth, left, steps, right, target, step, adds = values
        row_step, depth_step = cgutils.unpack_tuple(builder, steps)
        numbers = [depth.type(row) for row in range(rows.literal_value)]
        sums = [cgutils.alloca_once(builder, IR_VECTOR) for _ in numbers]
        starts = [builder.gep(left, [builder.mul(row_step, row)]) for row in numbers]
        for total in sums:
            builder.store(IR_VECTOR(None), total)
        with cgutils.for_range(builder, depth) as loop:
            vector = emit_load(builder, right, builder.mul(loop.index, depth.type(LANES)))
            along = builder.mul(loop.index, depth_step)
            for start, total in zip(starts, sums, strict=True):
                product = builder.fmul(
                    emit_splat(builder, builder.load(builder.gep(start, [along]))), vector, flags=CONTRACT
                )
                builder.store(builder.fadd(builder.load(total), product, flags=CONTRACT), total)
        with builder.if_then(adds):
            for row, total in zip(numbers, sums, strict=True):
                builder.store(
                    builder.fadd(builder.load(total), emit_load(builder, target, builder.mul(step, row))), total
                )
        for row, total in zip(numbers, sums, strict=True):
            emit_store(builder, target, builder.mul(step, row), builder.load(total))

    pair = types.UniTuple(types.int64, 2)
    return types.void(rows, types.int64, FLOATS, pair, FLOATS, FLOATS, types.int64, types.boolean), emit


@called
def multiply(
    rows: int, depth: int, left: Floats, steps: tuple[int, int], right: Floats, target: Floats, step: int, adds: bool
) -> None:
    """Write, or add, the product of a matrix and `depth` vectors in a row to `rows` vectors that lie `step` apart.

    The matrix's element `[row, k]` is `left[row * steps[0] + k * steps[1]]`, so it may be a transposed one.
    """
    row = 0
    while row < rows:
        some, results = left + row * steps[0], target + row * step
        if row + ROWS <= rows and row + ROWS + 2 != rows:  # two rows alone would wait for the multipliers
            _multiply_rows(ROWS, depth, some, steps, right, results, step, adds)
            row += ROWS
        elif row + 4 <= rows:
            _multiply_rows(4, depth, some, steps, right, results, step, adds)
            row += 4
        else:
            _multiply_rows(1, depth, some, steps, right, results, step, adds)
            row += 1


class Split(NamedTuple):
    """A job takes one group of the positions, a chunk at a time, and one part of the blocks of 16 channels."""

    positions: int
    blocks: int
    groups: int
    parts: int
    chunk: int


def split(positions: int, blocks: int, chunk: int, gradient_size: int = 0) -> Split:
    """Each group adds up a gradient of its own, so a large one allows few groups."""
    threads = team_size()
    groups = min(max(positions // chunk, 1), _JOBS_PER_THREAD * threads)
    if gradient_size:
        groups = min(groups, max(_PARTIAL_GRADIENTS // gradient_size, 1) * threads)
    groups -= groups % threads if groups > threads else 0
    largest = -(-positions // groups)
    even = -(-largest // max(round(largest / chunk), 1))
    return Split(positions, blocks, groups, min(blocks, -(-threads // groups)), -(-even // ROWS) * ROWS)


@inlined
def share_of(job: int, work: Split) -> tuple[int, int, int, int, int]:
    """The job's group, its first and last position, and its first and last block. The last ones are excluded."""
    group, part = job // work.parts, job % work.parts
    first, last = work.positions * group // work.groups, work.positions * (group + 1) // work.groups
    return group, first, last, work.blocks * part // work.parts, work.blocks * (part + 1) // work.parts


@inlined
def position(number: int, height: int, width: int) -> tuple[int, int, int]:
    return number // (height * width), number // width % height, number % width


@inlined
def next_position(image: int, y: int, x: int, height: int, width: int) -> tuple[int, int, int]:
    if x + 1 < width:
        return image, y, x + 1
    return (image, y + 1, 0) if y + 1 < height else (image + 1, 0, 0)
