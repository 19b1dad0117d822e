"""Softmax cross-entropy and its gradient in one compiled pass. Over a vocabulary, MXNet takes ten times as long."""

from typing import Any, NamedTuple

import numpy as np

from trainer.base.arrays import host_view
from trainer.base.kernel import Floats, Integers, Kernel
from trainer.base.mx import NDArray, mx

_F = np.float32
_BAND = 1 << 15  # the logits in one job
_NEGLIGIBLE = _F(-60)  # smaller odds would become denormal numbers, which slow the matrix products down
_LOG2_E, _LN2_HIGH, _LN2_LOW = _F(1 / np.log(2)), _F(355 / 512), _F(np.log(2) - 355 / 512)
_ROUNDER = _F(1.5 * 2**23)  # added to a number, it leaves the nearest integer in the low bits
_TAYLOR = tuple(_F(1 / np.prod(np.arange(1, power + 1))) for power in range(7, -1, -1))


class Softmax(NamedTuple):
    losses: np.ndarray
    unsmoothed: np.ndarray
    """Each row's cross-entropy, without label smoothing or mask."""
    likeliest: np.ndarray
    gradient: NDArray


def fused_softmax(logits: NDArray, labels: np.ndarray, mask: np.ndarray, other: float) -> Softmax:
    """`logits` are float32 on the CPU. Each class has `other` of the target, and the label has the rest as well."""
    rows, gradient = host_view(logits).reshape(labels.size, -1), mx.nd.empty(logits.shape, logits.context)
    likeliest, (losses, unsmoothed) = rows.argmax(axis=1), np.empty((2, *labels.shape), np.float32)
    own = labels.ravel().astype(np.int64).clip(0, rows.shape[1] - 1)
    results = losses.ravel(), unsmoothed.ravel(), host_view(gradient).reshape(rows.shape)
    band = max(_BAND // rows.shape[1], 1)
    _score(
        -(-len(rows) // band),
        band,
        *rows.shape,
        rows,
        own,
        likeliest,
        mask.astype(np.float32).ravel(),
        float(other),
        *results,
    )
    return Softmax(losses, unsmoothed, likeliest.reshape(labels.shape), gradient)


def _exp(x: Any) -> Any:
    """For x <= 0, as 2**n * exp(rest). Unlike a call of the C library's, it is vectorised."""
    rounded = x * _LOG2_E + _ROUNDER
    n = rounded - _ROUNDER
    rest, series = x - n * _LN2_HIGH - n * _LN2_LOW, _F(0)
    for term in _TAYLOR:
        series = series * rest + term
    power = np.int32((_F(rounded).view(np.int32) + 127) << 23).view(np.float32)
    return _F(0) if x < _NEGLIGIBLE else series * power


def _score_rows(
    job: int,
    _: Floats,
    band: int,
    rows: int,
    classes: int,
    logits: Floats,
    labels: Integers,
    likeliest: Integers,
    mask: Floats,
    other: float,
    losses: Floats,
    unsmoothed: Floats,
    gradient: Floats,
) -> None:
    for row in range(job * band, min((job + 1) * band, rows)):
        values, odds = logits + row * classes, gradient + row * classes
        peak, total, shortfall = values[likeliest[row]], _F(0), _F(0)
        for at in range(classes):
            below = values[at] - peak
            odds[at] = _exp(below)
            total += odds[at]
            shortfall -= below
        unsmoothed[row] = loss = np.log(total) + (peak - values[labels[row]])
        own = 1 - classes * other
        if other:
            loss = own * loss + other * (classes * np.log(total) + shortfall)
        losses[row] = loss * mask[row] if mask[row] else 0
        scale, floor = mask[row] / total, _F(mask[row] * other)
        for at in range(classes):
            odds[at] = odds[at] * scale - floor
        odds[labels[row]] -= mask[row] * own


_score = Kernel(_score_rows, _exp, reorders_sums=True)
