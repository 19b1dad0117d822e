"""Winograd's F(4x4, 3x3): a 3x3 convolution with 36 products for 16 outputs, in place of 144.

A 6x6 patch of the input and a filter are each evaluated at six points, along both axes. The 36 values are multiplied
and summed over the channels, and the 4x4 tile of outputs is interpolated from those sums. See Lavin and Gray, "Fast
Algorithms for Convolutional Neural Networks" (2015).

The input's gradient is the same convolution of the output's gradient, with the filters turned round. The filters'
gradient is the derivative of that one, and so shares its transformed patches.
"""

from typing import Any

import numpy as np

from networks.fusion.kernels.compiling import kernel
from networks.fusion.kernels.geometry import LANES, TILE, Axis, Window, tiles_along
from networks.fusion.kernels.products import Split, multiply, next_position, position, share_of, split
from networks.fusion.kernels.transforms import (
    filter_to_points,
    patch_to_points,
    points_to_filter,
    points_to_tile,
    tile_to_points,
)
from networks.fusion.kernels.vectors import (
    Vector,
    called,
    inlined,
    is_zero,
    load,
    load_each,
    prefetch,
    rolled,
    splat,
    store,
    store_each,
)
from trainer.base.kernel import Floats, Maps, empty

_PATCH = 6
_POINTS = _PATCH * _PATCH
_ROW = _PATCH * LANES  # a row of the square in which a transform's first pass leaves its results

_tiles_along = inlined(tiles_along)


def convolve(
    source: np.ndarray,
    filters: np.ndarray,
    window: Window,
    target: np.ndarray,
    bias: np.ndarray | None = None,
    addend: np.ndarray | None = None,
    weighting: np.ndarray | None = None,
    writes: bool = True,
) -> np.ndarray | None:
    """Fill `target`, unless it only gives the shape. `filters` are packed.

    With `weighting`, return parts that add up to the gradient of `sum(weighting * target)` by the filters.
    """
    images, height, width, outputs = target.shape
    tiles, channels = images * tiles_along(window.down, height) * tiles_along(window.across, width), source.shape[3]
    chunk = min(max(channels // 2, 18), 96)  # few enough for the cache, and enough to pay for the filters' transform
    work = split(tiles, outputs // LANES, chunk, 0 if weighting is None else filters.size)
    gradients = None if weighting is None else empty(work.groups, *filters.shape)
    row = channels + LANES * (channels >= 64)  # rows that are a power of two apart would share few sets of the cache
    scratch = _POINTS * ((work.chunk + 1) * (row + 2 * LANES) + (channels + 2) * LANES) + 3 * work.chunk
    arguments = work, window, source, row, filters, bias, bias is not None, addend, target, writes, weighting, gradients
    _kernel(work.groups * work.parts, *arguments, scratch=scratch)
    return gradients


def restore_blanks(source: np.ndarray, window: Window, target: np.ndarray, bias: np.ndarray | None) -> None:
    """Give exactly the bias where a window holds only zeros, as on a blank background.

    Rounding leaks there from the rest of the tile, and a tiny positive number in place of 0 would open a ReLU.
    """
    _blanks_kernel(len(target), source, window, bias, bias is not None, target)


@inlined
def _note_corners(start: int, tiles: int, window: Window, target: Maps, corners: Floats) -> None:
    """The image, row and column of each tile's first output. It saves dividing at every use."""
    down, across = _tiles_along(window.down, target.height), _tiles_along(window.across, target.width)
    image, row, column = position(start, down, across)
    for at in range(0, 3 * tiles, 3):
        corners[at], corners[at + 1], corners[at + 2] = image, _start(row, window.down), _start(column, window.across)
        image, row, column = next_position(image, row, column, down, across)


@inlined
def _corner(corners: Floats, tile: int) -> tuple[int, int, int]:
    return int(corners[3 * tile]), int(corners[3 * tile + 1]), int(corners[3 * tile + 2])


@inlined
def _start(tile: int, axis: Axis) -> int:
    return tile * TILE if axis.dilation == 1 else tile // axis.dilation * axis.dilation * TILE + tile % axis.dilation


@inlined
def _pixel(maps: Maps, image: int, row: int, column: int) -> Floats:
    return maps.values + ((image * maps.height + row) * maps.width + column) * maps.channels


@inlined
def _is_inside(maps: Maps, window: Window, top: int, left: int, side: int) -> bool:
    bottom, right = top + (side - 1) * window.down.dilation, left + (side - 1) * window.across.dilation
    return top >= 0 and left >= 0 and bottom < maps.height and right < maps.width


@inlined
def _columns(
    maps: Maps, window: Window, corner: Any, channel: int, side: int, square: Floats
) -> tuple[Floats, int, int]:
    """Where a square of pixels begins, and the steps down and across it. At an edge it is copied and padded."""
    (image, top, left), (down, across) = corner, window
    first, down_step = _pixel(maps, image, top, left) + channel, down.dilation * maps.width * maps.channels
    if _is_inside(maps, window, top, left, side):
        return first, down_step, across.dilation * maps.channels
    for i in range(rolled(side)):
        has_row = 0 <= top + i * down.dilation < maps.height
        for j in range(side):
            has_pixel = has_row and 0 <= left + j * across.dilation < maps.width
            pixel = load(first, i * down_step + j * across.dilation * maps.channels) if has_pixel else splat(0)
            store(square, i * _ROW + j * LANES, pixel)
    return square, _ROW, LANES


@called
def _transform_patch(source: Maps, window: Window, corner: Any, square: Floats, points: Floats, plane: int) -> None:
    """All channels of the patch under one tile."""
    corner = corner[0], corner[1] - window.down.padding, corner[2] - window.across.padding
    for channel in range(0, source.channels, LANES):
        pixels, down, across = _columns(source, window, corner, channel, _PATCH, square)
        for at in range(rolled(_PATCH)):
            store_each(square + at * _ROW, LANES, patch_to_points(load_each(pixels + at * down, across, 6)))
        for at in range(rolled(_PATCH)):
            results = patch_to_points(load_each(square + at * LANES, _ROW, 6))
            store_each(points + (at * plane + channel), _PATCH * plane, results)


@called
def _transform_tile(
    maps: Maps, window: Window, corner: Any, channel: int, square: Floats, points: Floats, plane: int
) -> None:
    pixels, down, across = _columns(maps, window, corner, channel, TILE, square)
    for at in range(rolled(TILE)):
        store_each(square + at * _ROW, LANES, tile_to_points(load_each(pixels + at * down, across, 4)))
    for at in range(rolled(_PATCH)):
        store_each(points + at * plane, _PATCH * plane, tile_to_points(load_each(square + at * LANES, _ROW, 4)))


@called
def _write_tile(
    points: Floats,
    plane: int,
    square: Floats,
    bias: Vector,
    addend: Maps,
    target: Maps,
    window: Window,
    corner: Any,
    channel: int,
) -> None:
    (image, top, left), step = corner, window.across.dilation * target.channels
    for at in range(rolled(_PATCH)):
        store_each(square + at * LANES, _ROW, points_to_tile(load_each(points + at * plane, _PATCH * plane, 6)))
    for at in range(rolled(TILE)):
        row = top + at * window.down.dilation
        if row < target.height:
            first = ((image * target.height + row) * target.width + left) * target.channels + channel
            pixels = points_to_tile(load_each(square + at * _ROW, LANES, 6))
            for place in range(TILE):
                if left + place * window.across.dilation < target.width:
                    extra = load(addend.values, first + place * step) if addend.images else bias
                    store(target.values, first + place * step, pixels[place] + extra)


@called
def _transform_filters(filters: Floats, channels: int, square: Floats, points: Floats, plane: int) -> None:
    tap = channels * LANES
    for channel in range(0, tap, LANES):
        for at in range(3):
            store_each(
                square + at * _ROW, LANES, filter_to_points(load_each(filters + (3 * at * tap + channel), tap, 3))
            )
        for at in range(rolled(_PATCH)):
            results = filter_to_points(load_each(square + at * LANES, _ROW, 3))
            store_each(points + (at * plane + channel), _PATCH * plane, results)


@called
def _write_filters(points: Floats, plane: int, square: Floats, channels: int, filters: Floats, adds: bool) -> None:
    tap = channels * LANES
    for channel in range(0, tap, LANES):
        for at in range(rolled(_PATCH)):
            results = points_to_filter(load_each(points + (at * plane + channel), _PATCH * plane, 6))
            store_each(square + at * LANES, _ROW, results)
        for at in range(3):
            taps, (g0, g1, g2) = (
                filters + (3 * at * tap + channel),
                points_to_filter(load_each(square + at * _ROW, LANES, 6)),
            )
            if adds:
                g0, g1, g2 = g0 + load(taps, 0), g1 + load(taps, tap), g2 + load(taps, 2 * tap)
            store_each(taps, tap, (g0, g1, g2))


@inlined
def _fetch_ahead(maps: Maps, since: float, until: float) -> None:
    """Prefetch the maps between two shares of their size, moved on by a patch's height."""
    row = maps.width * maps.channels
    size, ahead = maps.images * maps.height * row, (_PATCH - 1) * row
    at, end = (int(since * size) + ahead) & -LANES, min(int(until * size) + ahead, size)
    while at < end:
        prefetch(maps.values, at)
        at += LANES


def _convolve_tiles(
    job: int,
    square: Floats,
    work: Split,
    window: Window,
    source: Maps,
    row: int,
    filters: Floats,
    bias: Floats,
    has_bias: bool,
    addend: Maps,
    target: Maps,
    writes: bool,
    weighting: Maps,
    gradients: Floats,
) -> None:
    """A chunk of tiles goes through all steps while it is in the cache. Filters are transformed anew for each."""
    group, first, last, first_block, last_block = share_of(job, work)
    channels, block_size = source.channels, 9 * source.channels * LANES
    # Each of these has a plane for each of the 36 points.
    patch_plane, filter_plane, tile_plane = work.chunk * row + LANES, (channels + 1) * LANES, (work.chunk + 1) * LANES
    patch_points = square + _POINTS * LANES
    filter_points = patch_points + _POINTS * patch_plane
    sums = filter_points + _POINTS * filter_plane
    weighting_points = sums + _POINTS * tile_plane
    corners = weighting_points + _POINTS * tile_plane

    for start in range(first, last, work.chunk):
        tiles = min(work.chunk, last - start)
        _note_corners(start, tiles, window, target, corners)
        for tile in range(tiles):
            _transform_patch(source, window, _corner(corners, tile), square, patch_points + tile * row, patch_plane)
        share, per_point = (
            (start + tiles) / work.positions,
            tiles / work.positions / (last_block - first_block) / _POINTS,
        )
        for block in range(first_block, last_block):
            channel = block * LANES
            if writes:
                _transform_filters(filters + block * block_size, channels, square, filter_points, filter_plane)
            for tile in range(tiles if weighting.images else 0):
                corner = _corner(corners, tile)
                _transform_tile(weighting, window, corner, channel, square, weighting_points + tile * LANES, tile_plane)
            for point in range(_POINTS):
                for maps in source, target, addend, weighting:  # those of the next chunk, while memory is idle
                    _fetch_ahead(maps, share, share + per_point)
                share += per_point
                patches, taps = patch_points + point * patch_plane, filter_points + point * filter_plane
                if writes:
                    multiply(tiles, channels, patches, (row, 1), taps, sums + point * tile_plane, LANES, False)
                if weighting.images:  # the gradient takes the place of the filters, which have served
                    multiply(
                        channels, tiles, patches, (1, row), weighting_points + point * tile_plane, taps, LANES, False
                    )
            for tile in range(tiles if writes else 0):
                offset, corner = load(bias, channel) if has_bias else splat(0), _corner(corners, tile)
                _write_tile(sums + tile * LANES, tile_plane, square, offset, addend, target, window, corner, channel)
            if weighting.images:
                own = gradients + (group * work.blocks + block) * block_size
                _write_filters(filter_points, filter_plane, square, channels, own, start > first)


@inlined
def _is_blank(source: Maps, window: Window, image: int, top: int, left: int) -> bool:
    for row in range(top, top + 3 * window.down.dilation, window.down.dilation):
        for column in range(left, left + 3 * window.across.dilation, window.across.dilation):
            if 0 <= row < source.height and 0 <= column < source.width:
                pixel = _pixel(source, image, row, column)
                for channel in range(0, source.channels, LANES):
                    if not is_zero(load(pixel, channel)):
                        return False
    return True


def _restore_blanks(
    image: int, _: Floats, source: Maps, window: Window, bias: Floats, has_bias: bool, target: Maps
) -> None:
    for row in range(target.height):
        for column in range(target.width):
            if _is_blank(source, window, image, row - window.down.padding, column - window.across.padding):
                for channel in range(0, target.channels, LANES):
                    store(_pixel(target, image, row, column), channel, load(bias, channel) if has_bias else splat(0))


_kernel, _blanks_kernel = kernel(_convolve_tiles), kernel(_restore_blanks)
