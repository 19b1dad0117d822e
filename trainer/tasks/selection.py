"""From the settings, or the caller's objects, to a task."""

import logging
import pkgutil
from pathlib import Path
from typing import Any

from data.splits import SPLITS
from trainer.base.errors import InputError
from trainer.base.mx import Block
from trainer.base.run_folder import has_checkpoint, holds_run
from trainer.base.user_code import FROM_PYTHON, UserFunction, is_reference, load_function
from trainer.checkpoints.fitted import Fitted
from trainer.config import Config
from trainer.config.checks import check_all_used
from trainer.config.saved import run_of
from trainer.config.schema import SETTINGS
from trainer.tasks import SPECS, spec_for_labels
from trainer.tasks.recognition import choose_spec
from trainer.tasks.spec import TaskSpec
from trainer.tasks.standard import StandardTask, build_task
from trainer.tasks.task import Batches, RunTrial, Task
from trainer.weights.readers import is_tensorflows

log = logging.getLogger(__name__)

_AS_IT_COMES = {
    "data.mean": (0.0,),
    "data.std": (1.0,),
    "table.encode": False,
    "data.val_fraction": 0,
    "table.test_fraction": 0,
}


def open_task(
    config: Config,
    task: Task | None,
    network: Block | None,
    data: Any,
    folder: Path | None,
    run_trial: RunTrial | None = None,
) -> tuple[Task, Config]:
    """The task with its data open, and the settings as it has completed them. `folder` is the run's, if any."""
    task, config = choose_task(config, task, network, data)
    config = _with_tensorflows_inputs(config)  # the next step may read the data, and cut its splits
    if isinstance(task, StandardTask) and config.origin("task") == "data":
        task, config = task.suited_to_labels(config)
    task.fitted = Fitted(_run_that_fitted(config, folder))
    if isinstance(task, StandardTask) and task.spec:
        task.run_trial = run_trial
    if not isinstance(config := task.open(config), Config):
        raise InputError(f"{type(task).__name__}.open must return the settings, not {config!r:.60}.")
    check_all_used(config)
    return task, config


def build_loaders(task: Task, needs_training_split: bool) -> dict[str, Batches]:
    loaders = dict(task.build_loaders())
    if "train" not in loaders and (needs_training_split or not loaders.keys() & set(SPLITS)):
        raise InputError(
            f"{type(task).__name__}.build_loaders must return a loader named 'train', not only {list(loaders)}."
        )
    if unused := [name for name in loaders if name not in SPLITS]:
        log.warning("The loaders %s are not used: only those named train, val and test are.", unused)
    return loaders


def choose_task(config: Config, task: Task | None, network: Block | None, data: Any = None) -> tuple[Task, Config]:
    """The caller's task, the one that the settings name, or the one that suits the data."""
    is_users = task is not None or is_reference(config.task or "")
    if is_users and (network is not None or data is not None):
        raise InputError("A task builds its own network and data: pass a task, or those, not both.")
    if task is not None:
        return task, config.replace({"task": task.name})
    if is_users:
        return _build_users_task(load_function(config.task or "")), config

    spec = choose_spec(config, config.data.source or config.data.train_dir if data is None else None)
    if not config.task and spec.label_kind and _speaks_of_tags(config):
        spec = spec_for_labels(spec, "tags")
    if data is not None and not spec.takes_objects:
        raise InputError(f"The task {spec.name} reads files: name them by the setting `data`.")
    objects = {"network.name": network, "data.source": data}
    config = config.replace({key: FROM_PYTHON for key, value in objects.items() if value is not None})
    code = {}
    if rivals := _rivals_for_objects(config):
        if data is None:
            code["data.source"] = load_function(config.data.source or "")
            data = code["data.source"]()
        spec = next((rival for rival, test in rivals if pkgutil.resolve_name(test)(data)), spec)
    config = config.completed({"data.kind": spec.data_kind})
    config = config if config.task else config.replace({"task": spec.name}, "data")
    check_all_used(config)
    task = build_task(spec, network, data)
    task.loaded_user_code.update(code)
    return task, config


def _speaks_of_tags(config: Config) -> bool:
    return any(SETTINGS[key].feature == "tags" and config[key] != Config()[key] for key in config.given)


def _rivals_for_objects(config: Config) -> list[tuple[TaskSpec, str]]:
    """The tasks of the given name that must see data from Python, or from a function, to tell whether it is theirs."""
    source = config.data.source or ""
    if config.data.kind or not (source == FROM_PYTHON or is_reference(source)):
        return []
    return [(spec, spec.recognises_objects) for spec in SPECS if spec.name == config.task and spec.recognises_objects]


def _build_users_task(code: UserFunction) -> Task:
    if not (isinstance(code.function, type) and issubclass(code.function, Task)):
        raise InputError(f"--task {code.reference} must be a subclass of trainer.Task.")
    if missing := sorted(code.function.__abstractmethods__):
        raise InputError(f"The task {code.reference} needs the method{'s' * (len(missing) > 1)} {', '.join(missing)}.")
    task = code()
    task.loaded_user_code["task"] = code
    return task


def _with_tensorflows_inputs(config: Config) -> Config:
    """TensorFlow trained the weights on all of the training data, and not with the scales that a task would fit."""
    source = config.network.continue_from
    if not (source and config.data.kind and is_tensorflows(Path(source).expanduser())):
        return config
    return config.with_defaults({key: value for key, value in _AS_IT_COMES.items() if config.uses(key)})


def _run_that_fitted(config: Config, folder: Path | None) -> Path | None:
    """The run whose vocabulary the weights go with: this one, or the one that it continues or starts from."""
    source = Path(config.network.init_from) if config.network.init_from else None
    if folder and has_checkpoint(folder):  # without one, what is there may have been fitted to other data
        return folder
    if config.network.continue_from:
        return run_of(Path(config.network.continue_from))
    candidates = [source, *source.parents[:3]] if source and source.suffix != ".npz" else []
    return next(filter(holds_run, candidates), None)
