"""Any convolution as a matrix product: the windows under a chunk of outputs are gathered, and meet the filters."""

from typing import NamedTuple

import numpy as np

from networks.fusion.kernels.compiling import kernel
from networks.fusion.kernels.geometry import LANES, Window, whole_vectors
from networks.fusion.kernels.products import ROWS, Split, multiply, next_position, position, share_of, split
from networks.fusion.kernels.vectors import called, inlined, load, prefetch, splat, store
from trainer.base.kernel import Floats, Maps, empty

_CHUNK = 96
_AHEAD = 1024  # floats, by which reading runs ahead of the loops
_DEPTH_IN_CACHE = 8 * ROWS


class Grid(NamedTuple):
    """The outputs to compute: so many rows and columns of the target, from a first pixel on, at these steps."""

    height: int
    width: int
    top: int = 0
    left: int = 0
    row_step: int = 1
    column_step: int = 1


def convolve(
    source: np.ndarray,
    filters: np.ndarray,
    window: Window,
    target: np.ndarray,
    grid: Grid,
    bias: np.ndarray | None = None,
    addend: np.ndarray | None = None,
) -> None:
    """`filters` are packed."""
    outputs, row = target.shape[3], _row_length(source, window)
    work = split(len(target) * grid.height * grid.width, outputs // LANES, _CHUNK if row < 600 else _CHUNK // 2)
    arguments = work, window, source, row, filters, bias, bias is not None, addend, target, grid
    _convolve_kernel(work.groups * work.parts, *arguments, scratch=work.chunk * (row + outputs + LANES))


def filter_gradients(source: np.ndarray, window: Window, gradient: np.ndarray) -> np.ndarray:
    """Parts that add up to the gradient of the packed filters."""
    (images, height, width, outputs), row = gradient.shape, _row_length(source, window)
    shape = outputs // LANES, window.down.size * window.across.size, source.shape[3], LANES
    work = split(images * height * width, shape[0], _CHUNK, int(np.prod(shape)))
    gradients = empty(work.groups, *shape)
    arguments = work, window, source, row, gradient, gradients
    _gradient_kernel(work.groups * work.parts, *arguments, scratch=work.chunk * (row + outputs))
    return gradients


def _row_length(source: np.ndarray, window: Window) -> int:
    """Room for a window and the vector that overruns it. An odd number of vectors spreads over the cache's sets."""
    return (whole_vectors(window.down.size * window.across.size * source.shape[3]) + LANES) | LANES


@inlined
def _copy(source: Floats, target: Floats, count: int) -> None:
    """Whole vectors, so the last may overrun. What comes next is written over that."""
    store(target, 0, load(source, 0))
    prefetch(source, _AHEAD)
    at = LANES
    while at < count:
        store(target, at, load(source, at))
        prefetch(source, at + _AHEAD)
        at += LANES


@inlined
def _gather_at_edge(source: Maps, window: Window, first: Floats, top: int, left: int, target: Floats) -> None:
    (down, across), channels = window, source.channels
    for i in range(0, down.size * down.dilation, down.dilation):
        for j in range(0, across.size * across.dilation, across.dilation):
            if 0 <= top + i < source.height and 0 <= left + j < source.width:
                _copy(first + (i * source.width + j) * channels, target, channels)
            else:
                for at in range(0, channels, LANES):
                    store(target, at, splat(0))
            target = target + channels


@called
def _gather(
    source: Maps, window: Window, height: int, width: int, start: int, count: int, rows: Floats, row: int
) -> None:
    """Away from the edges, each row of an undilated window is one run of memory."""
    (down, across), line = window, source.width * source.channels
    run, is_dilated = across.size * source.channels, down.dilation * across.dilation > 1
    image, y, x = position(start, height, width)
    for pixel in range(count):
        top, left = y * down.stride - down.padding, x * across.stride - across.padding
        first, target = (
            source.values + ((image * source.height + top) * line + left * source.channels),
            rows + pixel * row,
        )
        if is_dilated or not (0 <= top <= source.height - down.size and 0 <= left <= source.width - across.size):
            _gather_at_edge(source, window, first, top, left, target)
        else:
            for i in range(down.size):
                _copy(first + i * line, target + i * run, run)
        image, y, x = next_position(image, y, x, height, width)


def _convolve_pixels(
    job: int,
    windows: Floats,
    work: Split,
    window: Window,
    source: Maps,
    row: int,
    filters: Floats,
    bias: Floats,
    has_bias: bool,
    addend: Maps,
    target: Maps,
    grid: Grid,
) -> None:
    _, first, last, first_block, last_block = share_of(job, work)
    depth, sums, step = (
        window.down.size * window.across.size * source.channels,
        windows + work.chunk * row,
        target.channels + LANES,
    )
    for start in range(first, last, work.chunk):
        count = min(work.chunk, last - start)
        _gather(source, window, grid.height, grid.width, start, count, windows, row)
        for channel in range(first_block * LANES, last_block * LANES, LANES):
            multiply(count, depth, windows, (row, 1), filters + channel * depth, sums + channel, step, False)
        image, y, x = position(start, grid.height, grid.width)
        for pixel in range(count):
            line = image * target.height + grid.top + y * grid.row_step
            at = (line * target.width + grid.left + x * grid.column_step) * target.channels
            for channel in range(first_block * LANES, last_block * LANES, LANES):
                value = load(sums, pixel * step + channel)
                if addend.images:
                    prefetch(addend.values, at + channel + _AHEAD)
                    value += load(addend.values, at + channel)
                elif has_bias:
                    value += load(bias, channel)
                prefetch(target.values, at + channel + _AHEAD)
                store(target.values, at + channel, value)
            image, y, x = next_position(image, y, x, grid.height, grid.width)


def _add_up_gradients(
    job: int, windows: Floats, work: Split, window: Window, source: Maps, row: int, gradient: Maps, gradients: Floats
) -> None:
    group, first, last, first_block, last_block = share_of(job, work)
    depth, panels = window.down.size * window.across.size * source.channels, windows + work.chunk * row
    own = gradients + group * gradient.channels * depth
    for start in range(first, last, work.chunk):
        count = min(work.chunk, last - start)
        _gather(source, window, gradient.height, gradient.width, start, count, windows, row)
        for pixel in range(count):
            for channel in range(first_block * LANES, last_block * LANES, LANES):
                prefetch(gradient.values, (start + pixel) * gradient.channels + channel + _AHEAD)
                store(
                    panels,
                    channel * count + pixel * LANES,
                    load(gradient.values, (start + pixel) * gradient.channels + channel),
                )
        for tap in range(0, depth, _DEPTH_IN_CACHE):
            for channel in range(first_block * LANES, last_block * LANES, LANES):
                rows, results = min(_DEPTH_IN_CACHE, depth - tap), own + (channel * depth + tap * LANES)
                multiply(rows, count, windows + tap, (1, row), panels + channel * count, results, LANES, start > first)


_convolve_kernel, _gradient_kernel = kernel(_convolve_pixels), kernel(_add_up_gradients)
