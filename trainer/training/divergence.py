"""Noticing that training has blown up, and saying how to get out of it."""

import logging
import math
from collections.abc import Mapping
from typing import Any

from trainer.base.errors import TrainerError
from trainer.checkpoints.checkpoint import Checkpoint
from trainer.checkpoints.store import CheckpointStore, ranked
from trainer.training.progress import Progress

log = logging.getLogger(__name__)

_BLOWN_UP = 1000  # times the loss of the first update, or times 1 if that was smaller
_BLOWN_UP_WITH_INFINITY = 10  # a perplexity overflows early, but a ratio such as PSNR is infinite when all is well
_BLOWN_UP_IN_VALIDATION = 1e12  # there, one outlier among the samples can make a sound loss large


class DivergedError(TrainerError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"Training has diverged: {cause}.")
        self.cause = cause

    def add_advice(self, store: CheckpointStore, progress: Progress) -> None:
        """A plain --resume would start from the newest checkpoint, which may have blown up already."""
        manifests = store.manifests()
        epochs = [
            manifest["ends_epoch"]
            for manifest in map(manifests.__getitem__, [*ranked(manifests), *reversed(manifests)])
            if manifest["ends_epoch"] is not None and _is_sound(manifest, progress)
        ]
        if epochs:
            cure = f"go back to a sound checkpoint with a lower --lr: --resume --checkpoint-epoch {epochs[0]}"
        else:
            cure = "start again with a lower --lr, in another --experiment-dir"
        self.args = (f"{self} Check the data, or {cure}.",)


def watch_loss(record: Mapping[str, float], progress: Progress) -> None:
    """A loss can be huge and yet finite. A run may recover from that, so for now it only gets a warning."""
    if not _has_blown_up(record, progress):
        progress.is_blown_up, progress.sound_step = False, int(record["step"])
    elif not progress.is_blown_up:
        progress.is_blown_up = True
        log.warning(
            "The loss has blown up, from %.4g at the start to %.4g. Is --lr too high?",
            progress.first_loss,
            record["loss"],
        )


def check_result(best: Checkpoint, progress: Progress) -> None:
    """A run has failed if even its best checkpoint is from after the loss blew up."""
    if progress.is_blown_up and best.manifest["step"] > progress.sound_step:
        raise DivergedError(f"its loss blew up after step {progress.sound_step}, and has not come back")
    loss = best.manifest["val"].get("loss", 0)  # None if it was not finite
    if loss is None or loss > _BLOWN_UP_IN_VALIDATION * max(abs(progress.first_loss or 0), 1):
        raise DivergedError(f"even its best validation loss is {'not finite' if loss is None else format(loss, '.3g')}")


def _has_blown_up(metrics: Mapping[str, float], progress: Progress) -> bool:
    has_infinity = any(isinstance(value, float) and math.isinf(value) for value in metrics.values())
    factor = _BLOWN_UP_WITH_INFINITY if has_infinity else _BLOWN_UP
    return metrics["loss"] > factor * max(abs(progress.first_loss or 0), 1)


def _is_sound(manifest: Mapping[str, Any], progress: Progress) -> bool:
    val = manifest["val"]
    is_early = manifest["step"] <= progress.sound_step
    return is_early and not (val and (val["loss"] is None or _has_blown_up(val, progress)))
