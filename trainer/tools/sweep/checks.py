"""What is checked before the first trial: that the values can be trained, and that the scores can be compared."""

import hashlib
import itertools
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trainer.base.errors import InputError
from trainer.base.user_code import without_folder
from trainer.config import Config, load_config
from trainer.config.scoring import settings_behind
from trainer.tools.sweep.folder import Sweep
from trainer.tools.sweep.space import Settings, Space, describe_settings, setting_key
from trainer.trainer import Trainer
from trainer.training.data_record import describe_data

_SPLITS = {"train": "the training data", "val": "the validation data", "test": "the test data"}
_LABELS = "the validation labels"
_CHOOSE_DATA = ("task", "data.source", "data.train_dir", "data.val_dir", "data.test_dir", "data.val_fraction")
_CHOOSE_METRIC = ("run.metrics", "run.best_metric", "run.best_mode")


def plan_sweep(space: Space, fixed: dict[str, Any], trial_count: int, folder: Path, quiet: bool) -> Sweep:
    """Set up a run, without training it, with every choice and with both ends of every range."""
    for name in space:
        _check_can_be_swept(name)
    for settings in _pairs(space):
        with _blamed_on(settings):
            load_config(fixed, settings)
    first, *others = _covering(space)
    trainer = set_up(fixed, first, folder, quiet)
    config, conditions = trainer.config, conditions_of(trainer)
    if "val" not in trainer.loaders:
        raise InputError("A sweep chooses on validation data, and there is none: give --val-dir or --val-fraction.")
    metric, direction = config.run.best_metric or "loss", config.run.best_mode or "min"
    _check_metric_is_comparable(space, config, metric)
    for settings in others:
        own = conditions_of(set_up(fixed, settings, folder))
        # The sweep itself may vary the training data, or how inputs are encoded. Then the labels vouch for the split.
        may_vary = _SPLITS.values() if own[_LABELS] else [_SPLITS["train"]]
        conditions |= {title: None for title in may_vary if own[title] != conditions[title]}
        if changed := changed_conditions(conditions, own):
            raise InputError(
                f"Trials could not be compared: {changed} would differ between {describe_settings(first)} "
                f"and {describe_settings(settings)}. Take the setting that changes it out of the sweep."
            )
        conditions = own | conditions
    if "data.source" in fixed:  # now that it is known to be a folder or a name, it can be found from anywhere
        fixed = fixed | {"data.source": config.data.source}
    return Sweep(space, fixed, trial_count, metric, direction, conditions)


def set_up(fixed: Mapping[str, Any], settings: Settings, folder: Path, quiet: bool = True) -> Trainer:
    with _blamed_on(settings):
        return Trainer(load_config(fixed, settings, experiment_dir=str(folder / "unwritten"), quiet=quiet))


def first_settings(space: Space) -> Settings:
    return {name: values.extremes[0] for name, values in space.items()}


def conditions_of(trainer: Trainer) -> dict[str, Any]:
    data, run = describe_data(trainer.task, trainer.loaders), trainer.config.run
    labels = trainer.task.labels("val") if "val" in trainer.loaders else None
    code = trainer.task.user_code().values()
    return {
        "the task": trainer.config.task_name,
        "the metric": [run.best_metric, run.best_mode],
        _LABELS: labels and hashlib.sha256(labels.values.tobytes()).hexdigest(),
        **{title: [data["samples"][split], data["fingerprint"].get(split)] for split, title in _SPLITS.items()},
        **{f"the code of {without_folder(each.reference)}": each.checksum() for each in code},
    }


def changed_conditions(before: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    return " and ".join(title for title, value in now.items() if before.get(title) not in (None, value))


def _check_can_be_swept(name: str) -> None:
    key = setting_key(name)
    if key.startswith(("mode.", "devices.", "output.")):
        raise InputError(f"{name} cannot be swept: it does not say what is trained. Give it as a flag.")
    if key == "seed":
        raise InputError("seed cannot be swept: it also draws the validation data, which every trial must share.")
    if key in _CHOOSE_DATA:
        raise InputError(f"{name} cannot be swept: every trial must have the same task and validation data.")
    if key in _CHOOSE_METRIC:
        raise InputError(f"{name} cannot be swept: every trial must be judged by the same metric.")


def _check_metric_is_comparable(space: Space, config: Config, metric: str) -> None:
    behind = settings_behind(metric, config.task, config.data.kind)
    if name := next((name for name in space if setting_key(name) in behind), None):
        raise InputError(
            f"{name} changes what {metric} measures, so trials could not be compared by it. "
            "Take it out of the sweep, or choose a --best-metric that does not depend on it."
        )


def _pairs(space: Space) -> Iterator[Settings]:
    """Every two values together, as one may rule out the other: Adam takes no momentum."""
    for names in itertools.combinations(space, min(len(space), 2)):
        for values in itertools.product(*(space[name].extremes for name in names)):
            yield first_settings(space) | dict(zip(names, values, strict=True))


def _covering(space: Space) -> Iterator[Settings]:
    """Every value at least once, in as few runs as possible, since each opens the data and builds a network."""
    for index in range(max(len(values.extremes) for values in space.values())):
        yield {name: values.extremes[index % len(values.extremes)] for name, values in space.items()}


@contextmanager
def _blamed_on(settings: Settings) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"A trial with {describe_settings(settings)} cannot be trained. {error}") from error
