"""Dense and row-sparse gradients, and the arithmetic that treats them alike."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np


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


Gradient = np.ndarray | Rows
Gradients = dict[str, Gradient]
"""By variable name. A variable without a gradient is left out, and is then skipped by every stage."""
Variables = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Weighted:
    """Gradients, and how many samples or tokens they stand for."""

    gradients: Gradients
    weight: float


def dense(gradient: Gradient) -> np.ndarray:
    if not isinstance(gradient, Rows):
        return gradient
    rows = gradient.merged()
    result = np.zeros(rows.shape, rows.values.dtype)
    result[rows.indices] = rows.values
    return result


def mapped(function: Callable[[np.ndarray], np.ndarray], gradient: Gradient) -> Gradient:
    if isinstance(gradient, Rows):
        return Rows(gradient.indices, function(gradient.values), gradient.shape)
    return function(gradient)


def scaled(gradients: Gradients, factor: float) -> Gradients:
    return {name: mapped(lambda values: values * factor, gradient) for name, gradient in gradients.items()}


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


@np.errstate(over="ignore", invalid="ignore")
def squared_norm(gradient: Gradient) -> np.float32:
    """In float32, so that it overflows where TensorFlow's does. Repeated rows enter one by one."""
    values = (gradient.values if isinstance(gradient, Rows) else gradient).astype(np.float32, copy=False).ravel()
    return np.dot(values, values)


def global_norm(gradients: Gradients) -> float:
    return math.sqrt(sum(map(squared_norm, gradients.values()), np.float32(0)))
