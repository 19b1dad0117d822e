"""A forest cannot be trained further. A run may have chosen one unasked, so these messages name the way out."""

import logging
from pathlib import Path

from trainer.base.errors import InputError
from trainer.base.run_folder import CONFIG
from trainer.config import Config
from trainer.config.saved import run_of
from trainer.config.schema import SETTINGS
from trainer.config.yaml_files import read_settings
from trainer.tasks.tabular.choice import FOREST, NETWORK

log = logging.getLogger(__name__)

_GRADIENT_SETTINGS = (
    *("optimizer.", "schedule.", "update.", "sparsity."),
    *("run.epochs", "run.train_steps", "run.early_stop", "loss.name"),
)
_CURE = f"For a model that trains step by step, start a new run with --network {NETWORK}."


def warn_of_gradient_settings(config: Config) -> None:
    if config.network.name != FOREST:
        return
    given = (key for key in SETTINGS if config.origin(key) in ("recipe", "user") and config[key] != Config()[key])
    if keys := [key for key in given if key.startswith(_GRADIENT_SETTINGS)]:
        log.warning("A forest is grown in one step, so these settings do not shape it: %s. %s", ", ".join(keys), _CURE)
    if config.mode.stop_at_step:
        log.warning("A forest is grown in one step, so --stop-at-step does not pause it. %s", _CURE)


def refuse_forest_as_start(config: Config) -> None:
    for key in "network.init_from", "network.continue_from":
        run = run_of(Path(config[key])) if config[key] and config.origin(key) != "saved run" else None
        if run and read_settings(run / CONFIG).get("network.name") == FOREST:
            raise InputError(
                f"{SETTINGS[key].name}: {run} holds a forest, which is fitted in one step "
                f"and cannot be trained further. {_CURE} To test or use the forest, give its run as --experiment-dir."
            )
