"""Between MXNet's layouts and the kernels': channels-last maps, and packed filters.

Packed filters are (blocks, taps, channels read, 16 channels written), so that a block's product reads them in order.
"""

from typing import NamedTuple

import numpy as np

from networks.fusion.kernels.compiling import kernel
from networks.fusion.kernels.geometry import LANES, whole_vectors
from networks.fusion.kernels.vectors import (
    called,
    inlined,
    load,
    load_each,
    splat,
    store,
    store_each,
    transposed,
)
from trainer.base.kernel import Floats, Maps, empty

_BAND = 256  # the pixels or channels in one job of a transposition


class Taps(NamedTuple):
    """Those of a filter along one axis that are packed, as a `range` of them."""

    first: int
    step: int
    length: int


class _Filters(NamedTuple):
    """MXNet's filters, and the part of them that is packed."""

    outputs: int
    inputs: int
    height: int
    width: int
    down: Taps
    across: Taps
    is_backward: bool


def channels_last(maps: np.ndarray) -> np.ndarray:
    images, channels, height, width = maps.shape
    result = empty(images, height, width, channels)
    _transpose_images(maps, channels, height * width, height * width, result)
    return result


def write_channels_first(maps: np.ndarray, target: np.ndarray) -> None:
    """`maps` may have spare channels at the end."""
    _, height, width, stored = maps.shape
    _transpose_images(maps, height * width, target.shape[1], stored, target)


def copy_channels(source: np.ndarray, first: int, count: int, target: np.ndarray, start: int) -> None:
    """`target[..., start : start + count] = source[..., first : first + count]`"""
    _copy_kernel(len(source) * source.shape[1], source, first, count, target, start)


def packed(weight: np.ndarray, down: Taps, across: Taps, is_backward: bool) -> np.ndarray:
    """Backward, a convolution reads the channels that it writes forward."""
    outputs, inputs, height, width = weight.shape
    written, read = (whole_vectors(inputs), outputs) if is_backward else (outputs, inputs)
    result = empty(written // LANES, down.length * across.length, read, LANES)
    filters = _Filters(outputs, inputs, height, width, down, across, is_backward)
    _pack_kernel(outputs // LANES, weight, filters, result, scratch=_staging_size(filters))
    return result


def write_unpacked(parts: np.ndarray, down: Taps, across: Taps, weight: np.ndarray, is_backward: bool) -> None:
    """The sum of `parts`, which it overwrites."""
    outputs, inputs, height, width = weight.shape
    filters = _Filters(outputs, inputs, height, width, down, across, is_backward)
    _unpack_kernel(outputs // LANES, parts, len(parts), parts[0].size, filters, weight, scratch=_staging_size(filters))


def _staging_size(filters: _Filters) -> int:
    """A job stages 16 filters, with one vector for each of their elements."""
    return whole_vectors(filters.inputs) * filters.height * filters.width * LANES


def _transpose_images(source: np.ndarray, rows: int, columns: int, step: int, target: np.ndarray) -> None:
    bands = -(-max(rows, columns) // _BAND)
    _transpose_kernel(len(source) * bands, source, rows, columns, step, bands, target)


@called
def _transpose(source: Floats, step: int, rows: int, columns: int, target: Floats, target_step: int) -> None:
    for top in range(0, rows, LANES):
        for left in range(0, columns, LANES):
            if top + LANES <= rows and left + LANES <= columns:
                square = transposed(load_each(source + (top * step + left), step, LANES))
                store_each(target + (left * target_step + top), target_step, square)
                continue
            for row in range(top, min(top + LANES, rows)):
                for column in range(left, min(left + LANES, columns)):
                    target[column * target_step + row] = source[row * step + column]


def _transpose_band(
    job: int, _: Floats, source: Floats, rows: int, columns: int, step: int, bands: int, target: Floats
) -> None:
    image, start = job // bands, job % bands * _BAND
    top, left = (start, 0) if rows > columns else (0, start)
    height, width = (min(_BAND, rows - start), columns) if rows > columns else (rows, min(_BAND, columns - start))
    first, result = source + ((image * rows + top) * step + left), target + ((image * columns + left) * rows + top)
    _transpose(first, step, height, width, result, rows)


def _copy_row(row: int, _: Floats, source: Maps, first: int, count: int, target: Maps, start: int) -> None:
    for pixel in range(row * source.width, (row + 1) * source.width):
        read, written = (
            source.values + (pixel * source.channels + first),
            target.values + (pixel * target.channels + start),
        )
        for channel in range(0, count, LANES):
            store(written, channel, load(read, channel))


@inlined
def _places(filters: _Filters, block: int, tap: int, first_input: int) -> tuple[int, int]:
    """Where a square of 16 inputs and a block's 16 outputs begins, for one tap: staged, and packed."""
    down, across = filters.down, filters.across
    row, column = down.first + tap // across.length * down.step, across.first + tap % across.length * across.step
    staged, taps = (first_input * filters.height + row) * filters.width + column, down.length * across.length
    if filters.is_backward:
        return staged * LANES, ((first_input // LANES * taps + tap) * filters.outputs + block * LANES) * LANES
    return staged * LANES, ((block * taps + tap) * filters.inputs + first_input) * LANES


def _pack_block(block: int, staging: Floats, weight: Floats, filters: _Filters, result: Floats) -> None:
    size, step = filters.inputs * filters.height * filters.width, filters.height * filters.width * LANES
    _transpose(weight + block * LANES * size, size, LANES, size, staging, LANES)
    for at in range(size * LANES, (filters.inputs + -filters.inputs % LANES) * step, LANES):
        store(staging, at, splat(0))
    for first in range(0, filters.inputs, LANES):
        for tap in range(filters.down.length * filters.across.length):
            staged, place = _places(filters, block, tap, first)
            if filters.is_backward:
                _transpose(staging + staged, step, LANES, LANES, result + place, LANES)
                continue
            for row in range(min(LANES, filters.inputs - first)):
                store(result, place + row * LANES, load(staging, staged + row * step))


def _unpack_block(
    block: int, staging: Floats, parts: Floats, count: int, part_size: int, filters: _Filters, weight: Floats
) -> None:
    size, step = filters.inputs * filters.height * filters.width, filters.height * filters.width * LANES
    for first in range(0, filters.inputs, LANES):
        rows = min(LANES, filters.inputs - first)
        for tap in range(filters.down.length * filters.across.length):
            staged, place = _places(filters, block, tap, first)
            for part in range(1, count):
                for at in range(place, place + rows * LANES, LANES):
                    store(parts, at, load(parts, at) + load(parts, part * part_size + at))
            if filters.is_backward:
                _transpose(parts + place, LANES, LANES, LANES, staging + staged, step)
                continue
            for row in range(rows):
                store(staging, staged + row * step, load(parts, place + row * LANES))
    _transpose(staging, LANES, size, LANES, weight + block * LANES * size, size)


_transpose_kernel, _copy_kernel = kernel(_transpose_band), kernel(_copy_row)
_pack_kernel, _unpack_kernel = kernel(_pack_block), kernel(_unpack_block)
