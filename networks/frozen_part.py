"""Cutting a graph in two: the part whose results depend on one sample alone, and the rest."""

import functools
import itertools
import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from networks.graph import Node
from trainer.base.internals import children, is_hybridized
from trainer.base.mx import Block, mx

Shape = tuple[int, ...]

# These draw nothing and are the same in training and in inference. Where their result has a row for each sample,
# whatever the batch's size, they have not mixed the samples either. `FullyConnected` is left out on purpose: a matrix
# product rounds a row according to its place in the batch.
_PER_SAMPLE_OPERATORS = frozenset(
    {"Convolution", "Deconvolution", "Pooling", "Embedding", "InstanceNorm", "GroupNorm", "LayerNorm", "LRN"}
    | {"UpSampling", "_contrib_AdaptiveAvgPooling2D", "_contrib_BilinearResize2D", "mean", "sum", "max"}
    | {"Activation", "relu", "sigmoid", "hard_sigmoid", "tanh", "clip", "Cast", "_copy", "BlockGrad"}
    | {"Flatten", "Reshape", "transpose", "SwapAxis", "expand_dims", "squeeze", "Concat", "slice_axis", "Pad"}
    | {f"{kind}_{name}" for kind in ("elemwise", "broadcast") for name in ("add", "sub", "mul", "div")}
    | {f"_{name}_scalar" for name in ("plus", "minus", "rminus", "mul", "div")}
)
_WORK_PER_VALUE = 20  # writing one value takes about as long as this many of a convolution's multiplications


@dataclass(frozen=True)
class Cut:
    frozen: Any
    """The symbol that computes `features` from the graph's inputs and frozen parameters."""
    features: list[str]
    rest: Any | None
    """The symbol that takes `features` as further inputs, unless nothing is left."""
    outputs: list[str | int]
    """For each output of the whole graph: the name of a feature, or a place among the outputs of `rest`."""
    work: int
    """Roughly how many multiplications `frozen` takes for one sample."""
    feature_values: int
    """How many values it gives for one sample."""


def cut_graph(graph: Any, samples: Mapping[str, Shape], frozen: Mapping[str, Shape]) -> Cut | None:
    """`samples` has the shape of one row of each input, and `frozen` that of each parameter which is not trained."""
    whole = json.loads(graph.tojson(remove_amp_cast=False))
    nodes, heads = whole["nodes"], whole["heads"]
    shapes = _per_sample_shapes(whole, samples, frozen)
    computed = {number for number in shapes if nodes[number]["op"] != "null"}
    links = [link for number, node in enumerate(nodes) if number not in computed for link in node["inputs"]] + heads
    if not (edge := sorted({number for number, *_ in links} & computed)):
        return None

    features = {number: f"frozen_feature_{number}" for number in edge}
    with_features = [
        {"op": "null", "name": features[number], "inputs": []} if number in features else node
        for number, node in enumerate(nodes)
    ]
    other_heads = [head for head in heads if head[0] not in features]
    return Cut(
        frozen=_symbol(whole, [[number, 0, 0] for number in edge]),
        features=list(features.values()),
        rest=_symbol(whole | {"nodes": with_features}, other_heads) if other_heads else None,
        outputs=[features.get(head[0]) or other_heads.index(head) for head in heads],
        work=sum(_work(nodes[number], shapes[number], nodes, frozen) for number in computed),
        feature_values=sum(math.prod(shapes[number]) for number in edge),
    )


def join_frozen_start(sequence: Block, frozen: Collection[str]) -> Block | None:
    """Have a plain `Sequential` run its first, frozen layers as one hybrid block, which then has a graph to cut."""

    def is_frozen(layer: Block) -> bool:
        return isinstance(layer, mx.gluon.HybridBlock) and all(name in frozen for name in layer.collect_params())

    layers = list(itertools.takewhile(is_frozen, children(sequence).values()))
    sequence.__dict__.pop("forward", None)  # of an earlier run
    if len(layers) < 2:
        return None
    start = mx.gluon.nn.HybridSequential(prefix="")
    start.add(*layers)
    sequence.forward = functools.partial(_forward_with_joined_start, sequence, start)
    return start


def _forward_with_joined_start(sequence: Block, start: Block, x: Any) -> Any:
    layers, joined = list(children(sequence).values()), list(children(start).values())
    if layers[: len(joined)] == joined and all(map(is_hybridized, joined)) and isinstance(x, mx.nd.NDArray):
        layers[: len(joined)] = [start]
    for layer in layers:
        x = layer(x)
    return x


def _per_sample_shapes(
    whole: dict[str, Any], samples: Mapping[str, Shape], frozen: Mapping[str, Shape]
) -> dict[int, Shape]:
    """By node, the shape of one row, for the nodes whose rows each follow from one sample and frozen parameters."""
    nodes = whole["nodes"]
    candidates = _untrained_nodes(nodes, {*samples, *frozen})
    if not candidates:
        return {}
    symbol = _symbol(whole, [[number, 0, 0] for number in candidates])
    try:
        of_two, of_three = (_output_shapes(symbol, rows, samples, frozen) for rows in (2, 3))
    except mx.MXNetError:  # the graph is built for one size of batch
        return {}

    shapes, constants = dict[int, Shape](), set[int]()
    for number, two, three in zip(candidates, of_two, of_three, strict=False):
        node = nodes[number]
        sources = [source for source, *_ in node["inputs"]]
        if node["name"] in frozen if node["op"] == "null" else constants.issuperset(sources):
            constants.add(number)
        elif two[:1] == (2,) and three == (3, *two[1:]) and all(n in shapes or n in constants for n in sources):
            shapes[number] = two[1:]
    return shapes


def _untrained_nodes(nodes: Sequence[Node], variables: Collection[str]) -> list[int]:
    """Those that follow from `variables` by per-sample operators."""
    found: dict[int, None] = {}
    with_side_outputs = {source for node in nodes for source, output, *_ in node["inputs"] if output}
    for number, node in enumerate(nodes):
        is_allowed = node["name"] in variables if node["op"] == "null" else _is_per_sample(node)
        if is_allowed and number not in with_side_outputs and all(source in found for source, *_ in node["inputs"]):
            found[number] = None
    return list(found)


def _is_per_sample(node: Node) -> bool:
    def is_on(option: str) -> bool:
        return node.get("attrs", {}).get(option) in ("True", "true", "1")

    if is_on("output_mean_var"):
        return False
    if node["op"] == "BatchNorm":
        return is_on("use_global_stats")
    if node["op"] == "LeakyReLU":
        return node.get("attrs", {}).get("act_type") != "rrelu"
    return node["op"] in _PER_SAMPLE_OPERATORS


def _output_shapes(symbol: Any, rows: int, samples: Mapping[str, Shape], frozen: Mapping[str, Shape]) -> list[Shape]:
    known = {**frozen, **{name: (rows, *shape) for name, shape in samples.items()}}
    return symbol.infer_shape_partial(**{name: known[name] for name in symbol.list_inputs()})[1]


def _work(node: Node, shape: Shape, nodes: Sequence[Node], frozen: Mapping[str, Shape]) -> int:
    kernel = frozen.get(nodes[node["inputs"][1][0]]["name"], ()) if node["op"] == "Convolution" else ()
    return math.prod(shape) * (_WORK_PER_VALUE + math.prod(kernel[1:]))


def _symbol(whole: dict[str, Any], heads: list[list[int]]) -> Any:
    """MXNet drops the nodes that `heads` do not need."""
    variables = [number for number, node in enumerate(whole["nodes"]) if node["op"] == "null"]
    graph = {"nodes": whole["nodes"], "arg_nodes": variables, "heads": heads, "attrs": whole["attrs"]}
    return mx.sym.load_json(json.dumps(graph))
