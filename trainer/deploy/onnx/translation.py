"""A traced network as an ONNX model, operator by operator.

MXNet's own exporter reorders outputs, makes each weight an input and holds it as Python floats, and mistranslates
common layers. So the graph is walked here, and its converters serve only for operators that `operators` leaves out.
"""

import importlib
import warnings
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import onnx

import trainer
from networks.graph import Node, nodes_of
from trainer.base.arrays import error_text
from trainer.base.errors import InputError
from trainer.deploy.onnx.graph import OPSET, Graph, Operator, UnsupportedError, Value, tensor_type
from trainer.deploy.onnx.operators import TRANSLATIONS
from trainer.deploy.tracing import Traced, heads_of

_IR_VERSION = 7  # the oldest that holds this opset, so that old runtimes read it too
_LARGEST_FILE = 2**31 - 2**24


def translate(traced: Traced, metadata: Mapping[str, str]) -> bytes:
    if sum(array.nbytes for array in traced.weights.values()) > _LARGEST_FILE:
        raise InputError("One ONNX file holds at most 2 GB, and this network is larger. Use --export mxnet.")
    graph, nodes, values = Graph(traced), nodes_of(traced.symbol), _values(traced)
    for number, node in enumerate(nodes):
        if node["op"] != "null":
            graph.scope = f"{node['name']}_{number}"
            names = _translate(graph, node, values, number)
            values[number] = [replace(value, name=name) for value, name in zip(values[number], names, strict=False)]
    heads = heads_of(traced.symbol)
    for name, (source, place, *_) in zip(traced.outputs, heads, strict=True):
        graph.nodes.append(onnx.helper.make_node("Identity", [values[source][place].name], [name]))
    return _model(graph, metadata).SerializeToString()


def _values(traced: Traced) -> dict[int, list[Value]]:
    """Each node's results, by the node's number."""
    internals, lengths = traced.symbol.get_internals(), traced.lengths
    shapes, types = traced.shapes(internals, lengths), traced.types(internals)
    doubled = {axis: traced.shapes(internals, lengths | {axis: 2 * length}) for axis, length in lengths.items()}
    values = defaultdict(list)
    for index, (name, (number, *_)) in enumerate(zip(internals.list_outputs(), heads_of(internals), strict=True)):
        own = {axis: others[index] for axis, others in doubled.items()}
        values[number].append(Value(name, types[index], shapes[index], own, internals[index]))
    return values


def _translate(graph: Graph, node: Node, values: dict[int, list[Value]], number: int) -> list[str]:
    try:
        if node["op"] not in TRANSLATIONS:
            return _by_mxnet(graph, node, values, len(values[number]))
        inputs = [values[source][place] for source, place, *_ in node["inputs"]]
        names = TRANSLATIONS[node["op"]](graph, Operator(node["op"], node.get("attrs", {}), inputs, values[number]))
    except UnsupportedError as error:
        raise InputError(
            f"The operator {node['op']} ({node['name']}) cannot be written as ONNX: {error}. "
            "Replace that layer, or use --export mxnet."
        ) from error
    return [names] if isinstance(names, str) else names


def _by_mxnet(graph: Graph, node: Node, values: dict[int, list[Value]], count: int) -> list[str]:
    name = f"{graph.scope}/"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # it uses what ONNX has deprecated
        converter = importlib.import_module("mxnet.onnx.mx2onnx._export_onnx").MXNetGraph
        if not any(node["op"] in known for known in converter.registry_.values()):
            raise UnsupportedError("there is no translation of it")
        try:
            added, _ = converter.convert_layer(
                node | {"name": name},
                is_input=False,
                weights=graph.traced.weights,
                proc_nodes=graph.nodes,
                initializer=graph.initializers,
                outputs_lookup=values,
                idx=0,
                opset_version=OPSET,
            )
        except Exception as error:  # each converter refuses in its own way
            raise UnsupportedError(error_text(error).rstrip(".")) from error
    graph.nodes += [item for item in added if isinstance(item, onnx.NodeProto)]
    made = {output for item in added for output in getattr(item, "output", ())}
    return [own for own in (name, *(f"{name}{place}" for place in range(count + 1))) if own in made] or [name]


def _model(graph: Graph, metadata: Mapping[str, str]) -> Any:
    helper, traced = onnx.helper, graph.traced
    needed, nodes = set(traced.outputs), []
    for node in reversed(graph.nodes):  # weights that a translation has rearranged leave dead operators behind
        if needed.intersection(node.output):
            needed.update(node.input)
            nodes.append(node)
    inputs, outputs = (
        [helper.make_tensor_value_info(entry["name"], tensor_type(entry["type"]), entry["shape"]) for entry in entries]
        for entries in traced.signature().values()
    )
    model = helper.make_model(
        helper.make_graph(nodes[::-1], "network", inputs, outputs),
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid("", OPSET)],
        producer_name="gluon-train",
        producer_version=trainer.__version__,
    )
    model.graph.initializer.extend(constant for constant in graph.initializers if constant.name in needed)
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(array, name) for name, array in traced.weights.items() if name in needed
    )
    helper.set_model_props(model, dict(metadata))
    return model
