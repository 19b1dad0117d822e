"""What a fused piece is made of. A layer takes channels-last maps, and parameters as MXNet holds them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from networks.fusion.kernels import convolution, pointwise, pooling, winograd
from networks.fusion.kernels.geometry import Window, outputs_along
from networks.fusion.kernels.layouts import copy_channels
from networks.graph import Value
from trainer.base.kernel import empty


class Call(NamedTuple):
    """What a layer's backward pass needs of its forward pass."""

    inputs: Sequence[np.ndarray]
    output: np.ndarray
    notes: Any = None


class Gradients:
    """The gradients of a piece's maps, each added up over the layers that read it."""

    def __init__(self, wanted: set[Value]) -> None:
        self.wanted, self._sums = wanted, dict[Value, np.ndarray]()

    def add(self, value: Value, gradient: np.ndarray) -> None:
        """Nothing is changed in place, so one array may be the gradient of several maps."""
        if value in self.wanted:
            so_far = self._sums.get(value)
            self._sums[value] = gradient if so_far is None else pointwise.activate(gradient, addend=so_far)

    def take(self, value: Value) -> np.ndarray | None:
        return self._sums.pop(value, None)


Parameters = Sequence[np.ndarray]
Targets = Sequence[np.ndarray | None]
"""Where to write the parameters' gradients. A frozen one has None."""


@dataclass(frozen=True)
class Layer(ABC):
    inputs: tuple[Value, ...]
    parameters: tuple[Value, ...]
    output: Value

    @abstractmethod
    def forward(self, inputs: Sequence[np.ndarray], parameters: Parameters, training: bool) -> Call: ...

    @abstractmethod
    def backward(
        self, call: Call, parameters: Parameters, gradient: np.ndarray, of_maps: Gradients, targets: Targets
    ) -> None: ...


@dataclass(frozen=True)
class Convolution(Layer):
    """Its parameters are the weight, and perhaps a bias."""

    window: Window
    by_winograd: bool = False
    is_normalised: bool = False
    """Whether only batch norms read it, to which an exact 0 is a number like any other."""

    def forward(self, inputs: Sequence[np.ndarray], parameters: Parameters, training: bool) -> Call:
        weight, bias = parameters[0], parameters[1] if parameters[1:] else None
        y = convolution.convolve(inputs[0], weight, bias, self.window, self.by_winograd)
        if self.by_winograd and not self.is_normalised:
            winograd.restore_blanks(inputs[0], self.window, y, bias)
        return Call(inputs, y)

    def backward(
        self, call: Call, parameters: Parameters, gradient: np.ndarray, of_maps: Gradients, targets: Targets
    ) -> None:
        (source,), (x,), (by_weight, *by_bias) = self.inputs, call.inputs, targets
        for target in by_bias:
            if target is not None:
                target[:] = pointwise.gate(gradient, None, 1)[1]
        by_x = convolution.empty_gradient(x) if source in of_maps.wanted else None
        differentiate = convolution.winograd_gradients if self.by_winograd else convolution.direct_gradients
        differentiate(x, parameters[0], self.window, gradient, by_x, of_maps.take(source), by_weight)
        if by_x is not None:
            of_maps.add(source, by_x)


class BatchNorm(NamedTuple):
    epsilon: float
    momentum: float
    has_gamma: bool
    is_frozen: bool


@dataclass(frozen=True)
class Pointwise(Layer):
    """A batch norm, the addition of a second input, and a leaky ReLU, in that order. Each may be absent.

    The parameters are the batch norm's gamma, beta, moving mean and moving variance.
    """

    norm: BatchNorm | None = None
    slope: float = 1.0

    def forward(self, inputs: Sequence[np.ndarray], parameters: Parameters, training: bool) -> Call:
        x, addend = inputs[0], inputs[1] if inputs[1:] else None
        if not self.norm:
            return Call(inputs, pointwise.activate(x, addend=addend, slope=self.slope))
        gamma, beta, *moving = parameters
        if not self.norm.has_gamma:
            gamma[:] = 1  # as MXNet does, so that the saved parameters are the same
        uses_batch = training and not self.norm.is_frozen
        mean, variance = pointwise.moments(x) if uses_batch else (values.astype(np.float64) for values in moving)
        scale = gamma / np.sqrt(variance + self.norm.epsilon)
        y = pointwise.activate(x, mean, scale, beta, addend, slope=self.slope)
        return Call(inputs, y, (uses_batch, mean, variance, scale))

    def backward(
        self, call: Call, parameters: Parameters, gradient: np.ndarray, of_maps: Gradients, targets: Targets
    ) -> None:
        if self.norm:
            gradient = self._through_norm(self.norm, call, parameters, gradient, of_maps, targets)
        elif self.slope != 1:
            gradient = pointwise.gate(gradient, call.output, self.slope)[0]
        for value in self.inputs[1:] if self.norm else self.inputs:
            of_maps.add(value, gradient)

    def _through_norm(
        self,
        norm: BatchNorm,
        call: Call,
        parameters: Parameters,
        gradient: np.ndarray,
        of_maps: Gradients,
        targets: Targets,
    ) -> np.ndarray:
        """Returns the gradient before the ReLU."""
        (uses_batch, mean, variance, scale), x = call.notes, call.inputs[0]
        gated, sums, products = pointwise.gate(gradient, call.output, self.slope, x, mean)
        padded = variance + norm.epsilon
        by_gamma = products / np.sqrt(padded) if norm.has_gamma else 0
        for target, values in zip(targets, (by_gamma, sums, 0, 0), strict=True):
            if target is not None:
                target[:] = values
        if self.inputs[0] in of_maps.wanted:
            if uses_batch:
                share = -scale * x.shape[3] / x.size
                by_x = pointwise.activate(x, mean, share * products / padded, share * sums, gated, scale)
            else:
                by_x = pointwise.activate(gated, scale=scale)
            of_maps.add(self.inputs[0], by_x)
        if uses_batch:  # on a CPU, MXNet too moves them in the backward pass
            for moving, values in zip(parameters[2:], (mean, variance), strict=True):
                moving[:] = moving * np.float64(norm.momentum) + values * (1 - norm.momentum)
        return gated


@dataclass(frozen=True)
class MaxPool(Layer):
    window: Window
    rounds_up: bool

    def forward(self, inputs: Sequence[np.ndarray], parameters: Parameters, training: bool) -> Call:
        (x,) = inputs
        size = (
            outputs_along(axis, length + (axis.stride - 1) * self.rounds_up)
            for axis, length in zip(self.window, x.shape[1:3], strict=True)
        )
        return Call(inputs, pooling.max_pool(x, self.window, *size))

    def backward(
        self, call: Call, parameters: Parameters, gradient: np.ndarray, of_maps: Gradients, targets: Targets
    ) -> None:
        of_maps.add(self.inputs[0], pooling.max_pool_gradient(call.inputs[0], self.window, call.output, gradient))


@dataclass(frozen=True)
class Concatenation(Layer):
    """Along the channels."""

    def forward(self, inputs: Sequence[np.ndarray], parameters: Parameters, training: bool) -> Call:
        widths = [x.shape[3] for x in inputs]
        y = empty(*inputs[0].shape[:3], sum(widths))
        for place, x in enumerate(inputs):
            copy_channels(x, 0, widths[place], y, sum(widths[:place]))
        return Call(inputs, y, widths)

    def backward(
        self, call: Call, parameters: Parameters, gradient: np.ndarray, of_maps: Gradients, targets: Targets
    ) -> None:
        for place, (value, x) in enumerate(zip(self.inputs, call.inputs, strict=True)):
            if value in of_maps.wanted:
                copy_channels(gradient, sum(call.notes[:place]), x.shape[3], part := empty(*x.shape), 0)
                of_maps.add(value, part)
