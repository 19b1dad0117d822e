"""Regression on images."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from data.labels import abridged
from networks.catalog import is_symbol_file
from trainer.base.errors import InputError
from trainer.config import Config
from trainer.tasks.common.objectives.amounts import AmountObjective
from trainer.tasks.common.whole_images import WholeImageTask
from trainer.weights.readers import is_tensorflows

log = logging.getLogger(__name__)

_TARGETS_FILE = "targets.json"
_CHANGES = {
    "flip": "an angle or a position",
    "crop": "a position or a count",
    "resized-crop": "a size, a position or a count",
    "imagenet-crop": "a size, a position or a count",
    "randaugment": "an angle, a position, a count or a colour",
    "lighting": "a brightness or a colour",
    "erase": "a count",
    "colour": "a brightness or a colour",
}


class Regression(WholeImageTask):
    def open(self, config: Config) -> Config:
        config = super().open(config)
        if config.tests_without_run:  # the weights of another run go with its scale
            self.fitted.get(_TARGETS_FILE, self._fit_targets)
        elif config.network.continue_from and not self._has_earlier_checkpoint:
            self._take_over_targets()
        else:
            self.fitted_to_data(_TARGETS_FILE, self._fit_targets, "train" in self.data.splits)
        for kind in filter(_CHANGES.__contains__, config.data.augment if config.mode.trains else ()):
            log.warning("--augment %s leaves the targets as they are, which is wrong for %s.", kind, _CHANGES[kind])
        return config

    def known_names(self) -> Sequence[str] | None:
        is_tested = self._has_earlier_checkpoint and self.config.mode.tests
        return json.loads(self.fitted.get(_TARGETS_FILE))["names"] if is_tested else None

    def build_objective(self) -> AmountObjective:
        fitted = json.loads(self.fitted.get(_TARGETS_FILE))
        return AmountObjective(self, fitted["names"], fitted["means"], fitted["scales"])

    def safe_augmentation(self, usual: tuple[str, ...]) -> tuple[str, ...]:
        """Nothing says what the targets measure, and each kind changes some measure."""
        return ()

    def _take_over_targets(self) -> None:
        """The outputs of a continued network keep their order and their scale."""
        names = json.loads(self.fitted.get(_TARGETS_FILE, self._fit_targets))["names"]
        if names != self.data.targets:
            raise InputError(
                f"The run that this one continues predicts {abridged(names)}, and the data has "
                f"{abridged(self.data.targets)}. Choose the same columns with --label, or use --init-from."
            )

    def _fit_targets(self) -> bytes:
        names, source = self.data.targets, self.config.network.continue_from
        if source and is_tensorflows(Path(source).expanduser()):  # it learnt the labels as they are
            means, scales = [0.0] * len(names), [1.0] * len(names)
        elif "train" in self.data.splits:
            values = self.data.splits["train"].labels
            varies = np.ptp(values, axis=0) > 0  # rounding gives a constant a deviation just above 0
            means, scales = values.mean(axis=0).tolist(), np.where(varies, values.std(axis=0), 1.0).tolist()
        elif self.config.tests_without_run and is_symbol_file(self.config.network.name or ""):
            means, scales = [0.0] * len(names), [1.0] * len(names)
        else:
            raise InputError(
                f"These weights give standardised values, and their run's fitted/{_TARGETS_FILE} is not at hand. "
                "Test them in their own run, with --experiment-dir."
            )
        return json.dumps({"names": names, "means": means, "scales": scales}, indent=1).encode()
