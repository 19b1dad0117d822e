"""The operators that MXNet's converters lack, get wrong, or tie to one batch size."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from trainer.deploy.onnx.graph import Graph, Operator, UnsupportedError, Value, integers
from trainer.deploy.onnx.recurrent import recurrent

Translation = Callable[[Graph, Operator], str | list[str]]
TRANSLATIONS: dict[str, Translation] = {"RNN": recurrent}

_END = np.iinfo(np.int64).max
_ARITHMETIC = {"plus": "Add", "minus": "Sub", "mul": "Mul", "div": "Div", "power": "Pow"}
_ARITHMETIC |= {"maximum": "Max", "minimum": "Min"}
_COMPARISONS = {"equal": "Equal", "not_equal": "Equal", "greater": "Greater", "lesser": "Less"}
_COMPARISONS |= {"greater_equal": "GreaterOrEqual", "lesser_equal": "LessOrEqual"}
_REDUCTIONS = {kind: f"Reduce{kind.title()}" for kind in ("sum", "mean", "max", "min", "prod")}
_ACTIVATIONS = {"relu": "Relu", "sigmoid": "Sigmoid", "tanh": "Tanh", "softrelu": "Softplus", "softsign": "Softsign"}


def _translates(*kinds: str) -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        TRANSLATIONS.update(dict.fromkeys(kinds, translation))
        return translation

    return register


def _like(value: Value, number: Any) -> np.ndarray:
    return np.array(float(number)).astype(value.dtype)


@_translates("FullyConnected")
def _dense(graph: Graph, operator: Operator) -> str:
    x, weight, *bias = operator.inputs
    if len(x.shape) == 2 or operator.get("flatten", True):
        return graph.add("Gemm", x if len(x.shape) == 2 else graph.add("Flatten", x), weight, *bias, transB=1)
    product = graph.add("MatMul", x, graph.add("Transpose", weight))
    return graph.add("Add", product, *bias) if bias else product


@_translates("Convolution", "Deconvolution")
def _convolution(graph: Graph, operator: Operator) -> str:
    _check_channels_first(operator)
    if any(operator.get("target_shape", ())):
        raise UnsupportedError("it sets target_shape")
    attributes = {
        "kernel_shape": operator.sizes("kernel", 1),
        "strides": operator.sizes("stride", 1),
        "dilations": operator.sizes("dilate", 1),
        "pads": operator.sizes("pad", 0) * 2,
        "group": operator.get("num_group", 1),
    }
    if operator.kind == "Convolution":
        return graph.add("Conv", *operator.inputs, **attributes)
    return graph.add("ConvTranspose", *operator.inputs, output_padding=operator.sizes("adj", 0), **attributes)


@_translates("BatchNorm", "_contrib_BatchNormWithReLU", "_contrib_SyncBatchNorm")
def _batch_norm(graph: Graph, operator: Operator) -> str:
    x, gamma, *others = operator.inputs
    scale = np.ones(gamma.shape, gamma.dtype) if operator.get("fix_gamma", True) else gamma
    order, axis = list(range(len(x.shape))), operator.get("axis", 1) % len(x.shape)
    order[1], order[axis] = axis, 1
    y = x.name if axis == 1 else graph.add("Transpose", x, perm=order)
    y = graph.add("BatchNormalization", y, scale, *others, epsilon=float(operator.get("eps", 1e-3)))
    y = y if axis == 1 else graph.add("Transpose", y, perm=order)
    return graph.add("Relu", y) if operator.kind.endswith("ReLU") else y


@_translates("Pooling")
def _pooling(graph: Graph, operator: Operator) -> str:
    _check_channels_first(operator)
    (x,), kind = operator.inputs, {"max": "MaxPool", "avg": "AveragePool"}.get(operator.get("pool_type", "max"))
    convention = operator.get("pooling_convention", "valid")
    if not kind or convention == "same":
        raise UnsupportedError("only max and average pooling are, without the convention 'same'")
    if operator.get("global_pool"):
        return graph.add(f"Global{kind}", x)
    kernel, strides, pads = operator.sizes("kernel", 1), operator.sizes("stride", 1), operator.sizes("pad", 0)
    attributes: dict[str, Any] = {"kernel_shape": kernel, "strides": strides, "pads": pads * 2}
    if kind == "AveragePool":
        attributes["count_include_pad"] = int(operator.get("count_include_pad", True))
    return graph.add(kind, x, ceil_mode=int(convention == "full"), **attributes)


@_translates("_contrib_AdaptiveAvgPooling2D")
def _adaptive_pooling(graph: Graph, operator: Operator) -> str:
    (x,), (y,) = operator.inputs, operator.outputs
    if y.shape[2:] == (1, 1):
        return graph.add("GlobalAveragePool", x)
    if not (x.is_fixed(2) and x.is_fixed(3)):
        raise UnsupportedError("it needs images of one size")

    def averaging(size: int, count: int) -> np.ndarray:
        matrix = np.zeros((count, size), x.dtype)
        for row in range(count):
            start, end = row * size // count, math.ceil((row + 1) * size / count)
            matrix[row, start:end] = 1 / (end - start)
        return matrix

    rows, columns = map(averaging, x.shape[2:], y.shape[2:])
    return graph.add("MatMul", rows, graph.add("MatMul", x, columns.T))


def _check_channels_first(operator: Operator) -> None:
    if not operator.get("layout", "NC").startswith("NC"):
        raise UnsupportedError("its channels do not come first")


@_translates("Activation", "softsign")
def _activation(graph: Graph, operator: Operator) -> str:
    return graph.add(_ACTIVATIONS[operator.get("act_type", operator.kind)], *operator.inputs)


@_translates("LeakyReLU")
def _leaky(graph: Graph, operator: Operator) -> str:
    (x, *slopes), kind = operator.inputs, operator.get("act_type", "leaky")
    if kind == "prelu":  # MXNet's slopes lie along the channels, ONNX's along the last axis
        return graph.add("PRelu", x, graph.add("Reshape", slopes[0], integers(-1, *[1] * (len(x.shape) - 2))))
    if kind == "gelu":
        share = graph.add("Add", graph.add("Erf", graph.add("Mul", x, _like(x, 0.5**0.5))), _like(x, 1))
        return graph.add("Mul", graph.add("Mul", x, share), _like(x, 0.5))
    if kind == "selu":
        return graph.add("Selu", x)
    if kind == "rrelu":
        raise UnsupportedError("rrelu draws random numbers")
    return graph.add("Elu" if kind == "elu" else "LeakyRelu", x, alpha=float(operator.get("slope", 0.25)))


@_translates("softmax", "log_softmax")
def _softmax(graph: Graph, operator: Operator) -> str:
    x, *lengths = operator.inputs
    axis, y = operator.get("axis", -1) % len(x.shape), x.name
    if (temperature := operator.get("temperature", 1)) != 1:
        y = graph.add("Div", y, _like(x, temperature))
    if lengths:
        positions = graph.add("Reshape", _positions(graph, x, axis), integers(-1, *[1] * (len(x.shape) - axis - 1)))
        limits = graph.add("Unsqueeze", graph.cast(lengths[0], np.int64), integers(axis))
        y = graph.add("Where", graph.add("Less", positions, limits), y, _like(x, -np.inf))
    return graph.add("Softmax" if operator.kind == "softmax" else "LogSoftmax", y, axis=axis)


@_translates("LayerNorm")
def _layer_norm(graph: Graph, operator: Operator) -> str:
    x, *weights = operator.inputs
    axis = operator.get("axis", -1) % len(x.shape)
    gamma, beta = (graph.add("Reshape", weight, integers(-1, *[1] * (len(x.shape) - axis - 1))) for weight in weights)
    centred = graph.add("Sub", x, graph.add("ReduceMean", x, axes=[axis]))
    variance = graph.add("ReduceMean", graph.add("Mul", centred, centred), axes=[axis])
    deviation = graph.add("Sqrt", graph.add("Add", variance, _like(x, operator.get("eps", 1e-5))))
    return graph.add("Add", graph.add("Mul", graph.add("Div", centred, deviation), gamma), beta)


@_translates("Dropout", "BlockGrad", "_copy")
def _identity(graph: Graph, operator: Operator) -> str:
    if operator.get("mode") == "always":
        raise UnsupportedError("it draws random numbers outside training")
    return operator.inputs[0].name


@_translates("Embedding")
def _embedding(graph: Graph, operator: Operator) -> str:
    """An id out of range is left for the runtime to refuse, where MXNet would answer for the nearest."""
    ids, table = operator.inputs
    return graph.add("Gather", table, graph.cast(ids, np.int64))


@_translates("take")
def _take(graph: Graph, operator: Operator) -> str:
    (x, indices), axis = operator.inputs, operator.get("axis", 0)
    places, length = graph.cast(indices, np.int64), graph.add("Squeeze", graph.length(x, axis))
    if operator.get("mode", "clip") == "wrap":
        places = graph.add("Mod", places, length)
    else:
        places = graph.add("Clip", places, np.array(0, np.int64), graph.add("Sub", length, np.array(1, np.int64)))
    return graph.add("Gather", x, places, axis=axis)


@_translates("pick")
def _pick(graph: Graph, operator: Operator) -> str:
    (x, indices), axis = operator.inputs, operator.get("axis", -1)
    places = graph.cast(indices, np.int64)
    if len(indices.shape) < len(x.shape):
        places = graph.add("Unsqueeze", places, integers(axis))
    picked = graph.add("GatherElements", x, places, axis=axis)
    return picked if operator.get("keepdims") else graph.add("Squeeze", picked, integers(axis))


@_translates("one_hot")
def _one_hot(graph: Graph, operator: Operator) -> str:
    """ONNX's own would count a negative id from the end, where MXNet gives a row with none on."""
    (ids,), (y,) = operator.inputs, operator.outputs
    column = graph.add("Unsqueeze", graph.cast(ids, np.int64), integers(-1))
    is_on = graph.add("Equal", column, np.arange(y.shape[-1], dtype=np.int64))
    return graph.add("Where", is_on, _like(y, operator.get("on_value", 1)), _like(y, operator.get("off_value", 0)))


@_translates("Reshape", "reshape_like", "Flatten", "expand_dims", "squeeze")
def _reshape(graph: Graph, operator: Operator) -> str:
    """MXNet's codes for sizes (0, -2, -3, -4) are not decoded: the shape that they led to is."""
    return graph.add("Reshape", operator.inputs[0], graph.shape_of(operator.outputs[0], may_infer=True))


@_translates("broadcast_to", "broadcast_axis", "broadcast_like")
def _broadcast(graph: Graph, operator: Operator) -> str:
    return graph.add("Expand", operator.inputs[0], graph.shape_of(operator.outputs[0]))


@_translates("_zeros", "_ones", "_full", "zeros_like", "ones_like")
def _filled(graph: Graph, operator: Operator) -> str:
    (y,) = operator.outputs
    shape = graph.add("Shape", *operator.inputs) if operator.inputs else graph.shape_of(y)
    return graph.add("Expand", _like(y, operator.get("value", "ones" in operator.kind)), shape)


@_translates("_contrib_arange_like")
def _arange_like(graph: Graph, operator: Operator) -> str:
    (x,), axis = operator.inputs, operator.get("axis")
    if axis is None or operator.get("repeat", 1) != 1:
        raise UnsupportedError("it needs an axis, and no repeat")
    steps = graph.add("Mul", graph.cast(_positions(graph, x, axis), x.dtype), _like(x, operator.get("step", 1)))
    return graph.add("Add", steps, _like(x, operator.get("start", 0)))


def _positions(graph: Graph, x: Value, axis: int) -> str:
    return graph.add("Range", np.array(0, np.int64), graph.add("Squeeze", graph.length(x, axis)), np.array(1, np.int64))


@_translates("SequenceLast")
def _sequence_last(graph: Graph, operator: Operator) -> str:
    (x, *lengths), axis = operator.inputs, operator.get("axis", 0)
    if not lengths:
        return graph.add("Gather", x, np.array(-1, np.int64), axis=axis)
    rows = x.name if axis else graph.add("Transpose", x, perm=[1, 0, *range(2, len(x.shape))])
    last = graph.add("Unsqueeze", graph.add("Sub", graph.cast(lengths[0], np.int64), integers(1)), integers(1))
    return graph.add("GatherND", rows, last, batch_dims=1)


@_translates("SliceChannel")
def _split(graph: Graph, operator: Operator) -> list[str]:
    axis = operator.get("axis", 1)
    parts = graph.add_many("Split", len(operator.outputs), *operator.inputs, axis=axis)
    return [graph.add("Squeeze", part, integers(axis)) for part in parts] if operator.get("squeeze_axis") else parts


@_translates("slice_axis")
def _slice_axis(graph: Graph, operator: Operator) -> str:
    bounds = operator.get("begin", 0), operator.get("end", _END), operator.get("axis")
    return graph.add("Slice", *operator.inputs, *map(integers, bounds))


@_translates("SwapAxis")
def _swap_axes(graph: Graph, operator: Operator) -> str:
    order, first, second = list(range(len(operator.inputs[0].shape))), operator.get("dim1", 0), operator.get("dim2", 0)
    order[first], order[second] = order[second], order[first]
    return graph.add("Transpose", *operator.inputs, perm=order)


@_translates("where")
def _where(graph: Graph, operator: Operator) -> str:
    condition, yes, no = operator.inputs
    chosen = graph.cast(condition, bool)
    if len(condition.shape) < len(yes.shape):  # one for each row
        chosen = graph.add("Reshape", chosen, integers(-1, *[1] * (len(yes.shape) - 1)))
    return graph.add("Where", chosen, yes, no)


@_translates(*_REDUCTIONS)
def _reduce(graph: Graph, operator: Operator) -> str:
    (x,), (y,) = operator.inputs, operator.outputs
    every = range(len(x.shape))
    named = {int(axis) % len(every) for axis in np.atleast_1d(operator.get("axis", []))}
    axes = [axis for axis in every if (axis in named) != bool(operator.get("exclude"))] if named else list(every)
    keeps = int(operator.get("keepdims", False))
    if operator.kind == "sum":
        result = graph.add("ReduceSum", x, integers(*axes), keepdims=keeps)
    else:
        result = graph.add(_REDUCTIONS[operator.kind], x, axes=axes, keepdims=keeps)
    return graph.add("Reshape", result, integers(1)) if y.shape == (1,) else result  # MXNet has no scalars


@_translates("argmax", "argmin")
def _arg_extreme(graph: Graph, operator: Operator) -> str:
    if (axis := operator.get("axis")) is None:
        raise UnsupportedError("it needs an axis")
    kind, keeps = f"Arg{operator.kind[3:].title()}", int(operator.get("keepdims", False))
    return graph.cast(graph.add(kind, *operator.inputs, axis=axis, keepdims=keeps), operator.outputs[0].dtype)


@_translates(*(f"_{name}_scalar" for name in _ARITHMETIC), "_rminus_scalar", "_rdiv_scalar", "_rpower_scalar")
def _with_scalar(graph: Graph, operator: Operator) -> str:
    (x,), name = operator.inputs, operator.kind.split("_")[1]
    scalar = _like(x, operator.get("scalar"))
    return (
        graph.add(_ARITHMETIC[name], x, scalar) if name in _ARITHMETIC else graph.add(_ARITHMETIC[name[1:]], scalar, x)
    )


@_translates(*(form.format(name) for name in _COMPARISONS for form in ("_{}", "_{}_scalar", "broadcast_{}")))
def _comparison(graph: Graph, operator: Operator) -> str:
    (x, *other), name = operator.inputs, operator.kind.removeprefix("broadcast").removesuffix("_scalar")[1:]
    holds = graph.add(_COMPARISONS[name], x, other[0] if other else _like(x, operator.get("scalar")))
    return graph.cast(graph.add("Not", holds) if name == "not_equal" else holds, operator.outputs[0].dtype)


@_translates("broadcast_maximum", "erf", "sign")
def _same_but_for_the_name(graph: Graph, operator: Operator) -> str:
    return graph.add({"broadcast_maximum": "Max", "erf": "Erf", "sign": "Sign"}[operator.kind], *operator.inputs)


@_translates("_mod_scalar")
def _remainder(graph: Graph, operator: Operator) -> str:
    """With the divisor's sign, as in Python. For floats, ONNX has only C's."""
    (x,) = operator.inputs
    divisor = _like(x, operator.get("scalar"))
    if x.dtype.kind != "f":
        return graph.add("Mod", x, divisor)
    return graph.add("Sub", x, graph.add("Mul", graph.add("Floor", graph.add("Div", x, divisor)), divisor))


@_translates("rsqrt")
def _reciprocal_root(graph: Graph, operator: Operator) -> str:
    return graph.add("Reciprocal", graph.add("Sqrt", *operator.inputs))


@_translates("_rnn_param_concat")
def _packed_weights(graph: Graph, operator: Operator) -> str:
    return graph.add("Concat", *operator.inputs, axis=0)
