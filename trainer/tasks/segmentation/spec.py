"""The spec of segmentation."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from networks.catalog import Architecture
from trainer.base.settings import setting, two_sides
from trainer.tasks.spec import TaskSpec

LOSSES = ("cross_entropy+dice", "cross_entropy", "dice")
AUX_WEIGHT = 0.5


class Segmenter(NamedTuple):
    title: str
    classifier: str | None
    """The network whose weights fit its backbone."""


UNETS = {
    f"unet_resnet{depth}": Segmenter(f"a light U-Net on ResNet-{depth}", f"resnet{depth}_v1b") for depth in (18, 34, 50)
}
GLUONCV = {
    f"{kind}_resnet{depth}": Segmenter(f"GluonCV's {title} on ResNet-{depth}", f"resnet{depth}_v1s")
    for kind, title in {"fcn": "FCN", "psp": "PSPNet", "deeplab": "DeepLabV3"}.items()
    for depth in (50, 101)
} | {"fastscnn": Segmenter("GluonCV's Fast-SCNN", None)}


def _mask_values(values: tuple[int | str, ...]) -> tuple[int | str, ...]:
    for value in values:
        if isinstance(value, str) and not re.fullmatch(r"#[0-9a-fA-F]{6}|-?\d+", value):
            raise ValueError(f"'{value}' is neither a number nor a colour such as #ff8000.")
    return values


@dataclass(frozen=True)
class SegmentationSettings:
    """Segmentation"""

    values: tuple[int | str, ...] = setting(
        (),
        "each class's number or #rrggbb in the masks (default: by the masks)",
        flag="mask-values",
        metavar="A,B",
        check=_mask_values,
    )
    void: tuple[int | str, ...] = setting(
        (),
        "mask values that the loss and the scores ignore, besides 255",
        flag="void",
        metavar="A,B",
        check=_mask_values,
    )
    crop_size: tuple[int, ...] = setting(
        (),
        "train on random crops of this size (default: by the network)",
        flag="crop-size",
        metavar="N",
        least=1,
        most=8192,
        check=two_sides,
    )


def _why_masks(source: str) -> str | None:
    from data.masks.formats import why_masks

    return why_masks(source)


SPECS = [
    TaskSpec(
        name="segmentation",
        data_kind="masks",
        task_class="trainer.tasks.segmentation.task:Segmentation",
        metrics={"miou": "max", "pixel_accuracy": "max"},
        scoring_settings={"segmentation.values": (), "segmentation.void": ()},
        networks={
            name: Architecture(f"networks.models.segmenters:{builder}", f"segmentation: {segmenter.title}")
            for builder, segmenters in (("unet", UNETS), ("gluoncv_segmenter", GLUONCV))
            for name, segmenter in segmenters.items()
        },
        sections={"segmentation": SegmentationSettings},
        features=("images", "classes", "annotations", "fine-tuning", "loss", "loss.class_weights", "several-outputs"),
        losses=LOSSES,
        recognises=_why_masks,
        takes_objects=True,
    )
]
