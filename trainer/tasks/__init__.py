"""What is learned: each task has its data, network, losses and metrics. A new one needs one line here."""

import importlib
from typing import Any

from trainer.base.errors import unknown_name

TASKS = {"classification": "trainer.tasks.classification:Classification"}


def check_task_name(name: str) -> None:
    if name not in TASKS:
        raise unknown_name("task", name, TASKS)


def task_class(name: str) -> Any:
    check_task_name(name)
    module, _, attribute = TASKS[name].partition(":")
    return getattr(importlib.import_module(module), attribute)
