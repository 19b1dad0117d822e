"""A saved graph with its weights, and the classifier that is cut out of it."""

import json
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from networks.graph import Node, nodes_of, rewritten
from networks.old_graphs import inputs
from networks.old_graphs.loading import NOTES, in_float32, load_graph
from networks.old_graphs.outputs import WIDTH_OF_LAYER, Scores, find_scores, for_inference, head_of, up_to
from networks.old_graphs.shapes import Shape, ShapeError, with_free_batch
from trainer.base.errors import InputError, unknown_name
from trainer.base.mx import mx
from trainer.base.settings import build

_USUAL_SIDES = (224, 299, 227, 256, 32, 28, 64, 96, 112, 128, 48, 160, 192, 320, 331, 384, 416, 448, 512, 24, 16, 8)
_DETECTION = ("box_nms", "MultiBox", "Proposal", "ROIPooling", "ROIAlign", "box_decode", "topk")
_ONLY_EXPORT = "--export onnx converts it as it is."
_BY_NAME = "To test, predict or train, give --network GluonCV's name for it, and --pretrained its .params file."


@dataclass(frozen=True)
class GraphArguments:
    """Its `network.args`."""

    output: str | None = None
    """The name of the layer that scores the classes, where there are several."""
    colour: Literal["rgb", "bgr"] = "rgb"
    """The order of channels that it was trained on. Pictures, --mean and --std stay in RGB."""


class NoClassifierError(InputError):
    """The graph is sound, but does not give one row of scores for each picture."""


class OldGraph:
    def __init__(
        self, content: bytes, place: str, arguments: Mapping[str, Any], weights: Mapping[str, np.ndarray]
    ) -> None:
        """`place` names it in errors. Without `weights`, it knows less about the sizes that it takes."""
        self.place, self.weights = place, weights
        self.arguments = build(GraphArguments, arguments, f"network.args ({place})")
        saved = in_float32(load_graph(content, place)[0])
        self.input = inputs.input_name(saved, weights)
        self.has_channels_last = inputs.has_channels_last(saved, self.input)
        self._constants = inputs.constants(saved, self.input)
        self._declared: list[int] = []
        self._whole = rewritten(saved, self._settle_shape)

    # What it gives

    @cached_property
    def scores(self) -> Scores:
        found, wanted = find_scores(self._whole), self.arguments.output
        if wanted:
            if wanted not in found:
                raise unknown_name("network.args.output", wanted, found)
            return found[wanted]
        if len(found) != 1 and any(kind in node["op"] for node in nodes_of(self._whole) for kind in _DETECTION):
            raise NoClassifierError(f"{self.place} selects boxes, as a detector does. {_ONLY_EXPORT} {_BY_NAME}")
        if len(found) > 1:
            raise NoClassifierError(
                f"{self.place} has {len(found)} outputs, from the layers {', '.join(found)}. "
                "Name the one that scores the classes with --set network.args.output=NAME."
            )
        if not found:
            last = nodes_of(self._whole)[-1]["op"]
            raise NoClassifierError(
                f"{self.place} does not end in a fully connected or convolutional layer, as a classifier does, but in "
                f"{last}. {_ONLY_EXPORT} For one of GluonCV's segmenters: {_BY_NAME[0].lower()}{_BY_NAME[1:]}"
            )
        return next(iter(found.values()))

    @cached_property
    def width(self) -> int:
        """The number of its scores."""
        head = head_of(nodes_of(self._whole), self.scores.node)
        assert head
        return int(head["attrs"][WIDTH_OF_LAYER[head["op"]]])

    # What it takes

    @property
    def declared_row(self) -> Shape | None:
        """The shape of one input, with its channels first, if the file states it."""
        row = tuple(self._declared[1:])
        if len(row) not in (1, 3) or min(row) < 1:
            return None
        return (row[2], *row[:2]) if self.has_channels_last and len(row) == 3 else row

    @property
    def channels(self) -> int | None:
        """Those that its first layer takes, if that is a convolution."""
        node, shape = self._first_layer
        return shape[1] * int(node["attrs"].get("num_group", 1)) if len(shape) == 4 else None

    @property
    def features(self) -> int | None:
        """The length of its input, if that goes straight into a fully connected layer."""
        _, shape = self._first_layer
        is_flattened = any(node["op"] in ("Flatten", "Reshape", "Pooling") for node in nodes_of(self._whole))
        return shape[1] if len(shape) == 2 and not is_flattened else None

    def likeliest_row(self, *preferred: Shape) -> Shape | None:
        """The first shape that its weights allow: the declared one, one of `preferred`, or a usual one."""
        return next(filter(self._takes, self._rows_to_try(preferred)), None)

    def pixel_scale(self, row: Shape) -> inputs.PixelScale | None:
        return inputs.pixel_scale(self._whole, self.input, self.weights, (1, *self.as_taken(row)))

    def as_taken(self, row: Shape) -> Shape:
        return (*row[1:], row[0]) if self.has_channels_last else row

    # What is made of it

    def classifier(self, row: Shape | None = None, labels: str = "classes") -> bytes:
        """The graph up to its scores, for batches of any size with their channels first, as `symbol_network` reads it.

        `row` is the shape of one input. For the `labels` "amounts", a final sigmoid is part of the result.
        """
        symbol = self._runnable(self._scoring, row) if row else self._scoring
        if self.scores.ending == "sigmoid" and labels == "amounts":
            symbol = mx.sym.Activation(symbol, act_type="sigmoid", name="final_sigmoid")
        if nodes_of(symbol)[-1]["op"] not in ("FullyConnected", "Flatten"):
            symbol = mx.sym.flatten(symbol, name="final_flatten")
        pictures = mx.sym.var(self.input)
        if self.arguments.colour == "bgr":
            pictures = mx.sym.reverse(pictures, axis=1, name="to_bgr")
        if self.has_channels_last:
            pictures = mx.sym.transpose(pictures, axes=(0, 2, 3, 1), name="to_channels_last")
        notes = {
            "input": self.input,
            "constants": self._constants,
            "channels_last": self.has_channels_last,
            "one_logit": self.width == 1 and labels == "classes",
        }
        return json.dumps(json.loads(symbol(**{self.input: pictures}).tojson()) | {NOTES: notes}, indent=1).encode()

    def check_is_classifier(self, row: Shape | None) -> None:
        if self.scores and row:
            self._runnable(self._scoring, row)

    def as_it_is(self, row: Shape) -> Any:
        """With all its outputs and its own layout, for batches of any size."""
        return self._freed(for_inference(self._whole), row)[0]

    @cached_property
    def _scoring(self) -> Any:
        return up_to(self._whole, self.scores.node)

    def _runnable(self, symbol: Any, row: Shape) -> Any:
        symbol, output = self._freed(symbol, row)
        if output and math.prod(output) != self.width:
            raise NoClassifierError(
                f"For inputs of shape {row}, {self.place} gives {output} for each, and not one score for each class. "
                f"If it is a classifier, give its --image-size. If it is a segmenter, {_ONLY_EXPORT} {_BY_NAME}"
            )
        return symbol

    def _freed(self, symbol: Any, row: Shape) -> tuple[Any, Shape]:
        if self.weights and (others := inputs.other_inputs(symbol, self.input, self.weights)):
            raise InputError(
                f"{self.place} reads {others[0]} besides {self.input}, and its weights do not hold that. "
                "Only a graph with one input can be used."
            )
        try:
            return with_free_batch(symbol, self.input, self.as_taken(row), {})
        except ShapeError as error:
            other = self.likeliest_row()
            cure = f"It takes the shape {other}." if other else "Give the --image-size that it was trained with."
            raise InputError(f"{self.place} cannot take batches of inputs of shape {row}: {error}. {cure}") from error

    def _takes(self, row: Shape) -> bool:
        symbol = self._whole
        with suppress(NoClassifierError):
            symbol = self._scoring
        try:
            with_free_batch(symbol, self.input, self.as_taken(row), {k: v.shape for k, v in self.weights.items()})
        except ShapeError:
            return False
        return True

    def _rows_to_try(self, preferred: tuple[Shape, ...]) -> Iterator[Shape]:
        yield from filter(None, [self.declared_row, *preferred])
        if self.features:
            yield (self.features,)
        for side in _USUAL_SIDES:
            yield from ((channels, side, side) for channels in ([self.channels] if self.channels else [3, 1]))

    @cached_property
    def _first_layer(self) -> tuple[Node, Shape]:
        """With the shape of its weight, where that is known."""
        nodes = nodes_of(self._whole)
        node = next((node for node in nodes if node["op"] in WIDTH_OF_LAYER), {})
        weight = self.weights.get(nodes[node["inputs"][1][0]]["name"]) if node else None
        return node, () if weight is None else weight.shape

    def _settle_shape(self, node: Node, _: list[Node]) -> None:
        """The input's declared shape would fix the batch size, and that of a constant cannot be inferred."""
        if (node["op"], node["name"]) == ("null", self.input):
            self._declared = inputs.numbers_in(node.get("attrs", {}).pop("__shape__", ""))
        elif node["op"] == "null" and node["name"] in self.weights.keys() & self._constants:
            node.setdefault("attrs", {})["__shape__"] = str(self.weights[node["name"]].shape)
