"""Networks that give a class to each pixel: a light one of our own, and GluonCV's."""

import contextlib
import io
import math
from collections.abc import Mapping
from typing import Any

from networks.models.convolutions import normalised_convolution
from networks.models.zoo import classifier, model_zoo
from networks.structure import blocks
from trainer.base import internals
from trainer.base.errors import InputError
from trainer.base.mx import Block, mx

nn = mx.gluon.nn

_WIDTHS = (128, 128, 96, 64, 32)
"""Of the decoder, from a 32nd of the picture's side up to a half."""


class Unet(mx.gluon.HybridBlock):
    """A ResNet, and a decoder that doubles the size and adds the ResNet's features of that size, up to half the input.

    The ResNet's layers keep their names, so that a classifier's weights fit as they are.
    """

    def __init__(self, resnet: Block, classes: int) -> None:
        super().__init__()
        self.conv1, self.bn1, self.relu, self.maxpool = resnet.conv1, resnet.bn1, resnet.relu, resnet.maxpool
        self.layer1, self.layer2, self.layer3, self.layer4 = resnet.layer1, resnet.layer2, resnet.layer3, resnet.layer4
        with self.name_scope():
            self.laterals, self.blends = nn.HybridSequential(), nn.HybridSequential()
            self.laterals.add(*(normalised_convolution(width, 1) for width in _WIDTHS))
            self.blends.add(*(normalised_convolution(width, 3) for width in _WIDTHS[1:]))
            self.head = nn.Conv2D(classes, 3, padding=1)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        features = [self.relu(self.bn1(self.conv1(x)))]
        x = self.maxpool(features[0])
        for stage in self.layer1, self.layer2, self.layer3, self.layer4:
            features.append(x := stage(x))
        x, *finer = (lateral(each) for lateral, each in zip(self.laterals, reversed(features), strict=True))
        for blend, skip in zip(self.blends, finer, strict=True):
            x = skip + F.contrib.BilinearResize2D(blend(self.relu(x)), skip, mode="like", align_corners=False)
        return self.head(self.relu(x))


def unet(name: str, classes: int, arguments: Mapping[str, Any]) -> Block:
    return Unet(classifier(f"{name.removeprefix('unet_')}_v1b", 1, arguments), classes)


def gluoncv_segmenter(name: str, classes: int, arguments: Mapping[str, Any]) -> Block:
    """It has its auxiliary head unless `aux` is false. Call `fit_to_size` before using it."""
    kind, _, backbone = name.partition("_")
    if arguments.get("pretrained_base") or arguments.get("pretrained"):
        raise InputError("network.args.pretrained_base would download unchecked weights: use --pretrained.")
    builder = getattr(
        model_zoo(), {"fcn": "FCN", "psp": "PSPNet", "deeplab": "DeepLabV3", "fastscnn": "FastSCNN"}[kind]
    )
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # PSPNet prints its size
            return builder(
                classes, **({"backbone": backbone} if backbone else {}), **{**arguments, "pretrained_base": False}
            )
    except (TypeError, ValueError, AssertionError) as error:
        raise InputError(f"network.args {arguments} do not suit {name}: {error}") from error


def fit_to_size(network: Block, size: tuple[int, ...]) -> None:
    """GluonCV's segmenters resize to sizes that are fixed when they are built, and some only to squares."""
    for scope, block in blocks(network):
        stride = 1 if not scope else 32 if scope.endswith("ppm") else 8
        internals.set_upsampled_size(block, *(math.ceil(side / stride) for side in size))
