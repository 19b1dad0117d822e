"""Batch norm, addition and ReLU. They wait for memory, so each kernel does all that one pass can."""

import numpy as np

from networks.fusion.kernels.compiling import kernel
from networks.fusion.kernels.geometry import LANES
from networks.fusion.kernels.vectors import inlined, load, splat, store, where_greater
from trainer.base.kernel import Floats, Maps, empty

_BAND = 1 << 14  # the values in one job. Sums within it are in float32, and those over jobs in float64

PerChannel = np.ndarray | float


def moments(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each channel's mean and biased variance."""
    pixels, band, jobs = _bands(x)
    parts, counts = empty(jobs, 2, x.shape[3]), np.minimum(pixels - band * np.arange(jobs), band)[:, None]
    _moments_kernel(jobs, x, band, parts)
    means, squares = parts.astype(np.float64).swapaxes(0, 1)
    mean = (counts * means).sum(axis=0) / pixels
    return mean, (squares + counts * (means - mean) ** 2).sum(axis=0) / pixels


def activate(
    x: np.ndarray,
    centre: PerChannel = 0,
    scale: PerChannel = 1,
    shift: PerChannel = 0,
    addend: np.ndarray | None = None,
    addend_scale: PerChannel = 1,
    slope: float = 1,
) -> np.ndarray:
    """`(x - centre) * scale + shift + addend * addend_scale`, whose negative values are multiplied by `slope`."""
    (_, band, jobs), result = _bands(x), empty(*x.shape)
    _activate_kernel(jobs, x, band, _table(x, centre, scale, shift, addend_scale, slope), addend, result)
    return result


def gate(
    gradient: np.ndarray, output: np.ndarray | None, slope: float, x: np.ndarray | None = None, centre: PerChannel = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The gradient before the ReLU that gave `output`; its sum by channel; and its sum weighted by `x - centre`."""
    (_, band, jobs), gated = _bands(gradient), gradient if slope == 1 else empty(*gradient.shape)
    parts = empty(jobs, 2, gradient.shape[3])
    _gate_kernel(jobs, gradient, band, _table(gradient, centre, slope), None if slope == 1 else output, x, gated, parts)
    sums, products = parts.sum(axis=0, dtype=np.float64)
    return gated, sums, products


def _bands(x: np.ndarray) -> tuple[int, int, int]:
    pixels, band = x.size // x.shape[3], max(_BAND // x.shape[3], 32)
    return pixels, band, -(-pixels // band)


def _table(x: np.ndarray, *rows: PerChannel) -> np.ndarray:
    table = np.empty((len(rows), x.shape[3]), np.float32)
    for number, row in enumerate(rows):
        table[number] = row
    return table


@inlined
def _span(job: int, x: Maps, band: int) -> tuple[int, int]:
    return job * band * x.channels, min((job + 1) * band, x.images * x.height * x.width) * x.channels


def _moments_of_band(job: int, _: Floats, x: Maps, band: int, parts: Floats) -> None:
    """Two passes, the second from the cache: the mean of squares would lose a small variance beside a large mean."""
    (first, last), channels = _span(job, x, band), x.channels
    means, squares = parts + 2 * job * channels, parts + (2 * job + 1) * channels
    for channel in range(0, channels, LANES):
        store(means, channel, splat(0))
    for pixel in range(first, last, channels):
        for channel in range(0, channels, LANES):
            store(means, channel, load(means, channel) + load(x.values, pixel + channel))
    for channel in range(0, channels, LANES):
        mean, total = channels / (last - first) * load(means, channel), splat(0)
        for at in range(first + channel, last, channels):
            deviation = load(x.values, at) - mean
            total += deviation * deviation
        store(means, channel, mean)
        store(squares, channel, total)


def _activate_band(job: int, _: Floats, x: Maps, band: int, table: Floats, addend: Maps, result: Floats) -> None:
    (first, last), channels = _span(job, x, band), x.channels
    centre, scale, shift, addend_scale = table, table + channels, table + 2 * channels, table + 3 * channels
    slope = splat(table[4 * channels])
    for pixel in range(first, last, channels):
        for channel in range(0, channels, LANES):
            at = pixel + channel
            value = (load(x.values, at) - load(centre, channel)) * load(scale, channel) + load(shift, channel)
            if addend.images:
                value += load(addend.values, at) * load(addend_scale, channel)
            store(result, at, where_greater(value, splat(0), value, slope * value + splat(0)))  # the sum avoids -0


def _gate_band(
    job: int, _: Floats, gradient: Maps, band: int, table: Floats, output: Maps, x: Maps, gated: Floats, parts: Floats
) -> None:
    (first, last), channels = _span(job, gradient, band), gradient.channels
    sums, products, slope = parts + 2 * job * channels, parts + (2 * job + 1) * channels, splat(table[channels])
    for channel in range(0, 2 * channels, LANES):
        store(sums, channel, splat(0))
    for pixel in range(first, last, channels):
        for channel in range(0, channels, LANES):
            at = pixel + channel
            value = load(gradient.values, at)
            if output.images:
                value = where_greater(load(output.values, at), splat(0), value, slope * value)
                store(gated, at, value)
            store(sums, channel, load(sums, channel) + value)
            if x.images:
                store(products, channel, load(products, channel) + value * (load(x.values, at) - load(table, channel)))


_moments_kernel, _activate_kernel, _gate_kernel = kernel(_moments_of_band), kernel(_activate_band), kernel(_gate_band)
