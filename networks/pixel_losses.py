"""Cross-entropy and Dice over a picture's pixels, with their gradient. On a CPU, MXNet's operators are far slower."""

import functools
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from trainer.base.arrays import to_device
from trainer.base.mx import NDArray, mx

_NEGLIGIBLE = -60  # smaller odds would become denormal numbers, which are slow
_DICE_SMOOTHING = 16
"""In pixels. Without it, a class of which a picture shows a sliver would rule the gradient."""


class PixelLoss(NamedTuple):
    total: float
    """The sum over the pixels that count. Dice's mean over the classes in the mask counts once for each of them."""
    gradient: np.ndarray
    correct: int


def pixel_loss(logits: np.ndarray, mask: np.ndarray, class_weights: np.ndarray, dice_weight: float) -> PixelLoss:
    """`logits` (classes, height, width) are first scaled to the size of the `mask`, in which other values are void.

    `class_weights` multiply the cross-entropy.
    """
    classes, (height, width) = len(logits), mask.shape
    down, across = _interpolation(logits.shape[1], height), _interpolation(logits.shape[2], width)
    scores = _resized(logits.transpose(1, 0, 2), down, across)  # (height, classes, width)
    rows, columns = np.nonzero(counts := mask < classes)
    labels = mask[rows, columns].astype(np.intp)
    own = (rows * classes + labels) * width + columns

    scores -= scores.max(axis=1, keepdims=True)
    shortfalls = -scores.ravel()[own]
    odds = np.exp(np.maximum(scores, _NEGLIGIBLE, out=scores), out=scores)
    totals = odds.sum(axis=1)
    weights = class_weights.astype(np.float32)[labels]
    total = float((weights * (shortfalls + np.log(totals[rows, columns]))).sum(dtype=np.float64))
    probabilities = np.multiply(odds, (counts / totals)[:, None], out=odds)
    own_probabilities = probabilities.ravel()[own]

    # Dice's slope for a probability is that of its class, plus `own_slopes` where the class is the true one.
    sizes = np.bincount(labels, minlength=classes)
    overlaps = 2 * np.bincount(labels, own_probabilities, classes) + _DICE_SMOOTHING
    spreads = probabilities.sum(axis=2).sum(axis=0, dtype=np.float64) + sizes + _DICE_SMOOTHING
    shares = dice_weight * len(labels) * (sizes > 0) / max(np.count_nonzero(sizes), 1)
    total += float((shares * (1 - overlaps / spreads)).sum())
    slopes = (shares * overlaps / spreads**2).astype(np.float32)
    own_slopes = (-2 * shares / spreads).astype(np.float32)[labels] * own_probabilities

    levels = -np.einsum("hcw,c->hw", probabilities, slopes)
    levels[rows, columns] += weights - own_slopes
    gradient = np.multiply(probabilities, levels[:, None] + slopes[:, None], out=probabilities)
    gradient.ravel()[own] += own_slopes - weights
    return PixelLoss(total, _resized_back(gradient, down, across).transpose(1, 0, 2), int((shortfalls == 0).sum()))


def pixel_losses_on_device(
    logits: NDArray, masks: np.ndarray, class_weights: np.ndarray, dice_weight: float
) -> tuple[NDArray, NDArray]:
    """The `total` and `correct` of `pixel_loss` for each picture of a batch, in MXNet's operators."""
    count, classes, context = len(masks), logits.shape[1], logits.context

    def constant(values: np.ndarray) -> NDArray:
        return to_device(values.astype(np.float32), context)

    # By matrix products, as the gradient of MXNet's resizing is not repeatable on a GPU.
    scores = logits.astype(np.float32, copy=False)
    for axis in 2, 3:
        matrix = _interpolation(logits.shape[axis], masks.shape[axis - 1]).toarray()
        scores = mx.nd.dot(scores.swapaxes(2, 3), constant(matrix.T))
    logs = mx.nd.log_softmax(scores.reshape(count, classes, -1).swapaxes(1, 2))  # (picture, pixel, class)
    counts = masks.reshape(count, -1) < classes
    labels = np.where(counts, masks.reshape(count, -1), 0)
    own, counted = mx.nd.pick(logs, constant(labels)), constant(counts)
    totals = -(own * constant(class_weights[labels] * counts)).sum(axis=1)
    if dice_weight:
        sizes = np.array([np.bincount(row[kept], minlength=classes) for row, kept in zip(labels, counts, strict=True)])
        marks = mx.nd.one_hot(constant(labels), classes)
        probabilities = mx.nd.broadcast_mul(logs.exp(), counted.expand_dims(2))
        overlaps = 2 * (probabilities * marks).sum(axis=1) + _DICE_SMOOTHING
        spreads = probabilities.sum(axis=1) + constant(sizes + _DICE_SMOOTHING)
        shares = dice_weight * sizes.sum(1, keepdims=True) * (sizes > 0) / (sizes > 0).sum(1, keepdims=True).clip(1)
        totals = totals + (constant(shares) * (1 - overlaps / spreads)).sum(axis=1)
    return totals, ((own.detach() == logs.detach().max(axis=2)) * counted).sum(axis=1).astype(np.int32)


@functools.lru_cache(16)
def _interpolation(old: int, new: int) -> Any:
    """The (new, old) matrix of linear interpolation between the centres of pixels."""
    places = ((np.arange(new) + 0.5) * old / new - 0.5).clip(0, old - 1)
    return sparse.csr_matrix((1 - np.abs(places[:, None] - np.arange(old))).clip(min=0).astype(np.float32))


def _resized(values: np.ndarray, down: Any, across: Any) -> np.ndarray:
    """A new array, with the first and last axes scaled."""
    height, classes, width = values.shape
    wider = (across @ values.reshape(-1, width).T).T
    return np.ascontiguousarray(down @ wider.reshape(height, -1)).reshape(-1, classes, across.shape[0])


def _resized_back(gradient: np.ndarray, down: Any, across: Any) -> np.ndarray:
    height, classes, width = gradient.shape
    lower = (down.T @ gradient.reshape(height, -1)).reshape(-1, width)
    return (across.T @ lower.T).T.reshape(-1, classes, across.shape[1])
