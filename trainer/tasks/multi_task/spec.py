"""The spec and settings of a run with several heads."""

import re
from dataclasses import dataclass
from typing import Any

from networks.catalog import IMAGE_CLASSIFIERS, Architecture
from trainer.base.settings import setting
from trainer.tasks.spec import TaskSpec


def _by_head(values: dict[str, Any]) -> dict[str, Any]:
    for name in values:
        if not re.fullmatch(r"\w+", name, re.ASCII):
            raise ValueError(f"'{name}' cannot name a head. Use letters, digits and _.")
    return values


@dataclass(frozen=True)
class HeadSettings:
    groups: dict[str, tuple[str, ...]] = setting(dict, "its labels, each with the data's classes that it covers")
    weight: float = setting(1.0, "multiplies its loss", above=0)


@dataclass(frozen=True)
class MultiTaskSettings:
    """Several tasks"""

    heads: dict[str, HeadSettings | None] = setting(
        dict, "maps each head's name to its groups of classes and the weight of its loss", check=_by_head
    )
    data: dict[str, str] = setting(
        dict, "maps a head's name to its own data (default: --data)", check=_by_head, may_change=True
    )
    classes: dict[str, tuple[str, ...]] = setting(
        dict, "maps a head's name to the classes of its own data (default: those in that data)"
    )


_SHARED_TRUNK = Architecture("networks.models.multi_task:MultiTask", "several heads on a shared trunk")

SPECS = [
    TaskSpec(
        name="multi-task",
        data_kind="images",
        task_class="trainer.tasks.multi_task.task:MultiTask",
        metrics={"accuracy": "max"},
        scoring_settings={"multi_task.heads": ("loss",)},
        networks={"multi_task": _SHARED_TRUNK, **IMAGE_CLASSIFIERS},
        sections={"multi_task": MultiTaskSettings},
        features=("images", "classes", "label-smoothing", "table.label"),
        takes_objects=True,
    )
]
