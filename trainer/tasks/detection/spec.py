"""The spec and settings of object detection."""

from dataclasses import dataclass
from typing import NamedTuple

from networks.catalog import Architecture
from trainer.base.settings import setting
from trainer.tasks.spec import TaskSpec


@dataclass(frozen=True)
class DetectionSettings:
    """Detection"""

    min_score: float = setting(
        0.25,
        "the lowest score of a predicted box; the anchor-free networks raise it",
        flag="min-score",
        least=0,
        most=1,
        may_change=True,
    )
    max_boxes: int = setting(100, "the most boxes in one picture; crowded data raises it", least=1, most=10_000)
    max_overlap: float | None = setting(
        None, "the IoU above which a weaker box of a class is suppressed (default: the network's)", above=0, most=1
    )


class Design(NamedTuple):
    classifier: str | None
    """The network whose published weights fit the backbone."""
    side: int | None = None
    """That of the pictures it was designed for, if it was."""


DEFAULT_NETWORK, DEEPER_NETWORK = "anchor_free_resnet18", "anchor_free_resnet50"

_ZOO = {
    f"{name}_{data_set}": design
    for name, design in {
        **{f"center_net_resnet{depth}_v1b": Design(f"resnet{depth}_v1b", 512) for depth in (18, 50, 101)},
        **{f"ssd_512_{base}": Design(base, 512) for base in ("resnet18_v1", "resnet50_v1", "mobilenet1.0")},
        "ssd_300_mobilenet0.25": Design("mobilenet0.25", 300),
        **{f"ssd_{side}_vgg16_atrous": Design(None, side) for side in (300, 512)},
        **{f"yolo3_{base}": Design(base, 416) for base in ("darknet53", "mobilenet1.0", "mobilenet0.25")},
    }.items()
    for data_set in ("voc", "coco")
}
DESIGNS = {DEFAULT_NETWORK: Design("resnet18_v1b"), DEEPER_NETWORK: Design("resnet50_v1b"), **_ZOO}

_NETWORKS = {
    DEFAULT_NETWORK: Architecture("networks.models.detectors.anchor_free:OnResNet18", "a light pyramid on ResNet-18"),
    DEEPER_NETWORK: Architecture("networks.models.detectors.anchor_free:OnResNet50", "the same, on ResNet-50"),
} | {
    name: Architecture("networks.models.detectors.zoo:detector", f"GluonCV, designed for {design.side} pixels")
    for name, design in _ZOO.items()
}


def _why_boxes(source: str) -> str | None:
    from data.boxes.detector import why_boxes  # --help need not wait for the readers

    return why_boxes(source)


SPECS = [
    TaskSpec(
        name="detection",
        data_kind="boxes",
        task_class="trainer.tasks.detection.task:Detection",
        metrics={"map50": "max", "map": "max"},
        scoring_settings={"network.name": ("loss",), "data.image_size": ("loss",)},
        networks=_NETWORKS,
        sections={"detection": DetectionSettings},
        features=("images", "classes", "annotations", "boxes", "fine-tuning"),
        recognises=_why_boxes,
        takes_objects=True,
    )
]
