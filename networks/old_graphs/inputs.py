"""What a graph shows of its input: its name, its layout, and the scale of pixels that it expects."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from networks.graph import Node, nodes_of
from networks.old_graphs.outputs import up_to
from trainer.base.mx import mx

_WITH_SCALARS = ("_plus_scalar", "_minus_scalar", "_rminus_scalar", "_mul_scalar", "_div_scalar")
_ARITHMETIC = ("broadcast_", "_image_to_tensor", "_image_normalize", *_WITH_SCALARS)
_REARRANGING = ("transpose", "SwapAxis", "Cast", "_copy", "reverse")
_WIDEST_INPUT = 32  # no first layer is meant to see black and white further apart
_IMAGENET_MEAN = (0.485, 0.456, 0.406)


class PixelScale(NamedTuple):
    """As --mean and --std."""

    mean: tuple[float, ...]
    std: tuple[float, ...]
    reason: str
    is_certain: bool = False


def input_name(symbol: Any, weights: Mapping[str, Any]) -> str:
    """`data`, or else the first variable that is no weight."""
    variables = [node for node in nodes_of(symbol) if node["op"] == "null"]
    names = [node["name"] for node in variables if node["name"] not in weights and not _is_gluons_parameter(node)]
    return "data" if "data" in names else next(iter(names), variables[0]["name"])


def other_inputs(symbol: Any, name: str, weights: Mapping[str, Any]) -> list[str]:
    """The variables that are neither the input `name`, nor among the weights, nor named like weights."""
    variables = (node for node in nodes_of(symbol) if node["op"] == "null" and not _is_gluons_parameter(node))
    names = (node["name"] for node in variables if node["name"] != name and node["name"] not in weights)
    return [other for other in names if not other.endswith(("weight", "bias", "gamma", "beta", "mean", "var"))]


def preamble(symbol: Any, name: str) -> list[int]:
    """The numbers of the input, of each node that only scales or rearranges it, and of the node after those."""
    nodes = nodes_of(symbol)
    path = [next(number for number, node in enumerate(nodes) if (node["op"], node["name"]) == ("null", name))]
    while len(path) == 1 or _is_preprocessing(nodes[path[-1]], nodes):
        readers = (number for number, node in enumerate(nodes) if any(link[0] == path[-1] for link in node["inputs"]))
        if (reader := next(readers, None)) is None:
            break
        path.append(reader)
    return path


def has_channels_last(symbol: Any, name: str) -> bool:
    nodes, axes = nodes_of(symbol), [0, 1, 2, 3]
    for node in map(nodes.__getitem__, preamble(symbol, name)):
        given = node.get("attrs", {})
        if node["op"] == "transpose" and len(order := numbers_in(given.get("axes", ""))) == 4:
            axes = [axes[axis] for axis in order]
        elif node["op"] == "_image_to_tensor":
            axes = [axes[axis] for axis in (0, 3, 1, 2)]
        elif node["op"] == "SwapAxis" and max(pair := [int(given.get(key, 0)) for key in ("dim1", "dim2")]) < 4:
            axes[pair[0]], axes[pair[1]] = axes[pair[1]], axes[pair[0]]
    return axes[1] == 3


def constants(symbol: Any, name: str) -> list[str]:
    """The arrays that are not to be trained: those of built-in preprocessing, and Gluon's `Constant`s."""
    nodes = nodes_of(symbol)
    found = [nodes[source] for number in preamble(symbol, name)[:-1] for source, *_ in nodes[number]["inputs"]]
    found += [node for node in nodes if node.get("attrs", {}).get("__init__", "").startswith("Constant_")]
    return sorted({node["name"] for node in found if node["op"] == "null"} - {name})


def pixel_scale(symbol: Any, name: str, weights: Mapping[str, np.ndarray], shape: tuple[int, ...]) -> PixelScale | None:
    """What the graph's own first steps imply, if anything. `shape` is that of a batch that it takes."""
    nodes, (*steps, first_layer) = nodes_of(symbol), preamble(symbol, name)
    if any(nodes[number]["op"].startswith(_ARITHMETIC) for number in steps):
        own = up_to(symbol, steps[-1])
        if not set(own.list_arguments()) <= {name, *weights}:
            return None
        black, white = (_result(own, {**weights, name: np.full(shape, value)}) for value in (0, 255))
        is_gluoncvs = any(key.endswith("_init_scale") for key in own.list_arguments())
        if np.abs(white - black).max() < _WIDEST_INPUT or np.abs(black).max() > _WIDEST_INPUT:
            return PixelScale((0,), (1 / 255,), "it normalises pixels from 0 to 255 itself", is_gluoncvs)
        return PixelScale((0,), (1,), "it normalises pixels from 0 to 1 itself")
    if nodes[first_layer]["op"] == "BatchNorm":
        mean, variance = (weights.get(nodes[source]["name"]) for source, *_ in nodes[first_layer]["inputs"][3:5])
        if mean is not None and variance is not None:
            return _seen_by_batch_norm(mean.astype(float), np.sqrt(variance.astype(float)))
    return None


def numbers_in(text: str) -> list[int]:
    """Those of an attribute such as "(0, -1)", which Python 2 may have written as "(0L, -1L)"."""
    return [int(part) for part in text.strip("()[] ").replace("L", "").split(",") if part.strip(" -").isdecimal()]


def _result(symbol: Any, arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    inputs = (mx.nd.array(arrays[name], dtype="float32") for name in symbol.list_inputs())
    return mx.nd.CachedOp(symbol)(*inputs).asnumpy()


def _seen_by_batch_norm(mean: np.ndarray, deviation: np.ndarray) -> PixelScale | None:
    """Module's ResNets start with one, whose statistics are those of the inputs that it was trained on."""
    reason = f"its first batch norm has seen inputs of {mean.mean():.3g} ± {deviation.mean():.3g}"
    is_centred = mean.mean() < deviation.mean() / 2
    if deviation.mean() > _WIDEST_INPUT / 4:
        return PixelScale(_IMAGENET_MEAN if is_centred and len(mean) == 3 else (0,), (1 / 255,), reason)
    return PixelScale((0,), (1,), reason) if deviation.mean() < 0.5 and mean.min() > 0.05 else None


def _is_preprocessing(node: Node, nodes: list[Node]) -> bool:
    computed = sum(nodes[source]["op"] != "null" for source, *_ in node["inputs"])
    return node["op"].startswith((*_ARITHMETIC, *_REARRANGING)) and computed <= 1


def _is_gluons_parameter(variable: Node) -> bool:
    return "__lr_mult__" in variable.get("attrs", {})
