"""The sizes by which both the plan and the kernels go."""

from typing import NamedTuple

LANES = 16
"""The channels in one vector."""
TILE = 4
"""The side of the square of outputs that Winograd's algorithm computes at once."""


class Axis(NamedTuple):
    """How a window moves along the height or the width."""

    size: int
    stride: int = 1
    dilation: int = 1
    padding: int = 0


class Window(NamedTuple):
    down: Axis
    across: Axis


def outputs_along(axis: Axis, inputs: int) -> int:
    return (inputs + 2 * axis.padding - axis.dilation * (axis.size - 1) - 1) // axis.stride + 1


def tiles_along(axis: Axis, outputs: int) -> int:
    """With dilation, the tiles interleave."""
    return -(-outputs // (TILE * axis.dilation)) * axis.dilation


def whole_vectors(channels: int) -> int:
    return -(-channels // LANES) * LANES
