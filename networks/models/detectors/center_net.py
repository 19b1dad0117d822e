"""CenterNet (Zhou et al., Objects as Points): a heat map of centres for each class, and a size at each centre."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from networks.models.detectors.detector import (
    Candidates,
    Detector,
    Objects,
    Size,
    TargetMaker,
    by_place,
    corners,
    grid_like,
    weight_of,
)
from networks.models.zoo import gluoncv
from trainer.base.arrays import on_host
from trainer.base.mx import Block, NDArray, NDArrays

_TARGETS = ("heat", "box_sizes", "size_mask", "offsets", "offset_mask")
_LEAST_HEAT = 1e-4
_UNCLEAR_HEAT = 0.99  # the focal loss all but ignores what is nearly a centre
_SIZE_WEIGHT = 0.1


class CenterNet(Detector):
    max_overlap = 1.0  # its peaks take the place of suppression

    def __init__(self, theirs: Block) -> None:
        super().__init__(prefix=theirs.prefix)
        self.base_network, self.heads = theirs.base_network, theirs.heads
        self.class_count, self.stride = len(theirs.classes), theirs.scale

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
        size_loss = _SIZE_WEIGHT * losses.MaskedL1Loss()(sizes, targets["box_sizes"], targets["size_mask"])
        offset_loss = losses.MaskedL1Loss()(offsets, targets["offsets"], targets["offset_mask"])
        heat_loss = losses.HeatmapFocalLoss(from_logits=True)(heat, targets["heat"])
        return heat_loss * centres + (size_loss + offset_loss) * cells

    def candidates(self, F: Any, outputs: Sequence[Any]) -> Candidates:
        logits, sizes, offsets = outputs
        heat, centres = F.sigmoid(logits), by_place(F, grid_like(F, logits) + offsets)
        boxes = corners(F, centres, by_place(F, sizes)) * self.stride
        rivals = F.Pooling(heat, pool_type="max", kernel=(3, 3), stride=(1, 1), pad=(1, 1))
        return Candidates(boxes, by_place(F, heat), by_place(F, rivals))
