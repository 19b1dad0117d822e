"""SSD (Liu et al.): a class and an offset for each of a fixed set of anchor boxes."""

from collections.abc import Sequence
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
    weight_of,
)
from networks.models.zoo import gluoncv
from trainer.base.arrays import on_host
from trainer.base.internals import offset_scales
from trainer.base.mx import Block, NDArray, NDArrays, mx

_ADDED_LAYERS = ("expand_", "extras.", "norm4.")
_FIRST_VALUES = {"gamma": "ones", "beta": "zeros", "mean": "zeros", "var": "ones"}
_NEGATIVES = 3  # for each matched anchor, and as many in a picture without objects


class SSD(Detector):
    frame_multiple = 1

    def __init__(self, theirs: Block) -> None:
        super().__init__(prefix=theirs.prefix)
        self.features, self.class_predictors = theirs.features, theirs.class_predictors
        self.box_predictors, self.anchor_generators = theirs.box_predictors, theirs.anchor_generators
        self.class_count, self.offset_scales = len(theirs.classes), offset_scales(theirs)
        self.max_overlap = theirs.nms_thresh if 0 < theirs.nms_thresh < 1 else 1
        for name, parameter in self.features.collect_params().items():
            # GluonCV's added batch norms name no first values, and a variance that is drawn may be negative.
            parameter.init = parameter.init or _FIRST_VALUES.get(name.rpartition("_")[2])

    def hybrid_forward(self, F: Any, pictures: Any) -> list[Any]:
        """For each anchor, the logits of the background and the classes, the offsets, and the anchor itself."""
        levels = self.features(pictures)

        def joined(predictors: Block, size: int) -> Any:
            parts = (by_place(F, predict(level)) for predict, level in zip(predictors, levels, strict=True))
            return F.concat(*(part.reshape((0, -1, size)) for part in parts), dim=1)

        laid = (lay(level) for lay, level in zip(self.anchor_generators, levels, strict=True))
        anchors = F.concat(*laid, dim=1)
        return [joined(self.class_predictors, self.class_count + 1), joined(self.box_predictors, 4), anchors]

    def backbone(self) -> list[str]:
        return [name for name in self._within("features") if not any(part in name for part in _ADDED_LAYERS)]

    def target_maker(self, frame: Size, most_objects: int) -> TargetMaker:
        shapes = mx.sym.Group(list(self.features(mx.sym.var("data")))).infer_shape(data=(1, 3, *frame))[1]
        levels = zip(self.anchor_generators, shapes, strict=True)
        laid = (lay.hybrid_forward(mx.nd, mx.nd.zeros((1, 1, *shape[2:])), lay.anchors.value) for lay, shape in levels)
        anchors = mx.nd.concat(*laid, dim=1)
        # The loss picks the hard negatives, as only it sees the predictions.
        generator = gluoncv("model_zoo.ssd.target").SSDTargetGenerator
        generate = generator(stds=self.offset_scales, negative_mining_ratio=-1)

        def targets(objects: Objects) -> dict[str, np.ndarray]:
            classes, offsets, _ = generate(anchors, None, *objects.padded(max(np.count_nonzero(~objects.unclear), 1)))
            classes, offsets = classes.asnumpy()[0], offsets.asnumpy()[0]
            offsets[classes == 0] = 0  # in a picture without objects, they are infinite
            return {"anchor_classes": classes, "offsets": offsets, "weight": weight_of(np.count_nonzero(classes))}

        return targets

    def summed_loss(self, outputs: Sequence[NDArray], targets: NDArrays) -> NDArray:
        loss = gluoncv("loss").SSDMultiBoxLoss(_NEGATIVES, min_hard_negatives=_NEGATIVES)
        (total,), _, _ = loss(outputs[0], outputs[1], targets["anchor_classes"], targets["offsets"])
        return total * max(np.count_nonzero(on_host(targets, "anchor_classes") > 0), 1)

    def candidates(self, F: Any, outputs: Sequence[Any]) -> Candidates:
        logits, offsets, anchors = outputs
        boxes = F.contrib.box_decode(offsets, anchors, *self.offset_scales, clip=LARGEST_LOG_SIZE, format="center")
        return Candidates(boxes, F.slice_axis(F.softmax(logits, axis=-1), axis=-1, begin=1, end=None))
