"""Dense and row-sparse gradients, and the arithmetic that treats them alike."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from trainer.optim.executors.tracing import Traced
from trainer.optim.fused import Deferred

_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)

Array: TypeAlias = Any
"""An executor's array: NumPy's on the host, and a `Traced` on a device."""
Scalar: TypeAlias = Any
"""A float, or a single value on a device."""


@dataclass(frozen=True)
class Rows:
    """TensorFlow's IndexedSlices: some rows of a gradient, possibly unsorted or repeated."""

    indices: Array
    values: Array
    shape: tuple[int, ...]

    def merged(self) -> "Rows":
        """The same gradient with each row listed once."""
        if np.all(self.indices[1:] > self.indices[:-1]):
            return self
        indices, positions = np.unique(self.indices, return_inverse=True)
        values = np.zeros((len(indices), *self.shape[1:]), self.values.dtype)
        np.add.at(values, positions, self.values)
        return Rows(indices, values, self.shape)

    def dense(self) -> Array:
        rows = self.merged()
        result = np.zeros(rows.shape, rows.values.dtype)
        result[rows.indices] = rows.values
        return result

    def with_values(self, values: Array) -> "Rows":
        return replace(self, values=values)


Gradient = np.ndarray | Traced | Rows | Deferred
Gradients = dict[str, Gradient]
"""By variable name. A variable without a gradient is left out, and is then skipped by every stage."""
Variables = Mapping[str, Array]


@dataclass(frozen=True)
class Weighted:
    """Gradients, and how many samples or tokens they stand for."""

    gradients: Gradients
    weight: float


def deferred(gradients: Gradients) -> Gradients:
    """For the tuned update, those that it can take."""
    return {name: Deferred(each) if Deferred.suits(each) else each for name, each in gradients.items()}  # type: ignore[arg-type]


def dense(gradient: Gradient) -> Array:
    if isinstance(gradient, Deferred):
        return gradient.computed()
    return gradient.dense() if isinstance(gradient, Rows) else gradient


def mapped(function: Callable[[Array], Array], gradient: Gradient) -> Gradient:
    if isinstance(gradient, Rows):
        return gradient.with_values(function(gradient.values))
    return function(dense(gradient))


def times(gradient: Gradient, factor: Scalar) -> Gradient:
    if isinstance(gradient, Deferred):
        return gradient.scaled(factor)
    return mapped(lambda values: values * factor, gradient)


def decayed(gradient: Gradient, coefficient: float, weights: Array) -> Gradient:
    if isinstance(gradient, Deferred):
        return gradient.decayed(coefficient, weights)
    return dense(gradient) + coefficient * weights


def clipped(gradient: Gradient, low: float, high: float) -> Gradient:
    if isinstance(gradient, Deferred):
        return gradient.clipped(low, high)
    return mapped(lambda values: np.clip(values, low, high), gradient)


def scaled(gradients: Gradients, factor: Scalar) -> Gradients:
    return {name: times(gradient, factor) for name, gradient in gradients.items()}


def summed(parts: Sequence[Gradients]) -> Gradients:
    """The dense sum, in which a missing gradient counts as zero. It may share arrays with `parts`."""
    total: dict[str, Array] = {}
    for part in parts:
        for name, gradient in part.items():
            total[name] = total[name] + dense(gradient) if name in total else dense(gradient)
    return dict(total)


def average_towers(sums: Sequence[Weighted]) -> Weighted:
    """The mean gradient, from each tower's gradient of its loss *sum*. As in TensorFlow, several make it dense."""
    weight = sum(tower.weight for tower in sums)
    total = summed([tower.gradients for tower in sums]) if len(sums) > 1 else sums[0].gradients
    return Weighted(scaled(total, 1 / weight if weight else 0.0), weight)


def squared_norm(gradient: Gradient) -> Scalar:
    """In float32, so that it overflows where TensorFlow's does. Repeated rows enter one by one."""
    if isinstance(gradient, Deferred):
        return gradient.squared_norm()
    values: Array = (gradient.values if isinstance(gradient, Rows) else gradient).astype(np.float32, copy=False)
    if isinstance(values, Traced):
        return (values * values).sum()
    with np.errstate(over="ignore", invalid="ignore"):
        return float(np.dot(flat := values.ravel(), flat))


def squared_norms(gradients: Gradients) -> Array:
    """One for each gradient: a list on the host, and one array on a device."""
    squares = list(map(squared_norm, gradients.values()))
    return np.concatenate(squares) if squares and isinstance(squares[0], Traced) else squares


def root_of_sum(squares: Array) -> Scalar:
    if isinstance(squares, Traced):
        return np.sqrt(squares.sum())
    total = math.fsum(squares)
    return math.inf if total > _LARGEST_FLOAT32 else math.sqrt(total)


def global_norm(gradients: Gradients) -> Scalar:
    return root_of_sum(squared_norms(gradients))


def choose(condition: Scalar, if_true: Array, if_false: Array) -> Array:
    """`if_true if condition else if_false`, for a condition that only the device may know."""
    if isinstance(condition, Traced):
        return np.where(condition, if_true, if_false)
    return if_true if condition else if_false
