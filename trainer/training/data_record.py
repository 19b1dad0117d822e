"""What a checkpoint records of its data, and the checks that the data is still the same."""

import logging
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from data.splits import SPLITS
from trainer.base.errors import InputError
from trainer.base.user_code import FROM_PYTHON
from trainer.config import Config
from trainer.tasks.task import Batches, Task

log = logging.getLogger(__name__)

DataRecord = dict[str, Any]
"""The task's `DataFacts`, the samples in each split, and the checksums of the fitted files."""


def describe_data(task: Task, loaders: Mapping[str, Batches]) -> DataRecord:
    samples, facts = {split: loaders[split].size if split in loaders else 0 for split in SPLITS}, task.facts()
    return asdict(facts) | {"samples": samples | facts.samples, "fitted": task.fitted.checksums()}


def check_resumed_data(saved: DataRecord, now: DataRecord) -> None:
    if differences := [text for split in saved["samples"] if (text := _difference(saved, now, split))]:
        raise InputError(
            f"The data has changed since this run was saved ({'; '.join(differences)}). "
            "Restore it, or go on in a new --experiment-dir with --continue-from."
        )


def check_tested_data(saved: DataRecord, now: DataRecord, split: str, config: Config) -> None:
    """A test scores the run's own split, unless this command names other data that is no part of the training data."""
    if saved["fingerprint"].get(split) == now["fingerprint"].get(split):
        return
    place = f"data.{split}_dir"
    named = [key for key in (place, "data.source") if config[key] and config.origin(key) in ("user", "recipe")]
    if place in named:
        return
    is_passed = config.data.source == FROM_PYTHON or not config.data.kind
    if not (named or is_passed) or (split in now["cut_splits"] and config.data.kind):
        raise InputError(
            f"The {split} split is not the one that this run had ({_difference(saved, now, split)}), and may hold "
            "samples that it was trained on. Restore the data, --seed and fractions, "
            "or name other data with --test-dir."
        )
    log.warning("This is not the run's own %s split (%s).", split, _difference(saved, now, split))


def _difference(saved: DataRecord, now: DataRecord, split: str) -> str | None:
    if (count := saved["samples"][split]) != now["samples"][split]:
        return f"{split}: {count} samples -> {now['samples'][split]}"
    if saved["fingerprint"].get(split) != now["fingerprint"].get(split):
        return f"{split}: {count} samples as before, but with other content or labels"
    return None
