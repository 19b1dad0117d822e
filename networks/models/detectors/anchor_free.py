"""The default detector: each cell of a feature pyramid scores the classes, and gives one box.

It is made to learn from few pictures in few steps. Several cells learn each object, and one head serves all sizes,
as in FCOS (Tian et al.). A score estimates its box's IoU, by the quality focal loss (Li et al.).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from networks.models.convolutions import normalised_convolution
from networks.models.detectors.assignment import STRIDES, USUAL_SIDE, Cells
from networks.models.detectors.detector import (
    LARGEST_LOG_SIZE,
    Candidates,
    Detector,
    Size,
    TargetMaker,
    by_place,
    corners,
    grid_like,
)
from networks.models.zoo import model_zoo
from trainer.base.mx import Block, NDArray, NDArrays, mx
from trainer.base.settings import setting

nn = mx.gluon.nn

_RARE = -4.6  # the logit of 1%, so that the background does not swamp the first steps


class AnchorFree(Detector):
    """The ResNet's layers keep their names, so that a classifier's weights fit as they are."""

    max_overlap = 0.5

    def __init__(self, resnet: Block, class_count: int, width: int) -> None:
        super().__init__()
        self.class_count = class_count
        self.conv1, self.bn1, self.relu, self.maxpool = resnet.conv1, resnet.bn1, resnet.relu, resnet.maxpool
        self.layer1, self.layer2, self.layer3, self.layer4 = resnet.layer1, resnet.layer2, resnet.layer3, resnet.layer4
        with self.name_scope():
            self.laterals, self.merges, self.head_norms = (nn.HybridSequential() for _ in range(3))
            for _ in STRIDES:
                self.laterals.add(_convolution(width, 1))
                self.merges.add(_convolution(width, 3))
                self.head_norms.add(nn.BatchNorm())  # the levels share the head's weights, but differ in statistics
            self.head, small = nn.Conv2D(width, 3, padding=1, use_bias=False), mx.init.Normal(0.01)
            self.logits = nn.Conv2D(class_count, 1, weight_initializer=small, bias_initializer=mx.init.Constant(_RARE))
            self.shapes = nn.Conv2D(4, 1, weight_initializer=small)

    def hybrid_forward(self, F: Any, pictures: Any) -> list[Any]:
        """Each cell's logits and its box in the frame's pixels, from the coarsest level to the finest."""
        logits, boxes = [], []
        for level, norm, stride in zip(self._pyramid(F, pictures), self.head_norms, STRIDES, strict=True):
            features = self.relu(norm(self.head(level)))
            logits.append(by_place(F, self.logits(features)))
            boxes.append(_boxes_in_cells(F, self.shapes(features)) * stride)
        return [F.concat(*logits, dim=1), F.concat(*boxes, dim=1)]

    def _pyramid(self, F: Any, pictures: Any) -> list[Any]:
        x = self.layer1(self.maxpool(self.relu(self.bn1(self.conv1(pictures)))))
        stages = [x := stage(x) for stage in (self.layer2, self.layer3, self.layer4)]
        levels: list[Any] = []
        for stage, lateral, merge in zip(reversed(stages), self.laterals, self.merges, strict=True):
            x = lateral(stage)
            levels.append(merge(x + F.UpSampling(levels[-1], scale=2, sample_type="nearest") if levels else x))
        return levels

    def backbone(self) -> list[str]:
        scopes = "conv1", "bn1", "layer1", "layer2", "layer3", "layer4"
        return [name for scope in scopes for name in self._within(scope)]

    def target_maker(self, frame: Size, most_objects: int) -> TargetMaker:
        return Cells(frame, self.class_count).targets

    def summed_loss(self, outputs: Sequence[NDArray], targets: NDArrays) -> NDArray:
        logits, boxes = outputs
        is_example, counts = targets["classes"] > 0, targets["classes"] >= 0
        iou, generalised_iou = _overlaps(boxes, targets["boxes"])
        quality = is_example * iou.detach()
        cross_entropy = mx.nd.Activation(logits, "softrelu") - logits * quality
        focal_loss = cross_entropy * (logits.sigmoid() - quality).square()
        return (focal_loss * counts + (1 - generalised_iou) * is_example).sum()

    def candidates(self, F: Any, outputs: Sequence[Any]) -> Candidates:
        logits, boxes = outputs
        return Candidates(boxes, F.sigmoid(logits))


def _boxes_in_cells(F: Any, shapes: Any) -> Any:
    """`shapes` holds the way from a cell's middle to the box's, and the logarithms of the box's sides."""
    offsets, log_sides = (F.slice_axis(shapes, axis=1, begin=first, end=first + 2) for first in (0, 2))
    sides = USUAL_SIDE * F.exp(F.clip(log_sides, -LARGEST_LOG_SIZE, LARGEST_LOG_SIZE))
    return corners(F, by_place(F, grid_like(F, shapes) + 0.5 + offsets), by_place(F, sides))


def _overlaps(boxes: NDArray, others: NDArray) -> tuple[NDArray, NDArray]:
    """The IoU of each pair, and its generalised form (Rezatofighi et al.), which has a gradient for boxes apart too."""
    (starts, ends), (other_starts, other_ends) = boxes.split(2, axis=2), others.split(2, axis=2)
    shared = _area((mx.nd.minimum(ends, other_ends) - mx.nd.maximum(starts, other_starts)).relu())
    union = _area(ends - starts) + _area(other_ends - other_starts) - shared
    hull = _area(mx.nd.maximum(ends, other_ends) - mx.nd.minimum(starts, other_starts))
    return (iou := shared / union), iou - (hull - union) / hull


def _area(sides: NDArray) -> NDArray:
    width, height = sides.split(2, axis=2)  # the gradient of `prod` divides by each side, and one may be 0
    return width * height


def _convolution(channels: int, side: int) -> Block:
    layers = normalised_convolution(channels, side)
    layers.add(nn.Activation("relu"))
    return layers


@dataclass(frozen=True)
class OnResNet18:
    width: int = setting(96, "channels of the pyramid and the head", least=1)
    resnet = "resnet18_v1b"

    def __call__(self, class_count: int) -> AnchorFree:
        return AnchorFree(model_zoo().get_model(self.resnet), class_count, self.width)


@dataclass(frozen=True)
class OnResNet50(OnResNet18):
    resnet = "resnet50_v1b"
