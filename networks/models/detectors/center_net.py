"""CenterNet (Zhou et al., Objects as Points): a heat map of centres for each class, and a size at each centre."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from networks.models.detectors.detector import (
    LARGEST_LOG_SIZE,
    Candidates,
    Detector,
    Objects,
    Size,
    TargetMaker,
    by_place,
    corners,
    weight_of,
)
from networks.models.zoo import gluoncv, model_zoo
from trainer.base.arrays import on_host
from trainer.base.mx import Block, NDArray, NDArrays, mx
from trainer.base.settings import setting

nn = mx.gluon.nn

_TARGETS = ("heat", "box_sizes", "size_mask", "offsets", "offset_mask")
_LEAST_HEAT = 1e-4
_UNCLEAR_HEAT = 0.99  # the focal loss all but ignores what is nearly a centre
_RARE = -4.6  # the logit of 1%, so that the background does not swamp the first steps


class CenterNet(Detector):
    max_overlap = 1.0  # its peaks take the place of suppression

    def __init__(self, base_network: Block, heads: Block, class_count: int, stride: float, prefix: str) -> None:
        super().__init__(prefix=prefix)
        self.base_network, self.heads, self.class_count, self.stride = base_network, heads, class_count, stride

    @classmethod
    def of(cls, theirs: Block) -> "CenterNet":
        return cls(theirs.base_network, theirs.heads, len(theirs.classes), theirs.scale, theirs.prefix)

    def hybrid_forward(self, F: Any, pictures: Any) -> list[Any]:
        """The heat map's logits, the sizes and the centres' offsets."""
        features = self.base_network(pictures)
        return [head(features) for head in self.heads]

    def backbone(self) -> list[str]:
        return self._within("base_network.base_network") or self._within("base_network")

    def target_maker(self, frame: Size, most_objects: int) -> TargetMaker:
        height, width = (int(side / self.stride) for side in frame)
        generator = gluoncv("model_zoo.center_net.target_generator").CenterNetTargetGenerator
        generate = generator(self.class_count, width, height)

        def targets(objects: Objects) -> dict[str, np.ndarray]:
            boxes, labels, unclear = objects.boxes / self.stride, objects.labels, objects.unclear
            arrays = generate(boxes[~unclear], labels[~unclear])
            made = {name: array.asnumpy() for name, array in zip(_TARGETS, arrays, strict=True)}
            for box, label in zip(boxes[unclear], labels[unclear], strict=True):
                (left, top), (right, bottom) = box[:2].astype(int), np.ceil(box[2:]).astype(int)
                region = made["heat"][label, top:bottom, left:right]
                np.maximum(region, _UNCLEAR_HEAT, out=region)
            return made | {"weight": weight_of(np.count_nonzero(made["heat"] == 1))}

        return targets

    def summed_loss(self, outputs: Sequence[NDArray], targets: NDArrays) -> NDArray:
        (logits, sizes, offsets), losses = outputs, gluoncv("loss")
        heat = logits.sigmoid().clip(_LEAST_HEAT, 1 - _LEAST_HEAT)
        centres = max(np.count_nonzero(on_host(targets, "heat") == 1), 1)
        cells = max(on_host(targets, "size_mask").sum() / 2, 1)
        size_loss = self._size_loss(losses.MaskedL1Loss(), sizes, targets["box_sizes"], targets["size_mask"])
        offset_loss = losses.MaskedL1Loss()(offsets, targets["offsets"], targets["offset_mask"])
        heat_loss = losses.HeatmapFocalLoss(from_logits=True)(heat, targets["heat"])
        return heat_loss * centres + (size_loss + offset_loss) * cells

    def candidates(self, F: Any, outputs: Sequence[Any]) -> Candidates:
        logits, sizes, offsets = outputs
        heat, plane = F.sigmoid(logits), F.zeros_like(F.slice_axis(logits, axis=1, begin=0, end=1))
        columns = F.broadcast_add(plane, F.contrib.arange_like(plane, axis=3).reshape((1, 1, 1, -1)))
        rows = F.broadcast_add(plane, F.contrib.arange_like(plane, axis=2).reshape((1, 1, -1, 1)))
        centres = by_place(F, F.concat(columns, rows, dim=1) + offsets)
        boxes = corners(F, centres, by_place(F, self._in_cells(F, sizes))) * self.stride
        rivals = F.Pooling(heat, pool_type="max", kernel=(3, 3), stride=(1, 1), pad=(1, 1))
        return Candidates(boxes, by_place(F, heat), by_place(F, rivals))

    def _size_loss(self, distance: Block, sizes: NDArray, wanted: NDArray, mask: NDArray) -> NDArray:
        return 0.1 * distance(sizes, wanted, mask)

    def _in_cells(self, F: Any, sizes: Any) -> Any:
        return sizes


class PyramidCenterNet(CenterNet):
    """It predicts the logarithm of a size, so that large and small objects are learned equally fast."""

    max_overlap = 0.5  # a large object may have several peaks

    def _size_loss(self, distance: Block, sizes: NDArray, wanted: NDArray, mask: NDArray) -> NDArray:
        return 3 * distance(sizes, (wanted + (1 - mask)).log(), mask)

    def _in_cells(self, F: Any, sizes: Any) -> Any:
        return F.exp(F.clip(sizes, -LARGEST_LOG_SIZE, LARGEST_LOG_SIZE))


class Pyramid(mx.gluon.HybridBlock):
    """A ResNet, and a path back up to a quarter of the input's size that takes in each earlier stage."""

    def __init__(self, resnet: Block, width: int) -> None:
        super().__init__()
        self.base_network = nn.HybridSequential()
        self.base_network.add(resnet.conv1, resnet.bn1, resnet.relu, resnet.maxpool)
        self.base_network.add(resnet.layer1, resnet.layer2, resnet.layer3, resnet.layer4)
        with self.name_scope():
            self.top, self.laterals, self.merges = (
                _convolution(2 * width, 1),
                nn.HybridSequential(),
                nn.HybridSequential(),
            )
            for incoming, outgoing in (2 * width, 2 * width), (2 * width, width), (width, width):
                self.laterals.add(_convolution(incoming, 1))
                self.merges.add(_convolution(outgoing, 3))
            self.tip = _convolution(width, 3)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        stages = [x := layer(x) for layer in self.base_network][-4:]
        x = self.top(stages.pop())
        for lateral, merge, stage in zip(self.laterals, self.merges, reversed(stages), strict=True):
            x = merge(F.UpSampling(x, scale=2, sample_type="nearest") + lateral(stage))
        return self.tip(x)


@dataclass(frozen=True)
class OnResNet18:
    width: int = setting(64, "channels of the pyramid's finest level", least=1)
    resnet = "resnet18_v1b"

    def __call__(self, class_count: int) -> PyramidCenterNet:
        pyramid, heads = Pyramid(model_zoo().get_model(self.resnet), self.width), nn.HybridSequential()
        for channels, bias in (class_count, _RARE), (2, 2.0), (2, 0.5):
            heads.add(
                nn.Conv2D(channels, 1, weight_initializer=mx.init.Normal(0.01), bias_initializer=mx.init.Constant(bias))
            )
        return PyramidCenterNet(pyramid, heads, class_count, stride=4, prefix="")


@dataclass(frozen=True)
class OnResNet50(OnResNet18):
    resnet = "resnet50_v1b"


def _convolution(channels: int, kernel: int) -> Block:
    layers = nn.HybridSequential()
    layers.add(nn.Conv2D(channels, kernel, padding=kernel // 2, use_bias=False), nn.BatchNorm(), nn.Activation("relu"))
    return layers
