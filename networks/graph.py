"""Editing the operators of a symbol."""

import itertools
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from trainer.base.mx import NDArray, mx

Node = dict[str, Any]
"""An entry of a symbol's JSON, with `op`, `name`, `inputs` and perhaps `attrs`."""
Value = tuple[int, int]
"""The number of a node, and a place among its results."""
Shapes = Mapping[Value, tuple[int, ...]]


def nodes_of(symbol: Any) -> list[Node]:
    return json.loads(symbol.tojson(remove_amp_cast=False))["nodes"]


def heads_of(symbol: Any) -> list[list[int]]:
    """For each output, the number of its node and its place among that node's results."""
    return json.loads(symbol.tojson(remove_amp_cast=False))["heads"]


def rewritten(symbol: Any, edit: Callable[[Node, list[Node]], None]) -> Any:
    """`symbol` after `edit(node, inputs)` has had the chance to change each node in place."""
    text = symbol.tojson(remove_amp_cast=False)
    graph = json.loads(text)
    for node in graph["nodes"]:
        edit(node, [graph["nodes"][source] for source, *_ in node["inputs"]])
    return symbol if graph == json.loads(text) else mx.sym.load_json(json.dumps(graph))


def inputs_of(node: Node) -> tuple[Value, ...]:
    return tuple((source, place) for source, place, *_ in node["inputs"])


def subgraph(symbol: Any, numbers: Sequence[int], outputs: Sequence[Value]) -> tuple[Any, list[Value]]:
    """The symbol of some of the operators, and the values that are its inputs, in the order in which it takes them."""
    graph = json.loads(symbol.tojson(remove_amp_cast=False))
    nodes, own = graph["nodes"], set(numbers)
    outer = sorted({value for number in numbers for value in inputs_of(nodes[number]) if value[0] not in own})
    by_name = {f"input{place}": value for place, value in enumerate(outer)}
    variables = {value: place for place, value in enumerate(outer)}
    renumbered = {number: place for place, number in enumerate(numbers, len(outer))}

    def link(value: Value) -> list[int]:
        return [variables[value], 0, 0] if value in variables else [renumbered[value[0]], value[1], 0]

    kept = [{"op": "null", "name": name, "inputs": []} for name in by_name]
    kept += [nodes[number] | {"inputs": [*map(link, inputs_of(nodes[number]))]} for number in numbers]
    result = _assembled(kept, [*map(link, outputs)], graph)
    return result, [by_name[name] for name in result.list_inputs()]


def with_new_inputs(symbol: Any, changes: Mapping[int, tuple[str, str]]) -> Any:
    """Each node in `changes` becomes the given operator, of its first input and of a new one with the given name."""
    graph, shift = json.loads(symbol.tojson(remove_amp_cast=False)), len(changes)
    for link in itertools.chain(graph["heads"], *(node["inputs"] for node in graph["nodes"])):
        link[0] += shift
    for place, (number, (operator, _)) in enumerate(changes.items()):
        node = graph["nodes"][number]
        node.update(op=operator, attrs={}, inputs=[node["inputs"][0], [place, 0, 0]])
    nodes = [{"op": "null", "name": name, "inputs": []} for _, name in changes.values()] + graph["nodes"]
    return _assembled(nodes, graph["heads"], graph)


def float_shapes(symbol: Any, arrays: Sequence[NDArray]) -> Shapes:
    """Those of the graph's float32 values that follow from `arrays`, its inputs."""
    inner, named = symbol.get_internals(), dict(zip(symbol.list_inputs(), arrays, strict=True))
    try:
        shapes = inner.infer_shape_partial(**{name: array.shape for name, array in named.items()})[1]
        types = inner.infer_type_partial(**{name: array.dtype for name, array in named.items()})[1]
    except mx.MXNetError:  # running the graph says what is wrong with the inputs
        return {}
    known = zip(heads_of(inner), shapes or (), types or (), strict=False)
    return {
        (node, place): shape
        for (node, place, *_), shape, kind in known
        if kind == np.float32 and shape and min(shape) > 0
    }


def sizes_its_constants(symbol: Any, shapes: Sequence[tuple[int, ...] | None]) -> bool:
    """Whether the inputs' `shapes` settle those of operators with no input, such as `zeros` with an open batch size."""
    nodes, inner = nodes_of(symbol), symbol.get_internals()
    known = {name: shape for name, shape in zip(symbol.list_inputs(), shapes, strict=True) if shape}
    return all(
        nodes[node]["op"] == "null" or nodes[node]["inputs"] or (shape and min(shape) > 0)
        for (node, *_), shape in zip(heads_of(inner), inner.infer_shape_partial(**known)[1], strict=True)
    )


def _assembled(nodes: list[Node], heads: list[list[int]], original: dict[str, Any]) -> Any:
    variables = [number for number, node in enumerate(nodes) if node["op"] == "null"]
    return mx.sym.load_json(
        json.dumps({"nodes": nodes, "arg_nodes": variables, "heads": heads, "attrs": original["attrs"]})
    )
