"""Max pooling, and its gradient."""

import numpy as np

from networks.fusion.kernels.compiling import kernel
from networks.fusion.kernels.geometry import LANES, Axis, Window
from networks.fusion.kernels.vectors import inlined, load, splat, store, where_equal, where_greater
from trainer.base.kernel import Floats, Maps, empty


def max_pool(x: np.ndarray, window: Window, height: int, width: int) -> np.ndarray:
    y = empty(len(x), height, width, x.shape[3])
    _pool_kernel(len(x), x, window, y)
    return y


def max_pool_gradient(x: np.ndarray, window: Window, y: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    """Of equal values in a window, the first takes the gradient, as in MXNet and TensorFlow."""
    result = empty(*x.shape)
    _gradient_kernel(len(x), x, window, y, gradient, result)
    return result


@inlined
def _covered(axis: Axis, output: int, inputs: int) -> tuple[int, int]:
    start = output * axis.stride - axis.padding
    return max(start, 0), min(start + axis.size, inputs)


def _pool_image(image: int, _: Floats, x: Maps, window: Window, y: Maps) -> None:
    channels = x.channels
    for row in range(y.height):
        top, bottom = _covered(window.down, row, x.height)
        for column in range(y.width):
            left, right = _covered(window.across, column, x.width)
            for channel in range(0, channels, LANES):
                largest = splat(-np.inf)
                for line in range(image * x.height + top, image * x.height + bottom):
                    for pixel in range(line * x.width + left, line * x.width + right):
                        value = load(x.values, pixel * channels + channel)
                        largest = where_greater(value, largest, value, largest)
                store(y.values, ((image * y.height + row) * y.width + column) * channels + channel, largest)


def _spread_image(image: int, _: Floats, x: Maps, window: Window, y: Maps, gradient: Floats, result: Floats) -> None:
    channels, zero = x.channels, splat(0)
    line_size, cleared = x.width * channels, image * x.height
    for row in range(y.height):
        top, bottom = _covered(window.down, row, x.height)
        reached = image * x.height + (bottom if row + 1 < y.height else x.height)
        for at in range(cleared * line_size, reached * line_size, LANES):  # just in time, so that it stays in the cache
            store(result, at, zero)
        cleared = reached
        for column in range(y.width):
            left, right = _covered(window.across, column, x.width)
            for channel in range(0, channels, LANES):
                output = ((image * y.height + row) * y.width + column) * channels + channel
                largest, remaining = load(y.values, output), load(gradient, output)
                for line in range(image * x.height + top, image * x.height + bottom):
                    for pixel in range(line * x.width + left, line * x.width + right):
                        at = pixel * channels + channel
                        value = load(x.values, at)
                        store(result, at, load(result, at) + where_equal(value, largest, remaining, zero))
                        remaining = where_equal(value, largest, zero, remaining)


_pool_kernel, _gradient_kernel = kernel(_pool_image), kernel(_spread_image)
