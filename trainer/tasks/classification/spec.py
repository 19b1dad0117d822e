"""The spec of image classification."""

from dataclasses import dataclass
from typing import Any, Literal

from networks.catalog import IMAGE_CLASSIFIERS
from trainer.base.settings import setting
from trainer.metrics.classification import CLASS_METRICS
from trainer.tasks.spec import TaskSpec

SAME = "same"
"""Says that the teacher's classes, mean or deviation are the student's."""


@dataclass(frozen=True)
class DistillationSettings:
    """Distillation"""

    teacher: str | None = setting(
        None, "a run or a network to learn from", flag="teacher", metavar="RUN|NAME|FILE.py:FUNC", is_path=True
    )
    temperature: float = setting(
        20.0, "divide both networks' logits by this, to soften their predictions", flag="teacher-temperature", above=0
    )
    hard_weight: float = setting(
        0.5,
        "the share of the loss that comes from the labels; the rest comes from the teacher",
        flag="hard-weight",
        least=0,
        most=1,
    )
    weights: str | None = setting(
        None,
        "the teacher's weights, if it is not a run (default: its published or loaded ones)",
        flag="teacher-weights",
        metavar="NAME|FILE",
        is_path=True,
    )
    args: dict[str, Any] = setting(dict, "keyword arguments of the teacher's network")
    classes: str | tuple[str, ...] | None = setting(
        None,
        "a file with the teacher's classes in order; same: this run's",
        flag="teacher-classes",
        metavar="FILE|same",
        is_path=True,
    )
    mean: Literal["same"] | tuple[float, ...] = setting(
        (), "the --mean that the teacher was trained with; same: this run's", flag="teacher-mean", metavar="A,B,C|same"
    )
    std: Literal["same"] | tuple[float, ...] = setting(
        (),
        "the --std that the teacher was trained with; same: this run's",
        flag="teacher-std",
        metavar="A,B,C|same",
        above=0,
    )
    resize: bool = setting(False, "resize the images for the teacher, if it takes another size")
    code: str | None = setting(None, "the run's copy of the teacher's FILE.py:FUNC; the trainer sets this itself")


SPECS = [
    TaskSpec(
        name="classification",
        data_kind="images",
        task_class="trainer.tasks.classification.task:Classification",
        metrics=CLASS_METRICS,
        networks=IMAGE_CLASSIFIERS,
        sections={"distillation": DistillationSettings},
        features=(
            *("images", "classes", "class-balance", "fine-tuning", "loss", "label-smoothing", "several-outputs"),
            *("table.label", "table.decimal"),
        ),
        label_kind="classes",
        takes_objects=True,
    )
]
