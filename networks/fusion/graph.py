"""A traced graph, run in stages: fused pieces, and MXNet's compiled graphs between them."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from networks.fusion.piece import Piece
from networks.fusion.plan import Plan, merged, plan, stages
from networks.graph import Shapes, Value, float_shapes, heads_of, inputs_of, nodes_of, sizes_its_constants, subgraph
from networks.proof import UnprovenError, agree
from networks.structure import arrays_in
from trainer.base.arrays import error_text, to_device
from trainer.base.mx import NDArray, mx

log = logging.getLogger(__name__)

Run = Callable[..., Any]
"""It takes a graph's inputs, parameters among them, and gives its outputs."""


class _Stage(NamedTuple):
    run: Run
    inputs: Sequence[Value]
    outputs: Sequence[Value]


class FusedGraph:
    def __init__(self, symbol: Any, allows_winograd: bool) -> None:
        self._symbol, self._allows_winograd = symbol, allows_winograd
        self._nodes, self._heads = nodes_of(symbol), [(node, place) for node, place, *_ in heads_of(symbol)]
        self._variables = [(number, 0) for number, node in enumerate(self._nodes) if node["op"] == "null"]
        self._by_form: dict[object, Sequence[_Stage]] = {}
        self._by_plan: dict[object, Sequence[_Stage]] = {}

    def __call__(self, form: object, whole: Run, *arrays: NDArray) -> Any:
        """`form` stands for the shapes and types of `arrays`. `whole` is MXNet's way to run the graph."""
        if form not in self._by_form:
            self._by_form[form] = self._stages_for(arrays)
        if not (in_order := self._by_form[form]):
            return whole(*arrays)
        values = dict(zip(self._variables, arrays, strict=True))
        for stage in in_order:
            results = arrays_in(stage.run(*(values[value] for value in stage.inputs)))
            values.update(zip(stage.outputs, results, strict=True))
        return [values[value] for value in self._heads]

    def _stages_for(self, arrays: Sequence[NDArray]) -> Sequence[_Stage]:
        if any(array.stype != "default" or not array.size for array in arrays):
            return ()
        shapes = float_shapes(self._symbol, arrays)
        layers = plan(self._nodes, self._heads, shapes, self._allows_winograd)
        if layers and (key := tuple(layers.values())) not in self._by_plan:
            try:
                self._by_plan[key] = self._build(layers, shapes, dict(zip(self._variables, arrays, strict=True)))
            except UnprovenError as doubt:
                log.warning("MXNet runs these convolutions, as the fused ones failed their check: %s", doubt)
                self._by_plan[key] = ()
        return self._by_plan[key] if layers else ()

    def _build(self, layers: Plan, shapes: Shapes, arrays: dict[Value, NDArray]) -> list[_Stage]:
        """No stages, if the graph cannot be taken apart."""
        stage_of, result = stages(self._nodes, layers), []
        for stage in sorted(set(stage_of.values())):
            own = [number for number in stage_of if stage_of[number] == stage]
            read = [
                value for number in stage_of if stage_of[number] > stage for value in inputs_of(self._nodes[number])
            ]
            outputs = sorted({value for value in (*read, *self._heads) if stage_of.get(value[0]) == stage})
            symbol, inputs = subgraph(self._symbol, own, outputs)
            if stage % 2:
                piece = Piece(merged([layers[number] for number in own], outputs), outputs)
                result.append(_Stage(piece, piece.inputs, outputs))
                _check(piece, _Stage(mx.nd.CachedOp(symbol), inputs, outputs), shapes, arrays)
            elif inputs and sizes_its_constants(symbol, [*map(shapes.get, inputs)]):
                result.append(_Stage(mx.nd.CachedOp(symbol, [("static_alloc", True)]), inputs, outputs))
            else:
                log.info("MXNet runs these convolutions, as it cannot make the constants that they read by themselves.")
                return []
        return result


def _check(piece: Piece, reference: _Stage, shapes: Shapes, arrays: dict[Value, NDArray]) -> None:
    """Compare the piece with MXNet's operators, in inference, on noise. Values that are not finite prove nothing."""
    noise, context = np.random.default_rng(0), next(iter(arrays.values())).context
    values = arrays | {
        value: to_device(noise.standard_normal((1, *shapes[value][1:]), np.float32), context)
        for value in piece.entering
    }
    if not all(np.isfinite(values[value].asnumpy()).all() for value in piece.inputs):
        return
    with mx.autograd.pause():
        expected = arrays_in(reference.run(*(values[value] for value in reference.inputs)))
        try:
            actual = piece(*(values[value] for value in piece.inputs))
        except MemoryError:
            raise
        except Exception as error:  # a version of numba that cannot compile the kernels
            raise UnprovenError(error_text(error)) from error
    if not all(agree(ours.asnumpy(), theirs.asnumpy()) for ours, theirs in zip(actual, expected, strict=True)):
        raise UnprovenError("their output differs from MXNet's")
