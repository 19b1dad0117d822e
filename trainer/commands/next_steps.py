"""The commands that a run suggests when it ends. Each works as it is printed."""

import importlib.util
import shlex
from pathlib import Path

from trainer.commands.program import program
from trainer.report.summary import Status
from trainer.tasks.standard import StandardTask
from trainer.tasks.task import Task
from trainer.trainer import Trainer


def command_for(folder: Path) -> str:
    """How every command for the run or the sweep in `folder` starts."""
    path = f"./{folder}" if str(folder).startswith(("-", "~")) else str(folder)
    return f"  {program()} --experiment-dir {shlex.quote(path)}"


def next_steps(trainer: Trainer, status: Status) -> str:
    run = command_for(trainer.folder)
    if status != "finished":
        ranks = trainer.config.mode.ranks
        launcher = ", under the same launcher" if trainer.world.size > 1 and not ranks else ""
        return f"To carry on{launcher}:\n{run} --resume" + (f" --ranks {ranks}" if ranks else "")
    modes = ["--only-test"] if trainer.loaders.keys() & {"val", "test"} else []
    if _exports(trainer):
        has_onnx = all(map(importlib.util.find_spec, ("onnx", "onnxruntime")))
        modes.append(f"--export {'onnx' if has_onnx else 'mxnet'}")
    lines = [f"{run} {mode}" for mode in modes]
    if type(trainer.task).predict is not Task.predict:  # only the user knows an input, so this is no command
        lines.append("To predict, give the same --experiment-dir and --predict with a file or folder of inputs.")
    return "\n".join(["", *(["Next:"] if modes else []), *lines]) if lines else ""


def _exports(trainer: Trainer) -> bool:
    """Whether a network of the user's can be exported shows only in trying, so that is not promised."""
    spec = trainer.task.spec if isinstance(trainer.task, StandardTask) else None
    if not spec or trainer.config.network.name not in (None, *spec.networks):
        return False
    try:
        trainer.task.exportable(trainer.network)
    except Exception:  # most often the task's refusal; whatever it is, the run itself has succeeded
        return False
    return True
