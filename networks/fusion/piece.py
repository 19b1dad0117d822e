"""Fused layers, run as one operator. Its maps are channels-last from where they enter to where they leave."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from networks.fusion.autograd import record
from networks.fusion.kernels.layouts import channels_last, write_channels_first
from networks.fusion.layers import Call, Gradients, Layer
from networks.graph import Value
from trainer.base.arrays import HostViews, host_view
from trainer.base.internals import uninitialized_array
from trainer.base.mx import NDArray, mx


class Piece:
    def __init__(self, layers: Sequence[Layer], outputs: Sequence[Value]) -> None:
        self._layers, self.outputs, self._view = layers, outputs, HostViews()
        made, self._last_reader = {layer.output for layer in layers}, dict[Value, Layer]()
        for layer in layers:
            self._last_reader |= dict.fromkeys(layer.inputs, layer)
        self.entering = [value for value in self._last_reader if value not in made]
        # A shared parameter comes once for each use, so autograd adds up its gradients.
        self.inputs = [*self.entering, *(value for layer in layers for value in layer.parameters)]

    def __call__(self, *arrays: NDArray) -> list[NDArray]:
        is_recorded, training = mx.autograd.is_recording(), mx.autograd.is_training()
        outputs, calls = self._forward(arrays, training, keeps_calls=is_recorded)
        results = [_to_mxnet(maps, arrays[0].context) for maps in outputs]
        if is_recorded:
            record(arrays, results, functools.partial(self._backward, calls, arrays, training))
        return results

    def _forward(
        self, arrays: Sequence[NDArray], training: bool, keeps_calls: bool
    ) -> tuple[list[np.ndarray], list[Call]]:
        # A view would change oneDNN's layout of a map in place, under a max pooling whose gradient relies on it.
        maps = {value: channels_last(array.asnumpy()) for value, array in zip(self.entering, arrays, strict=False)}
        calls = []
        with np.errstate(all="ignore"):  # the engine reports values that are not finite
            for layer, parameters in zip(self._layers, self._views_by_layer(arrays, "value"), strict=True):
                call = layer.forward([maps[value] for value in layer.inputs], parameters, training)
                maps[layer.output] = call.output
                if keeps_calls:
                    calls.append(call)
                for value in layer.inputs:
                    if self._last_reader[value] is layer and value not in self.outputs:
                        maps.pop(value, None)
        return [maps[value] for value in self.outputs], calls

    def _backward(
        self,
        calls: list[Call],
        arrays: Sequence[NDArray],
        training: bool,
        gradients: Sequence[NDArray],
        targets: Sequence[NDArray | None],
    ) -> None:
        if len(calls) < len(self._layers):  # an earlier pass, with `retain_graph`, has used them up
            calls = self._forward(arrays, training, keeps_calls=True)[1]
        wanted = {value for value, target in zip(self.entering, targets, strict=False) if target is not None}
        by_layer = self._views_by_layer(targets, "gradient")
        for layer, own in zip(self._layers, by_layer, strict=True):
            if wanted.intersection(layer.inputs) or any(target is not None for target in own):
                wanted.add(layer.output)
        of_maps = Gradients(wanted)
        for value, gradient in zip(self.outputs, gradients, strict=True):
            of_maps.add(value, channels_last(host_view(gradient)))
        steps = zip(self._layers, self._views_by_layer(arrays, "value"), by_layer, strict=True)
        with np.errstate(all="ignore"):
            for layer, parameters, own in reversed(list(steps)):
                call = calls.pop()  # autograd keeps the list for as long as any later array lives
                if (by_output := of_maps.take(layer.output)) is not None:
                    layer.backward(call, parameters, by_output, of_maps, own)
        for value, target in zip(self.entering, targets, strict=False):
            if target is not None and (by_input := of_maps.take(value)) is not None:
                write_channels_first(by_input, host_view(target))

    def _views_by_layer(self, for_inputs: Sequence[NDArray | None], role: str) -> list[list[Any]]:
        """Views of the parameters or their gradients. Between kernels, with cold caches, they would take longer."""
        own = enumerate(for_inputs[len(self.entering) :])
        views = (None if array is None else self._view(array, (role, place)) for place, array in own)
        return [list(itertools.islice(views, len(layer.parameters))) for layer in self._layers]


def _to_mxnet(maps: np.ndarray, context: Any) -> NDArray:
    images, height, width, channels = maps.shape
    array = uninitialized_array((images, channels, height, width), context, maps.dtype)
    write_channels_first(maps, host_view(array))
    return array
