"""Train MXNet Gluon models. What this module exports is the public interface, with `networks.layers`."""

import importlib
import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from data.loader import Loader
    from networks.builder import build_network
    from trainer.base.errors import InputError, TrainerError
    from trainer.base.mx import mx
    from trainer.config import Config, load_config
    from trainer.report.summary import Summary
    from trainer.signals import Interrupted
    from trainer.tasks.task import Loss, Output, Task
    from trainer.trainer import Trainer

__version__ = "0.1.0"

__all__ = [
    "Config",
    "InputError",
    "Interrupted",
    "Loader",
    "Loss",
    "Output",
    "Summary",
    "Task",
    "Trainer",
    "TrainerError",
    "build_network",
    "load_config",
    "mx",
]

# Imported on first use, so that --help need not wait for MXNet.
_MODULES = {
    "data.loader": ["Loader"],
    "networks.builder": ["build_network"],
    "trainer.base.errors": ["InputError", "TrainerError"],
    "trainer.base.mx": ["mx"],
    "trainer.config": ["Config", "load_config"],
    "trainer.report.summary": ["Summary"],
    "trainer.signals": ["Interrupted"],
    "trainer.tasks.task": ["Loss", "Output", "Task"],
    "trainer.trainer": ["Trainer"],
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            _check_not_shadowed()
            return getattr(importlib.import_module(module), name)
    raise AttributeError(f"module 'trainer' has no attribute '{name}'")


def _check_not_shadowed() -> None:
    for package in "data", "networks":
        spec = importlib.util.find_spec(package)
        if spec and spec.origin and Path(spec.origin).resolve().parents[1] != Path(__file__).resolve().parents[1]:
            raise ImportError(f"{spec.origin} hides gluon-train's own package '{package}'. Rename it.")
