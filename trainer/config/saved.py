"""The settings that a run has saved. They may come from an earlier release, or from somebody else."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trainer.base.run_folder import CHECKPOINTS, CONFIG, GIVEN, SUMMARY, has_checkpoint, holds_run
from trainer.config.schema import SETTINGS, Config
from trainer.config.yaml_files import read_settings
from trainer.metrics.directions import sounds_like_error
from trainer.tasks import find_spec

log = logging.getLogger(__name__)

FIRST_WEIGHTS = (
    "network.init_from",
    "network.init_epoch",
    "network.continue_from",
    "network.continue_step",
    "network.name_map",
)
"""These say where one run began, so a run that continues it does not inherit them."""
_TRAINING_DATA = ("data.source", "data.train_dir")


def belongs_to_run(path: Path) -> bool:
    """Names alone do not tell: many a project has a `config.yaml` and a `checkpoints` folder of its own."""
    if path.name != CONFIG:
        return False
    summary = path.with_name(SUMMARY)
    has_summary = summary.is_file() and b'"skipped_steps"' in summary.read_bytes()
    return has_summary or any(path.with_name(CHECKPOINTS).glob("step-*/manifest.json"))


def run_of(path: Path) -> Path | None:
    """The run that `path` is, or that has `path` as a checkpoint or as a file in one."""
    path = path.expanduser().absolute()
    folders = [path, *(folder.parent for folder in path.parents[:2] if folder.name == CHECKPOINTS)]
    return next((folder for folder in folders if holds_run(folder) and has_checkpoint(folder)), None)


def read_inherited_settings(run: Path, command: Mapping[str, Any]) -> dict[str, Any]:
    """What a new run takes over from the `run` that it continues. Data that the `command` names replaces that run's."""
    names_data = any(command.get(key) for key in _TRAINING_DATA)
    dropped = (*FIRST_WEIGHTS, *(_TRAINING_DATA if names_data else ()))
    return {key: value for key, value in read_saved_settings(run / CONFIG).items() if key not in dropped}


def read_saved_settings(path: Path) -> dict[str, Any]:
    """A run never writes a mode, so one that is there must not decide what a command does or overwrites."""
    settings = read_settings(path)
    if modes := [key for key in settings if key.startswith("mode.")]:
        log.warning("Ignoring %s in %s: a run's settings cannot choose a mode or an output.", ", ".join(modes), path)
    saved = with_earlier_values({key: value for key, value in settings.items() if key not in modes})
    if (
        "run.best_mode" not in settings
        and saved["run.best_mode"] == "max"
        and sounds_like_error(metric := saved["run.best_metric"])
    ):
        log.warning(
            "This run counts the highest %s as its best. "
            "To count the lowest, go on with --continue-from and --best-mode min.",
            metric,
        )
    return saved


def given_keys(config: Config) -> list[str]:
    """The content of a run's `given.json`."""
    return [key for key in SETTINGS if config.origin(key) not in ("default", "data")]


def read_attempted_settings(folder: Path, command: Mapping[str, Any]) -> dict[str, Any]:
    """What counts of an attempt that ended before its first checkpoint, and may have had other data.

    A `command` that names its data is complete. Any other takes what the user gave then, but not what was derived.
    """
    saved = read_saved_settings(folder / CONFIG)
    try:
        given = {key: saved[key] for key in json.loads((folder / GIVEN).read_bytes()) if key in saved}
    except (OSError, ValueError, TypeError):  # the first release kept no such list
        given = None
    if not any(command.get(key) for key in _TRAINING_DATA):
        return saved if given is None else given
    if dropped := [key for key in given or () if key not in command]:
        log.warning("%s has no checkpoint, so this run starts afresh, without its %s.", folder, ", ".join(dropped))
    return {}


def with_earlier_values(saved: Mapping[str, Any]) -> dict[str, Any]:
    """A run from before a setting existed goes on as it was trained, whatever the default is now."""
    task = find_spec(saved.get("task"), saved.get("data.kind"))
    earlier = {
        key: value(saved) if callable(value) else value
        for key, setting in SETTINGS.items()
        if (value := setting.spec.earlier) is not None
        and key not in saved
        and (task is None or task.has_feature(setting.feature))
    }
    return earlier | dict(saved)
