"""Embedding gradients with one row for each token, as TensorFlow clips them. MXNet sums repeated rows."""

import numpy as np

from networks.structure import blocks, parameters
from trainer.base.internals import take_fresh_gradient
from trainer.base.mx import Block, NDArray, mx
from trainer.engine.replicas import Replicas
from trainer.optim.gradients import Array, Gradients, summed


class Lookups:
    """Cuts the graph at each embedding's output, and reads the gradient there."""

    def __init__(self, network: Block, replicas: Replicas) -> None:
        self._replicas = replicas
        self._names = {id(parameter): name for name, parameter in parameters(network).items()}
        self._taps: list[tuple[Block, NDArray, NDArray]] = []
        for block in {id(block): block for _, block in blocks(network)}.values():
            if isinstance(block, mx.gluon.nn.Embedding) and block.weight.grad_req != "null":
                block.register_forward_hook(self._tap)

    def clear(self) -> None:
        self._taps.clear()

    def added_to(self, gradients: Gradients, context: object) -> Gradients:
        """`gradients` with those of the lookups that ran on `context`."""
        tables: dict[str, list[dict[str, Array]]] = {}
        for block, ids, output in self._taps:
            if output.context == context and take_fresh_gradient(output):
                lookup = self._replicas.from_tower({"ids": ids, "rows": output.grad})
                tables.setdefault(self._names[id(block.weight)], []).append(lookup)
        for name, lookups in tables.items():
            shape = self._replicas.parameters[name].shape
            indices = np.concatenate([lookup["ids"].astype(np.int32).ravel() for lookup in lookups])
            values = np.concatenate([lookup["rows"].reshape(-1, shape[1]) for lookup in lookups])
            table: Gradients = {name: self._replicas.rows_type(indices, values, shape)}
            # A table that is also used as a matrix has a dense gradient, in TensorFlow too.
            gradients = gradients | (summed([table, {name: gradients[name]}]) if name in gradients else table)
        return gradients

    def _tap(self, block: Block, inputs: tuple[NDArray, ...], output: NDArray) -> None:
        if mx.autograd.is_recording() and isinstance(output, mx.nd.NDArray):
            output.attach_grad()
            self._taps.append((block, inputs[0], output))
