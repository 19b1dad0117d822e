"""Which of MXNet's operators have a layer of ours, and with which arguments."""

import ast
from collections.abc import Sequence
from typing import Any

from networks.fusion.kernels.geometry import LANES, Axis, Window
from networks.fusion.layers import BatchNorm, Concatenation, Convolution, Layer, MaxPool, Pointwise
from networks.graph import Node, Shapes, Value, inputs_of

_WORDS = {"true": True, "false": False}


def layer_of(number: int, nodes: Sequence[Node], shapes: Shapes) -> Layer | None:
    """None where the node stays with MXNet."""
    node, output = nodes[number], (number, 0)
    inputs = inputs_of(node)
    if node["op"] not in _LAYERS or not all(value in shapes for value in (output, *inputs)):
        return None
    if len(shapes[output]) != 4 or shapes[output][1] % LANES:
        return None
    arguments = {name: _parsed(text) for name, text in node.get("attrs", {}).items() if not name.startswith("_")}
    layer = _LAYERS[node["op"]](arguments, inputs, output, shapes)
    return layer if layer and all(nodes[source]["op"] == "null" for source, _ in layer.parameters) else None


def _convolution(arguments: dict[str, Any], inputs: tuple[Value, ...], output: Value, shapes: Shapes) -> Layer | None:
    window = _window(arguments)
    if arguments.get("num_group", 1) != 1 or any(axis.stride > 1 and axis.dilation > 1 for axis in window):
        return None
    return Convolution(inputs[:1], inputs[1:], output, window) if _is_channels_first(arguments) else None


def _batch_norm(arguments: dict[str, Any], inputs: tuple[Value, ...], output: Value, shapes: Shapes) -> Layer | None:
    if arguments.get("axis", 1) not in (1, -3) or arguments.get("output_mean_var"):
        return None
    has_gamma, is_frozen = not arguments.get("fix_gamma", True), bool(arguments.get("use_global_stats"))
    norm = BatchNorm(arguments.get("eps", 1e-3), arguments.get("momentum", 0.9), has_gamma, is_frozen)
    return Pointwise(inputs[:1], inputs[1:], output, norm)


def _activation(arguments: dict[str, Any], inputs: tuple[Value, ...], output: Value, shapes: Shapes) -> Layer | None:
    return Pointwise(inputs, (), output, slope=0) if arguments.get("act_type", "relu") == "relu" else None


def _leaky_relu(arguments: dict[str, Any], inputs: tuple[Value, ...], output: Value, shapes: Shapes) -> Layer | None:
    slope = arguments.get("slope", 0.25)
    return (
        Pointwise(inputs, (), output, slope=slope)
        if arguments.get("act_type", "leaky") == "leaky" and slope >= 0
        else None
    )


def _addition(arguments: dict[str, Any], inputs: tuple[Value, ...], output: Value, shapes: Shapes) -> Layer | None:
    """`broadcast_add` is left to MXNet: in a batch of one, it may look as if it did not broadcast."""
    return Pointwise(inputs, (), output)


def _concatenation(arguments: dict[str, Any], inputs: tuple[Value, ...], output: Value, shapes: Shapes) -> Layer | None:
    is_whole = not any(shapes[value][1] % LANES for value in inputs)
    return Concatenation(inputs, (), output) if is_whole and arguments.get("dim", 1) in (1, -3) else None


def _pooling(arguments: dict[str, Any], inputs: tuple[Value, ...], output: Value, shapes: Shapes) -> Layer | None:
    if arguments.get("pool_type", "max") != "max" or arguments.get("global_pool") or not _is_channels_first(arguments):
        return None
    window, convention = _window(arguments), arguments.get("pooling_convention", "valid")
    sizes = zip(window, shapes[inputs[0]][2:], shapes[output][2:], strict=True)
    has_empty_window = any(
        axis.padding >= axis.size or (after - 1) * axis.stride - axis.padding >= before for axis, before, after in sizes
    )
    return (
        None if has_empty_window or convention == "same" else MaxPool(inputs, (), output, window, convention == "full")
    )


def _window(arguments: dict[str, Any]) -> Window:
    defaults = {"kernel": 1, "stride": 1, "dilate": 1, "pad": 0}
    pairs = (arguments.get(name) or (default, default) for name, default in defaults.items())
    return Window(*(Axis(*numbers) for numbers in zip(*pairs, strict=True)))


def _is_channels_first(arguments: dict[str, Any]) -> bool:
    return arguments.get("layout") in (None, "NCHW")


def _parsed(text: str) -> Any:
    """Symbols from Python 2 hold sizes such as `(3L, 3L)`."""
    try:
        return ast.literal_eval(text.replace("L", "") if text[:1] in "([" else text)
    except (ValueError, SyntaxError):
        return _WORDS.get(text, text)


_LAYERS = {
    "Convolution": _convolution,
    "BatchNorm": _batch_norm,
    "Activation": _activation,
    "relu": _activation,
    "LeakyReLU": _leaky_relu,
    "elemwise_add": _addition,
    "Concat": _concatenation,
    "Pooling": _pooling,
}
