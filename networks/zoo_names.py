"""The names in GluonCV's model zoo: its classifiers with the pictures that they take, and what the others are."""

import re
from collections.abc import Sequence
from typing import NamedTuple


class Sides(NamedTuple):
    """The heights and widths that a classifier takes."""

    designed: int = 224
    least: int = 1
    most: int | None = None
    step: int = 1

    def allow(self, size: Sequence[int]) -> bool:
        return all(
            side == self.designed or (self.least <= side <= (self.most or side) and side % self.step == 0)
            for side in size
        )

    def __str__(self) -> str:
        if self.step > 1:
            return f"a multiple of {self.step}"
        if self.most == self.least:
            return f"exactly {self.least}"
        return f"from {self.least} to {self.most}" if self.most else f"at least {self.least}"


def _family(pattern: str, variants: str, sides: Sides = Sides()) -> dict[str, Sides]:  # noqa: B008
    return {pattern.format(variant): sides for variant in variants.split()}


# Most limits come from a last pooling of a fixed size, or from branches that are halved and joined again.
_CIFAR, _IN_STEPS = Sides(32), Sides(least=32, step=32)
_WITH_DROP_BLOCK = 65  # its blocks are 3 by 3, and must fit into the last feature map

ZOO: dict[str, Sides] = {
    **_family("cifar_resnet{}", "20_v1 20_v2 56_v1 56_v2 110_v1 110_v2", _CIFAR),
    **_family("cifar_wideresnet{}", "16_10 28_10 40_8", _CIFAR),
    **_family("cifar_resnext29_{}", "32x4d 16x64d", _CIFAR),
    **_family("cifar_residualattentionnet{}", "56 92 452", Sides(32, 32, 32)),
    **_family("resnet{}_v1", "18 34 50 101 152"),
    **_family("resnet{}_v2", "18 34 50 101 152"),
    **_family("resnet{}_v1b", "18 34 50 101 152"),
    **_family("resnet50_{}", "v1c v1d v1e v1s v1b_gn"),
    **_family("resnet101_{}", "v1c v1d v1e v1s v1b_gn"),
    **_family("resnet152_{}", "v1c v1d v1e v1s"),
    **_family("resnet{}", "18_v1b_0.89 50_v1d_0.86 50_v1d_0.48 50_v1d_0.37 50_v1d_0.11 101_v1d_0.76 101_v1d_0.73"),
    **_family("se_resnet{}_v1", "18 34 50 101 152"),
    **_family("se_resnet{}_v2", "18 34 50 101 152"),
    **_family("resnext{}", "50_32x4d 101_32x4d 101_64x4d 101e_64x4d"),
    **_family("se_resnext{}", "50_32x4d 101_32x4d 101_64x4d 101e_64x4d"),
    **_family("senet_{}", "154 154e"),
    "resnest14": Sides(),
    **_family("resnest{}", "26 50", Sides(224, _WITH_DROP_BLOCK)),
    "resnest101": Sides(256, _WITH_DROP_BLOCK),
    "resnest200": Sides(320, _WITH_DROP_BLOCK),
    "resnest269": Sides(416, _WITH_DROP_BLOCK),
    **_family("mobilenet{}", "1.0 0.75 0.5 0.25 v2_1.0 v2_0.75 v2_0.5 v2_0.25 v3_small v3_large"),
    **_family("shufflenet_{}", "v1 v2"),
    "squeezenet1.0": Sides(224, 213, 420),
    "squeezenet1.1": Sides(224, 209, 416),
    "alexnet": Sides(least=63),
    **_family("vgg{}", "11 13 16 19 11_bn 13_bn 16_bn 19_bn", Sides(least=32)),
    **_family("densenet{}", "121 161 169 201", Sides(least=221)),
    "darknet53": Sides(),
    "dla34": _IN_STEPS,
    "googlenet": Sides(224, 223, 446),
    "inceptionv3": Sides(299, 299),
    "xception": Sides(299),
    "xception71": Sides(299),
    **_family("hrnet_{}_c", "w18_small_v1 w18_small_v2 w18 w30 w32 w40 w44 w48 w64", _IN_STEPS),
    **_family("nasnet_{}", "4_1056 5_1538 7_1920", _IN_STEPS),
    "nasnet_6_4032": _IN_STEPS._replace(designed=331),
    **_family("residualattentionnet{}", "56 92 128 164 200 236 452", Sides(224, 221, 224)),
}

_NO_TASK = "and no task here trains those."
_OTHER_MODELS = {
    r"(mobilenet1\.0|resnet50_v1)_int8": (
        "is a quantised graph that GluonCV downloads, and it cannot be trained. Leave out _int8 for the same network."
    ),
    r".+_int8": "names one of GluonCV's quantised graphs, which it downloads. They cannot be trained.",
    r".+_(ucf101|hmdb51|kinetics\d+|sthsthv2)|(i3d|slowfast)_.+|resnet(18|50)_v1b_custom": (
        f"names one of GluonCV's classifiers of video, {_NO_TASK}"
    ),
    r"(simple|mobile|alpha)_pose_.+": f"names one of GluonCV's pose estimators, {_NO_TASK}",
    r"(custom_)?mask_rcnn_.+": f"names one of GluonCV's instance segmenters, {_NO_TASK}",
    r"siamrpn_.+": f"names one of GluonCV's object trackers, {_NO_TASK}",
    r"monodepth2_.+": f"names one of GluonCV's estimators of depth and camera motion, {_NO_TASK}",
    r"(ssd|yolo3|center_net|(custom_)?faster_rcnn|doublehead_rcnn)_.+": (
        "names one of GluonCV's detectors, but not one that --task detection trains."
    ),
    r"(fcn|psp|deeplab|icnet|danet|fastscnn)_.+|hrnet_.+_s": (
        "names one of GluonCV's segmenters, but not as --task segmentation offers them."
    ),
}


def why_not_offered(name: str) -> str | None:
    """For a name that is spelled like one of GluonCV's other models."""
    reasons = (reason for pattern, reason in _OTHER_MODELS.items() if re.fullmatch(pattern, name.lower()))
    return next((f"'{name}' {reason}" for reason in reasons), None)
