"""What differs between a checkpoint's settings and those of the command that resumes it."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

from trainer.base.errors import InputError
from trainer.base.settings import plain
from trainer.base.user_code import without_folder
from trainer.config.keys import flatten
from trainer.config.saved import with_earlier_values
from trainer.config.schema import SETTINGS, Config

log = logging.getLogger(__name__)


def saved_config(saved: Mapping[str, Any]) -> Config:
    """The settings that a checkpoint holds."""
    return Config().replace(with_earlier_values(flatten(saved)))


def changed_settings(before: Config, config: Config) -> dict[str, str]:
    """A description of each change, by key."""
    return {
        key: f"{key}: {plain(before[key])} -> {plain(config[key])}"
        for key in SETTINGS
        if not key.startswith("mode.") and without_folder(before[key]) != without_folder(config[key])
    }


def allowed_changes(before: Config, config: Config, keeps_the_past: Callable[[str], bool]) -> list[str]:
    """Describe each change. Refuse them all if one is not declared `may_change`, and would have changed past steps."""
    if config.network.continue_from and not before.network.continue_from:
        raise InputError(
            "--continue-from starts a new run, and this folder holds one. Choose another --experiment-dir."
        )
    changes = changed_settings(before, config)
    if refused := [key for key in changes if not (SETTINGS[key].spec.may_change or keeps_the_past(key))]:
        raise InputError(
            "These settings differ from the run's, and may not change on resume, as its past steps depend on them:\n  "
            + "\n  ".join(map(changes.__getitem__, refused))
            + "\nLeave them out, or go on in a new --experiment-dir with --continue-from. "
            "For another network or optimizer, --init-from takes the weights alone."
        )
    return list(changes.values())


def warn_of_other_preprocessing(saved: Mapping[str, Any], config: Config) -> None:
    """A checkpoint may come from another run, and a flag or an edited `config.yaml` may change how inputs are read."""
    before = with_earlier_values(flatten(saved))
    keys = [key for key in before if key in SETTINGS and SETTINGS[key].spec.shapes_inputs]
    if changed := [key for key in keys if plain(before[key]) != plain(config[key])]:
        listed = "; ".join(f"{key} was {before[key]!s:.80}, and is {plain(config[key])!s:.80}" for key in changed)
        log.warning("Inputs or labels are not read as this checkpoint was trained: %s.", listed)
