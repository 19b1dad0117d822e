"""The rules' arithmetic. It runs on whole arrays in NumPy, compiled on one value at a time, and traced for a device.

Each takes the gradient, three slots, the rate and up to four constants. It returns what to subtract from the weights,
and the new slots. No number is written out here, as it would make the compiled arithmetic float64.
A formula may branch on its constants, but not on the gradient or a slot.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Result = tuple[Any, Any, Any, Any]
Formula = Callable[[Any, Any, Any, Any, Any, Any], Result]
_ZERO = np.float32(0)


def descent(gradient: Any, first: Any, second: Any, third: Any, lr: Any, constants: Any) -> Result:
    return lr * gradient, first, second, third


def momentum(gradient: Any, velocity: Any, second: Any, third: Any, lr: Any, constants: Any) -> Result:
    kept, looks_ahead = constants[:2]
    velocity = kept * velocity + gradient
    return lr * (gradient + kept * velocity if looks_ahead else velocity), velocity, second, third


def adam(gradient: Any, m: Any, v: Any, third: Any, lr: Any, constants: Any) -> Result:
    m_share, v_share, epsilon, correction = constants
    m = m + (gradient - m) * m_share
    v = v + (gradient * gradient - v) * v_share
    return m / (np.sqrt(v) + epsilon) * (lr * correction), m, v, third


def adagrad(gradient: Any, total: Any, second: Any, third: Any, lr: Any, constants: Any) -> Result:
    total = total + gradient * gradient
    return lr * gradient / (np.sqrt(total) + constants[0]), total, second, third


def adadelta(gradient: Any, square: Any, update_square: Any, third: Any, lr: Any, constants: Any) -> Result:
    share, epsilon = constants[:2]
    square = square + (gradient * gradient - square) * share
    update = np.sqrt(update_square + epsilon) / np.sqrt(square + epsilon) * gradient
    return lr * update, square, update_square + (update * update - update_square) * share, third


def rmsprop(gradient: Any, square: Any, velocity: Any, mean: Any, lr: Any, constants: Any) -> Result:
    share, kept, epsilon, is_centered = constants
    variance = square = square + (gradient * gradient - square) * share
    if is_centered:
        mean = mean + (gradient - mean) * share
        variance = np.maximum(square - mean * mean, _ZERO)  # rounding can take it below zero
    velocity = kept * velocity + lr * gradient / np.sqrt(variance + epsilon)
    return velocity, square, velocity, mean


def caffe_momentum(gradient: Any, history: Any, second: Any, third: Any, lr: Any, constants: Any) -> Result:
    kept, looks_ahead = constants[:2]
    history = kept * history + lr * gradient
    return kept * history + lr * gradient if looks_ahead else history, history, second, third


def caffe_rmsprop(gradient: Any, history: Any, second: Any, third: Any, lr: Any, constants: Any) -> Result:
    share, delta = constants[:2]
    history = history + (gradient * gradient - history) * share
    return lr * gradient / (np.sqrt(history) + delta), history, second, third


def nag(gradient: Any, history: Any, second: Any, weights: Any, lr: Any, constants: Any) -> Result:
    """In the order of MXNet's kernel, for the same bits. Its history holds the decay of the new weights."""
    kept, one_more, l2 = constants[:3]
    history = kept * history
    weights = weights - history + one_more * (history - lr * (gradient + l2 * weights))
    return weights, history - lr * (gradient + l2 * weights), second, weights


ON_WEIGHTS = (nag,)
"""These take the weights in place of a third slot, add the L2 decay themselves, and return the new weights first."""
