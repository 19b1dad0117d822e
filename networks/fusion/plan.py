"""Which nodes of a graph are worth fusing, and in which order its parts run.

The plan follows from the size of one image, and never from a timing or the batch, so a resumed run makes the same one.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from networks.fusion.kernels.geometry import LANES, Axis, tiles_along
from networks.fusion.layers import Convolution, Layer, Pointwise
from networks.fusion.operators import layer_of
from networks.graph import Node, Shapes, Value, inputs_of

Plan = Mapping[int, Layer]
"""By the number of the node."""

# Costs are in multiply-adds of a forward pass. They were fitted to whole training steps on AVX2.
_LEAST_WORK = 2_000_000  # below this, compiling and calling the kernels takes longer than they save
_GATHER = 6  # for each value in each window
_WINOGRAD = 1.1  # for each of its products
_TRANSFORM = 1000  # for each tile of each channel
_POINTWISE_SAVING = 20  # for each value
_LAYOUT_CHANGE = 150  # for each value that enters or leaves


def plan(nodes: Sequence[Node], heads: Collection[Value], shapes: Shapes, allows_winograd: bool) -> Plan:
    layers = {number: layer for number in range(len(nodes)) if (layer := layer_of(number, nodes, shapes))}
    readers = _readers(nodes)
    for number, layer in layers.items():
        if allows_winograd and isinstance(layer, Convolution):
            is_normalised = all(nodes[reader]["op"] == "BatchNorm" for reader in readers[layer.output] or [number])
            layers[number] = replace(layer, by_winograd=_suits_winograd(layer, shapes), is_normalised=is_normalised)
    kept = set[int]()
    for region in _regions(layers, stages(nodes, layers)):
        leaving = {
            (number, 0) for number in region if (number, 0) in heads or not region.issuperset(readers[number, 0])
        }
        if _gains([layers[number] for number in region], leaving, shapes):
            kept |= region
    return {number: layer for number, layer in layers.items() if number in kept}


def stages(nodes: Sequence[Node], fused: Collection[int]) -> dict[int, int]:
    """For each operator, the stage in which it runs. MXNet has the even ones, and fused pieces the odd.

    It is the first that it can be. But what MXNet could run at the very start waits for its first reader, from which
    the zeros of a recurrent layer's state learn their shape.
    """
    stage: dict[int, int] = {}
    for number, node in enumerate(nodes):
        if node["op"] != "null":
            ready = max((stage.get(source, 0) for source, _ in inputs_of(node)), default=0)
            stage[number] = ready + (ready % 2 != (number in fused))
    needed_by: dict[int, int] = {}
    for number in reversed(stage):
        if stage[number] == 0:
            stage[number] = needed_by.get(number, 0) // 2 * 2
        for source, _ in inputs_of(nodes[number]):
            needed_by[source] = min(needed_by.get(source, stage[number]), stage[number])
    return stage


def merged(layers: Sequence[Layer], leaving: Collection[Value]) -> list[Layer]:
    """A batch norm, an addition and a ReLU become one layer, where nothing else reads what is between them."""
    reads, result = Counter(value for layer in layers for value in layer.inputs), dict[Value, Layer]()
    for layer in layers:
        for value in layer.inputs if isinstance(layer, Pointwise) and not layer.norm else ():
            before, others = result.get(value), tuple(other for other in layer.inputs if other != value)
            if not isinstance(before, Pointwise) or reads[value] > 1 or value in leaving:
                continue
            if isinstance(layer, Pointwise) and before.slope == 1 and len(before.inputs + others) <= 2:
                layer = replace(before, inputs=before.inputs + others, output=layer.output, slope=layer.slope)
                del result[value]
                break
        result[layer.output] = layer
    return list(result.values())


def _readers(nodes: Sequence[Node]) -> dict[Value, list[int]]:
    readers = defaultdict[Value, list[int]](list)
    for number, node in enumerate(nodes):
        for value in inputs_of(node):
            readers[value].append(number)
    return readers


def _regions(layers: Plan, stage: Mapping[int, int]) -> Iterator[set[int]]:
    """The sets of nodes that hand maps to one another within a stage."""
    region = {number: {number} for number in layers}
    for number, layer in layers.items():
        for source, _ in layer.inputs:
            if source in layers and stage[source] == stage[number]:
                region[source] |= region[number]
                region.update(dict.fromkeys(region[number], region[source]))
    yield from {id(each): each for each in region.values()}.values()


def _suits_winograd(layer: Convolution, shapes: Shapes) -> bool:
    if shapes[layer.inputs[0]][1] % LANES:
        return False
    if any((axis.size, axis.stride) != (3, 1) or axis.padding > 2 * axis.dilation for axis in layer.window):
        return False
    return _cost(replace(layer, by_winograd=True), shapes) < _cost(layer, shapes)


def _gains(layers: Sequence[Layer], leaving: set[Value], shapes: Shapes) -> bool:
    convolutions = [layer for layer in layers if isinstance(layer, Convolution)]
    entering = {value for layer in layers for value in layer.inputs} - {layer.output for layer in layers}
    others = [layer.inputs[0] for layer in layers if not isinstance(layer, Convolution)]
    theirs = sum(_products(layer, shapes) for layer in convolutions)
    ours = sum(_cost(layer, shapes) for layer in convolutions) + _LAYOUT_CHANGE * _size(entering | leaving, shapes)
    return theirs >= _LEAST_WORK and ours < theirs + _POINTWISE_SAVING * _size(others, shapes)


def _size(values: Collection[Value], shapes: Shapes) -> int:
    return sum(math.prod(shapes[value][1:]) for value in values)


def _cost(layer: Convolution, shapes: Shapes) -> float:
    (down, across), channels, (_, outputs, height, width) = (
        layer.window,
        shapes[layer.inputs[0]][1],
        shapes[layer.output],
    )
    if not layer.by_winograd:
        return height * width * down.size * across.size * channels * (outputs + _GATHER)
    tiles = tiles_along(down, height) * tiles_along(across, width)
    return tiles * (_WINOGRAD * 36 * channels * outputs + _TRANSFORM * (channels + outputs) / 2)


def _products(layer: Convolution, shapes: Shapes) -> int:
    """oneDNN leaves out those with the padding."""
    (_, channels, *before), (_, outputs, *after) = shapes[layer.inputs[0]], shapes[layer.output]
    return channels * outputs * math.prod(map(_taps_inside, layer.window, before, after))


def _taps_inside(axis: Axis, inputs: int, outputs: int) -> int:
    starts = range(-axis.padding, outputs * axis.stride - axis.padding, axis.stride)
    return sum(0 <= start + tap * axis.dilation < inputs for start in starts for tap in range(axis.size))
