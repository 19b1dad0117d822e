"""A convolution and both its gradients, by either algorithm."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from networks.fusion.kernels import direct, winograd
from networks.fusion.kernels.geometry import Axis, Window, outputs_along, whole_vectors
from networks.fusion.kernels.layouts import Taps, packed, write_unpacked
from trainer.base.kernel import empty

_REVERSED = Taps(2, -1, 3)


def convolve(
    x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, window: Window, by_winograd: bool
) -> np.ndarray:
    size = outputs_along(window.down, x.shape[1]), outputs_along(window.across, x.shape[2])
    y, filters = empty(len(x), *size, len(weight)), packed(weight, *_all_taps(window), is_backward=False)
    if by_winograd:
        winograd.convolve(x, filters, window, y, bias)
    else:
        direct.convolve(x, filters, window, y, direct.Grid(*size), bias)
    return y


def empty_gradient(x: np.ndarray) -> np.ndarray:
    """That of a picture has spare channels."""
    return empty(*x.shape[:3], whole_vectors(x.shape[3]))


def winograd_gradients(
    x: np.ndarray,
    weight: np.ndarray,
    window: Window,
    gradient: np.ndarray,
    by_x: np.ndarray | None,
    addend: np.ndarray | None,
    by_weight: np.ndarray | None,
) -> None:
    """Write those of `by_x` and `by_weight` that are given. `addend` is added to the first."""
    turned = Window(*(axis._replace(padding=2 * axis.dilation - axis.padding) for axis in window))
    filters, weighting = packed(weight, _REVERSED, _REVERSED, is_backward=True), None if by_weight is None else x
    target = x if by_x is None else by_x
    parts = winograd.convolve(gradient, filters, turned, target, None, addend, weighting, writes=by_x is not None)
    if parts is not None and by_weight is not None:
        write_unpacked(parts, _REVERSED, _REVERSED, by_weight, is_backward=True)


def direct_gradients(
    x: np.ndarray,
    weight: np.ndarray,
    window: Window,
    gradient: np.ndarray,
    by_x: np.ndarray | None,
    addend: np.ndarray | None,
    by_weight: np.ndarray | None,
) -> None:
    """As `winograd_gradients`."""
    if by_weight is not None:
        write_unpacked(direct.filter_gradients(x, window, gradient), *_all_taps(window), by_weight, is_backward=False)
    if by_x is not None:
        strides = window.down.stride, window.across.stride
        for down, across in itertools.product(_phases(window.down, x.shape[1]), _phases(window.across, x.shape[2])):
            grid = direct.Grid(down.length, across.length, down.first, across.first, *strides)
            filters = packed(weight, down.taps, across.taps, is_backward=True)
            direct.convolve(gradient, filters, Window(down.axis, across.axis), by_x, grid, None, addend)


class _Phase(NamedTuple):
    """The inputs along an axis that the same taps have read. Their gradient is a convolution with no stride."""

    first: int
    length: int
    taps: Taps
    axis: Axis


def _phases(axis: Axis, inputs: int) -> Iterator[_Phase]:
    """Either the stride or the dilation is 1."""
    for first in range(min(axis.stride, inputs)):
        taps = range((first + axis.padding) % axis.stride, axis.size, axis.stride)[::-1]
        padding = (taps.start * axis.dilation - first - axis.padding) // axis.stride
        length = len(range(first, inputs, axis.stride))
        yield _Phase(first, length, Taps(taps.start, taps.step, len(taps)), Axis(len(taps), 1, axis.dilation, padding))


def _all_taps(window: Window) -> tuple[Taps, Taps]:
    return Taps(0, 1, window.down.size), Taps(0, 1, window.across.size)
