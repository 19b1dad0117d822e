"""Stacking the sources of settings: defaults, the run's saved ones, a file, then flags or keywords."""

import dataclasses
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trainer.base.errors import InputError
from trainer.base.run_folder import CONFIG, SWEEP, has_checkpoint, holds_run, holds_sweep, no_run_error
from trainer.base.user_code import is_reference, split_reference, without_folder
from trainer.config.checks import check_config
from trainer.config.keys import MAPPINGS, flatten
from trainer.config.saved import (
    belongs_to_run,
    read_attempted_settings,
    read_inherited_settings,
    read_saved_settings,
    run_of,
)
from trainer.config.schema import SETTINGS, Config, Origin
from trainer.config.yaml_files import anchored, find_config, read_settings
from trainer.tasks import check_network_name, network_name

log = logging.getLogger(__name__)

Layer = tuple[Origin, dict[str, Any]]

# Arguments belong to the thing that they were written for, and go when a later layer names another.
_BELONGS_TO = {
    "data.crop_ratio": ["data.resize"],
    "distillation.teacher": [f"distillation.{name}" for name in ("weights", "args", "classes", "mean", "std", "code")],
    "network.name": ["network.args"],
    "network.initializer": ["network.initializer_args"],
    "optimizer.name": ["optimizer.args", "optimizer.momentum"],
    "run.best_metric": ["run.best_mode"],
    "schedule.name": ["schedule.args", "schedule.decay_epochs"],
}
_LENGTHS = {"run.epochs", "run.train_steps"}


def load_config(*sources: str | Path | Mapping[str, Any], **settings: Any) -> Config:
    """Settings from files, recipe names or mappings, then keywords; a later one wins.

    A keyword is a flag's name (`lr=0.1`) or a section (`network={"name": "mlp"}`).
    With `resume` or another mode that reads a run, that run's saved settings come first.
    So do those of a run that `continue_from` names.
    """
    layers = [_read(source) for source in (*sources, settings)]
    config = _with_saved_sweep(_stack(layers))
    mode = config.mode
    if mode.sweep:  # the other settings are checked together with each trial's own
        check_config(Config(mode=mode, origins=config.origins))
        return config
    if mode.chosen and mode.experiment_dir and holds_run(folder := Path(mode.experiment_dir).expanduser()):
        if has_checkpoint(folder) or mode.uses_checkpoint:
            saved = read_saved_settings(folder / CONFIG)
        else:
            saved = read_attempted_settings(folder, {key: config[key] for key in config.given})
        layers = [(by, _with_copied_code(_with_saved_paths(layer, saved), saved, mode.tests)) for by, layer in layers]
        layers = [("saved run", saved), *layers]
        config = _stack(layers)
    elif (mode.uses_checkpoint or mode.resume) and not config.uses_weights_without_run:
        _check_can_start(config)
    is_complete = any(origin == "saved run" and "task" in layer for origin, layer in layers)
    if config.network.continue_from and not is_complete:
        config = _stack([*_inherited(config), *layers])
    check_config(config)
    return config


def _with_saved_sweep(config: Config) -> Config:
    """In a sweep's folder, --resume carries on the sweep."""
    mode = config.mode
    if mode.chosen == ["--resume"] and mode.experiment_dir:
        folder = Path(mode.experiment_dir).expanduser()
        return config.replace({"mode.sweep": str(folder / SWEEP)}) if holds_sweep(folder) else config
    return config


def _inherited(config: Config) -> list[Layer]:
    run = run_of(Path(config.network.continue_from or ""))
    return [("saved run", read_inherited_settings(run, {key: config[key] for key in config.given}))] if run else []


def _read(source: str | Path | Mapping[str, Any]) -> Layer:
    origin: Origin
    if isinstance(source, Mapping):
        origin, layer = "user", {key: anchored(key, value, Path()) for key, value in flatten(source).items()}
    elif belongs_to_run(path := find_config(source)):
        origin, layer = "saved run", read_saved_settings(path)
    else:
        origin, layer = "recipe", read_settings(path)
    for key in "network.name", "network.pretrained":
        if isinstance(layer.get(key), str):
            layer[key] = network_name(layer[key])
    if layer.get("schedule.decay_epochs"):
        layer.setdefault("schedule.name", "step")
    return origin, layer


def _stack(layers: list[Layer]) -> Config:
    values, origins = dict[str, Any](), dict[str, Origin]()
    for origin, layer in layers:
        outdated = [
            key
            for owner, keys in _BELONGS_TO.items()
            if owner in layer and layer[owner] != values.get(owner, layer[owner])
            for key in keys
        ]
        if any(layer.get(key) is not None for key in _LENGTHS):
            outdated += _LENGTHS
        values = {key: value for key, value in values.items() if key not in outdated}
        for key, value in layer.items():
            values[key] = {**(values.get(key) or {}), **value} if key in MAPPINGS and value else value
            origins[key] = origin
    return dataclasses.replace(Config().replace(values), origins={key: origins[key] for key in values})


def _with_saved_paths(layer: dict[str, Any], saved: dict[str, Any]) -> dict[str, Any]:
    """A path that is gone stays relative, and is still the one that the run saved, such as that of its teacher."""
    paths = (key for key, value in layer.items() if isinstance(value, str) and SETTINGS[key].spec.is_path)
    return layer | {key: saved[key] for key in paths if str(Path(layer[key]).expanduser().absolute()) == saved.get(key)}


def _with_copied_code(layer: dict[str, Any], saved: dict[str, Any], is_test: bool) -> dict[str, Any]:
    """A job script names its FILE.py again on each resume; the run goes on with its own copy.

    A test may score a run in any way, so there a metric's file counts as it is now.
    """
    copies = {without_folder(copy): copy for copy in saved.get("run.metrics") or ()}

    def metric(given: str) -> str:
        if not is_reference(given) or (copy := copies.get(without_folder(given), given)) == given:
            return given
        named, kept = (split_reference(each)[0] for each in (given, copy))
        if named.is_file() and (is_test or not kept.is_file()):
            return given
        if named.is_file() and named.read_bytes() != kept.read_bytes():
            log.warning("%s has changed. The run goes on with its own copy, %s.", named, kept)
        return copy

    layer = layer | ({"run.metrics": list(map(metric, layer["run.metrics"]))} if "run.metrics" in layer else {})
    return {
        key: value
        for key, value in layer.items()
        if not (isinstance(value, str) and is_reference(value) and Path(value).name == Path(str(saved.get(key))).name)
    }


def _check_can_start(config: Config) -> None:
    """With no saved run, only --resume can go ahead, and only if it has the settings to start one."""
    folder, flag = config.mode.experiment_dir, config.mode.chosen[0]
    if config.network.name:
        check_network_name(config.network.name)
    if flag == "--only-test" and config.network.continue_from:
        raise InputError("--continue-from trains. To score those weights without a run, give them to --init-from.")
    if folder is None:
        or_weights = "" if flag == "--resume" else ", or weights: --network PREFIX-symbol.json, or --pretrained FILE"
        raise InputError(f"{flag} needs --experiment-dir, the folder of the run{or_weights}.")
    if flag != "--resume" and config.names_weights:
        raise no_run_error(folder, "To use weights that were trained elsewhere, leave out --experiment-dir.")
    if flag != "--resume":
        raise no_run_error(folder)
    if all(key.startswith("mode.") for key in config.given):
        raise no_run_error(folder, "Check the path, or give the settings with which to start one.")
