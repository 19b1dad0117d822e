"""Stages: pure functions from gradients to gradients. None changes its arguments or keeps state."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from trainer.optim.gradients import (
    Array,
    Gradient,
    Gradients,
    Rows,
    Scalar,
    Variables,
    clipped,
    decayed,
    global_norm,
    mapped,
    scaled,
    squared_norm,
    times,
)


class Stage(Protocol):
    def __call__(self, gradients: Gradients, variables: Variables, losses: int = 1) -> Gradients:
        """`losses` is how many batch losses are summed in `gradients`."""


def run_stages(stages: Sequence[Stage], gradients: Gradients, variables: Variables, losses: int = 1) -> Gradients:
    for stage in stages:
        gradients = stage(gradients, variables, losses)
    return gradients


@dataclass(frozen=True)
class L2Decay:
    """As if each batch's loss held `coefficient * sum(w**2) / 2`, which makes a sparse gradient dense."""

    coefficients: Mapping[str, float]

    def __call__(self, gradients: Gradients, variables: Variables, losses: int = 1) -> Gradients:
        return gradients | {
            name: decayed(gradients[name], losses * coefficient, variables[name])
            for name, coefficient in self.coefficients.items()
            if name in gradients
        }


@dataclass(frozen=True)
class ClipByValue:
    clip_value_min: float
    clip_value_max: float

    def __call__(self, gradients: Gradients, variables: Variables, losses: int = 1) -> Gradients:
        return {name: clipped(each, self.clip_value_min, self.clip_value_max) for name, each in gradients.items()}


@dataclass(frozen=True)
class ClipByNorm:
    clip_norm: float

    def __call__(self, gradients: Gradients, variables: Variables, losses: int = 1) -> Gradients:
        return {name: self._clip(gradient) for name, gradient in gradients.items()}

    def _clip(self, gradient: Gradient) -> Gradient:
        factor = _clipping_factor(np.sqrt(squared_norm(gradient)), self.clip_norm)
        return gradient if _is_surely_one(factor) else times(gradient, factor)


@dataclass(frozen=True)
class ClipByGlobalNorm:
    """As in TensorFlow, a norm that is not finite turns every gradient into NaN."""

    clip_norm: float

    def __call__(self, gradients: Gradients, variables: Variables, losses: int = 1) -> Gradients:
        norm = global_norm(gradients)
        factor = _clipping_factor(norm, self.clip_norm) + (norm - norm)
        return gradients if _is_surely_one(factor) else scaled(gradients, factor)


def _clipping_factor(norm: Scalar, limit: float) -> Scalar:
    factor = limit / np.maximum(norm, limit)
    return float(factor) if isinstance(factor, float) else factor  # NumPy's own float could widen the gradient


def _is_surely_one(factor: Scalar) -> bool:
    """The host can see that nothing is to be clipped. A device multiplies by 1."""
    return isinstance(factor, float) and factor == 1


@dataclass(frozen=True)
class MaskSmallWeights:
    """No gradient where a weight is now below `threshold` (or equal to it, if `inclusive`). Slots are untouched."""

    threshold: float
    inclusive: bool
    names: Collection[str]

    def __call__(self, gradients: Gradients, variables: Variables, losses: int = 1) -> Gradients:
        return gradients | {
            name: self._mask(gradients[name], variables[name]) for name in gradients if name in self.names
        }

    def _mask(self, gradient: Gradient, weights: Array) -> Gradient:
        size = np.abs(weights[gradient.indices] if isinstance(gradient, Rows) else weights)
        kept = size > self.threshold if self.inclusive else size >= self.threshold
        return mapped(lambda values: values * kept, gradient)
