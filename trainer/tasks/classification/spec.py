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
    temperature: float = setting(20.0, "softens both networks' predictions", flag="teacher-temperature", above=0)
    hard_weight: float = setting(0.5, "the labels' share of the loss", flag="hard-weight", least=0, most=1)
    weights: str | None = setting(
        None, "of a teacher network (default: its own)", flag="teacher-weights", metavar="NAME|FILE", is_path=True
    )
    args: dict[str, Any] = setting(dict, "keyword arguments of that network")
    classes: str | tuple[str, ...] | None = setting(
        None, "its classes in order, one a line", flag="teacher-classes", metavar="FILE|same", is_path=True
    )
    mean: Literal["same"] | tuple[float, ...] = setting((), "its --mean", flag="teacher-mean", metavar="A,B,C|same")
    std: Literal["same"] | tuple[float, ...] = setting(
        (), "its --std", flag="teacher-std", metavar="A,B,C|same", above=0
    )
    resize: bool = setting(False, "scale the student's inputs to the teacher's size, where that differs")
    code: str | None = setting(None, "the run's copy of the teacher's FILE.py:FUNC; it is filled in")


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
