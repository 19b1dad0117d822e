"""The tuned update. Stages only note what they would do to a gradient; one compiled pass then does it and the rule."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from trainer.base.jit import compiled
from trainer.base.kernel import Floats, Kernel
from trainer.optim.formulas import ON_WEIGHTS, Formula

_ZERO, _SMALLEST_NORMAL = np.float32(0), np.finfo(np.float32).tiny
_BAND = 1 << 15  # the weights in one job


class Terms(NamedTuple):
    """A gradient is `clip(early_scale * values + early_decay * weights, low, high) * scale + decay * weights`."""

    early_scale: float = 1.0
    early_decay: float = 0.0
    low: float = -math.inf
    high: float = math.inf
    scale: float = 1.0
    decay: float = 0.0


_TERMS = len(Terms._fields)


class Deferred:
    """A dense gradient that is not computed yet. It lasts as long as `values` and the weights stay as they are."""

    def __init__(self, values: np.ndarray, weights: np.ndarray | None = None, terms: Terms = Terms()) -> None:  # noqa: B008
        self.values, self.weights, self.terms = values, values if weights is None else weights, terms
        self._squared_norm: float | None = None

    @staticmethod
    def suits(gradient: object) -> bool:
        return isinstance(gradient, np.ndarray) and gradient.dtype == np.float32 and gradient.flags.c_contiguous

    def scaled(self, factor: float) -> "Deferred":
        *early, scale, decay = self.terms
        result = Deferred(self.values, self.weights, Terms._make((*early, scale * factor, decay * factor)))
        result._squared_norm = self._squared_norm and self._squared_norm * factor * factor
        return result

    def decayed(self, coefficient: float, weights: np.ndarray) -> "Deferred":
        return Deferred(self.values, weights, self.terms._replace(decay=self.terms.decay + coefficient))

    def clipped(self, low: float, high: float) -> "Deferred":
        if self.terms[:4] != Terms()[:4]:
            return Deferred(self.computed()).clipped(low, high)
        return Deferred(self.values, self.weights, Terms(self.terms.scale, self.terms.decay, low, high))

    def squared_norm(self) -> float:
        if self._squared_norm is None:
            self._squared_norm = _squared_norm(self.values.ravel(), self.weights.ravel(), _floats(self.terms))
        return self._squared_norm

    def computed(self) -> np.ndarray:
        result = np.empty_like(self.values)
        _compute(result.ravel(), self.values.ravel(), self.weights.ravel(), _floats(self.terms))
        return result

    def apply(self, formula: Formula, weights: np.ndarray, slots: Sequence[np.ndarray], *numbers: float) -> None:
        """Change `weights` and `slots` in place. `numbers` are the weights' kept share, the rate and four constants."""
        values, size = self.values, weights.size
        three = [*slots, values, values, values][:3]  # the spares are never written
        _update(formula, len(slots))(-(-size // _BAND), size, weights, values, *three, _floats((*self.terms, *numbers)))


def blend(average: np.ndarray, values: np.ndarray, share: float) -> None:
    _blend(average.ravel(), values.ravel(), share)


def _floats(numbers: Sequence[float]) -> np.ndarray:
    return np.array(numbers, np.float32)


def _unpacked(terms: Any) -> Any:
    return terms[0], terms[1], terms[2], terms[3], terms[4], terms[5]


def _gradient(value: Any, weight: Any, terms: Any) -> Any:
    early_scale, early_decay, low, high, scale, decay = terms
    value = early_scale * value + (early_decay * weight if early_decay else _ZERO)  # 0 * inf would be NaN
    return (low if value < low else high if value > high else value) * scale + (decay * weight if decay else _ZERO)


def _flushed(value: Any) -> Any:
    """As in TensorFlow. A slot that fades away would else pass through denormal numbers, which are slow."""
    return _ZERO if abs(value) < _SMALLEST_NORMAL else value


def _sum_squares(values: Any, weights: Any, numbers: Any) -> Any:
    total, terms = _ZERO, _unpacked(numbers)
    for at in range(len(values)):
        gradient = _gradient(values[at], weights[at], terms)
        total += gradient * gradient
    return total


def _fill(result: Any, values: Any, weights: Any, numbers: Any) -> None:
    terms = _unpacked(numbers)
    for at in range(len(values)):
        result[at] = _gradient(values[at], weights[at], terms)


def _move_towards(average: Any, values: Any, share: float) -> None:
    for at in range(len(values)):
        average[at] -= np.float32(share) * (average[at] - values[at])


_squared_norm = compiled(_sum_squares, _unpacked, _gradient, reorders_sums=True)
_compute = compiled(_fill, _unpacked, _gradient)
_blend = compiled(_move_towards)


@functools.cache
def _update(formula: Formula, slots: int) -> Callable[..., None]:
    on_weights = formula in ON_WEIGHTS

    def update(
        job: int,
        _: Floats,
        size: int,
        weights: Floats,
        values: Floats,
        first: Floats,
        second: Floats,
        third: Floats,
        given: Floats,
    ) -> None:
        terms, numbers = _unpacked(given), _unpacked(given + _TERMS)
        for at in range(job * _BAND, min((job + 1) * _BAND, size)):
            gradient = _gradient(values[at], weights[at], terms)
            kept = weights[at] * numbers[0]
            last = kept if on_weights else third[at]
            result, one, two, three = formula(gradient, first[at], second[at], last, numbers[1], numbers[2:])
            weights[at] = result if on_weights else kept - result
            if slots > 0:
                first[at] = _flushed(one)
            if slots > 1:
                second[at] = _flushed(two)
            if slots > 2:
                third[at] = _flushed(three)

    # numba names the machine code after this. Of two rules with one name, both would run the first that it loaded.
    update.__name__ = update.__qualname__ = f"update_by_{formula.__name__}_{slots}"
    return Kernel(update, formula, _unpacked, _gradient, _flushed)
