"""Dense and row-sparse gradients, and the arithmetic that treats them alike."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from trainer.optim.fused import Deferred

_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Rows:
    """TensorFlow's IndexedSlices: some rows of a gradient, possibly unsorted or repeated."""

    indices: np.ndarray
    values: np.ndarray
    shape: tuple[int, ...]

    def merged(self) -> "Rows":
        """The same gradient with each row listed once."""
        if np.all(self.indices[1:] > self.indices[:-1]):
            return self
        indices, positions = np.unique(self.indices, return_inverse=True)
        values = np.zeros((len(indices), *self.shape[1:]), self.values.dtype)
        np.add.at(values, positions, self.values)
        return Rows(indices, values, self.shape)


Gradient = np.ndarray | Rows | Deferred
Gradients = dict[str, Gradient]
"""By variable name. A variable without a gradient is left out, and is then skipped by every stage."""
Variables = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Weighted:
    """Gradients, and how many samples or tokens they stand for."""

    gradients: Gradients
    weight: float


def deferred(gradients: Gradients) -> Gradients:
    """For the tuned update, those that it can take."""
    return {name: Deferred(each) if Deferred.suits(each) else each for name, each in gradients.items()}  # type: ignore[arg-type]


def dense(gradient: Gradient) -> np.ndarray:
    if isinstance(gradient, Deferred):
        return gradient.computed()
    if not isinstance(gradient, Rows):
        return gradient
    rows = gradient.merged()
    result = np.zeros(rows.shape, rows.values.dtype)
    result[rows.indices] = rows.values
    return result


def mapped(function: Callable[[np.ndarray], np.ndarray], gradient: Gradient) -> Gradient:
    if isinstance(gradient, Rows):
        return Rows(gradient.indices, function(gradient.values), gradient.shape)
    return function(dense(gradient))


def times(gradient: Gradient, factor: float) -> Gradient:
    if isinstance(gradient, Deferred):
        return gradient.scaled(factor)
    return mapped(lambda values: values * factor, gradient)


def decayed(gradient: Gradient, coefficient: float, weights: np.ndarray) -> Gradient:
    if isinstance(gradient, Deferred):
        return gradient.decayed(coefficient, weights)
    return dense(gradient) + coefficient * weights


def clipped(gradient: Gradient, low: float, high: float) -> Gradient:
    if isinstance(gradient, Deferred):
        return gradient.clipped(low, high)
    return mapped(lambda values: np.clip(values, low, high), gradient)


def scaled(gradients: Gradients, factor: float) -> Gradients:
    return {name: times(gradient, factor) for name, gradient in gradients.items()}


def summed(parts: Sequence[Gradients]) -> Gradients:
    """The dense sum, in which a missing gradient counts as zero. It may share arrays with `parts`."""
    total: dict[str, np.ndarray] = {}
    for part in parts:
        for name, gradient in part.items():
            total[name] = total[name] + dense(gradient) if name in total else dense(gradient)
    return dict(total)


def average_towers(sums: Sequence[Weighted]) -> Weighted:
    """The mean gradient, from each tower's gradient of its loss *sum*. As in TensorFlow, several make it dense."""
    weight = sum(tower.weight for tower in sums)
    total = summed([tower.gradients for tower in sums]) if len(sums) > 1 else sums[0].gradients
    return Weighted(scaled(total, 1 / weight if weight else 0.0), weight)


def squared_norm(gradient: Gradient) -> float:
    """In float32, so that it overflows where TensorFlow's does. Repeated rows enter one by one."""
    if isinstance(gradient, Deferred):
        return gradient.squared_norm()
    values = (gradient.values if isinstance(gradient, Rows) else gradient).astype(np.float32, copy=False).ravel()
    with np.errstate(over="ignore", invalid="ignore"):
        return float(np.dot(values, values))


def global_norm(gradients: Gradients) -> float:
    total = math.fsum(map(squared_norm, gradients.values()))
    return math.inf if total > _LARGEST_FLOAT32 else math.sqrt(total)
