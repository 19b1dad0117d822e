"""Smith's range test: train while the learning rate rises, and see where the loss falls and where it gives way."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from data.loader import Batch
from trainer.base.errors import InputError
from trainer.base.settings import plain
from trainer.config.schema import RATE_KEYS, SETTINGS
from trainer.metrics.sums import loss_metrics
from trainer.optim.assembly import build_optimizer, build_rate
from trainer.optim.schedules import Constant, Rate
from trainer.optim.settings import ScheduleSettings, SparsitySettings
from trainer.tools.dry_run import dry_run
from trainer.trainer import Trainer

STEPS = 100

_TIED_TO_RATE = (*RATE_KEYS, "network.backbone_lr_scale")
_WINDOW = 7  # updates over which the loss is averaged
_SAFETY = 10  # where the loss is lowest, the rate is already too high to keep up


@dataclass(frozen=True)
class RangeTest:
    rates: list[float]
    losses: list[float]
    smoothed: list[float]
    rate: float | None
    """The suggested peak rate. None if the loss fell by no more than it varies from batch to batch."""
    lr: float | None
    """The `--lr` that gives that peak. They differ under a schedule that scales it, as Noam's does."""
    settings: dict[str, Any] = field(default_factory=dict)
    """All that must be given to train as was tested: that rate, and the defaults that a rate alone would drop."""


def find_lr(
    trainer: Trainer,
    lowest: float = 1e-6,
    highest: float = 100.0,
    steps: int = STEPS,
    on_step: Callable[[int], None] = lambda step: None,
) -> RangeTest:
    """Run the test from the network's present weights. It writes nothing, and leaves `trainer` as it was."""
    if not 0 < lowest < highest or steps < 2 * _WINDOW:
        raise InputError(f"A range test needs 0 < lowest < highest, and at least {2 * _WINDOW} steps.")
    if not trainer.task.loss_shows_progress:
        raise InputError(
            f"The loss of {trainer.task.name} does not measure its progress: --compare runs at several rates."
        )

    rates = np.geomspace(lowest, highest, steps).tolist()
    losses = list[float]()
    with dry_run(trainer, "no learning rate to find") as updates:
        for loss in _losses(trainer, updates, rates):
            losses.append(loss)
            on_step(len(losses))
            if _has_diverged(losses):
                break
    if len(losses) < _WINDOW:
        raise InputError(f"The loss is not finite even at a rate of {rates[len(losses)]:.1g}. Check the data and loss.")

    smoothed = _smoothed(np.array(losses))
    if not _has_fallen(np.array(losses), smoothed):
        return RangeTest(rates[: len(losses)], losses, smoothed.tolist(), None, None)
    rate = rates[_bottom(smoothed)] / _SAFETY
    lr, config = _rounded(rate / _peak(trainer)), trainer.config
    kept = [key for key in SETTINGS if key.startswith(_TIED_TO_RATE) and config.origin(key) == "data"]
    settings = {key: plain(config[key]) for key in kept} | {"optimizer.lr": lr}
    return RangeTest(rates[: len(losses)], losses, smoothed.tolist(), _rounded(rate), lr, settings)


def _losses(trainer: Trainer, updates: Iterator[list[Batch]], rates: list[float]) -> Iterator[float]:
    """One for each rate, until one is not finite. The optimizer is the run's, but new, and it prunes nothing."""
    config = trainer.config
    settings, update = replace(config.optimizer, lr=rates[0]), replace(config.update, ema=None, average_checkpoints=1)
    schedule = ScheduleSettings("constant")
    variables, executor = trainer.model.variables(), trainer.optimizer.executor
    optimizer = build_optimizer(settings, schedule, update, SparsitySettings(), variables, trainer.timeline, executor)
    if not (swept := [group for group in optimizer.groups if group.rate.base == rates[0]]):
        raise InputError("Every group of parameters names a rate of its own, so --lr has no effect to test.")
    with trainer.model.replicas.editing() as weights:
        optimizer.start(weights)
    for number, (rate, batches) in enumerate(zip(rates, updates, strict=False)):
        for group in swept:
            group.rate = Rate(rate, Constant())
        trainer.turns.wait()
        step = trainer.engine.train(batches, number * update.accum_steps, optimizer)
        if step.not_finite:
            return
        yield loss_metrics(step.sums)["loss"]


def _has_diverged(losses: list[float]) -> bool:
    """Whether the last few are all far above the first few. It asks for no ratio, as a loss may be negative."""
    start = max(losses[:_WINDOW])
    return len(losses) > _WINDOW and min(losses[-3:]) > start + max(abs(start), start - min(losses))


def _smoothed(losses: np.ndarray) -> np.ndarray:
    """A centred window, as a running average would lag and so suggest too high a rate."""
    window = np.ones(_WINDOW)
    return np.convolve(losses, window, "same") / np.convolve(np.ones(len(losses)), window, "same")


def _has_fallen(losses: np.ndarray, smoothed: np.ndarray) -> bool:
    start = losses[: 2 * _WINDOW]  # at these rates only the batches differ
    return bool(start.mean() - smoothed.min() > max(1.5 * start.std(), 1e-3 * abs(start.mean())))


def _bottom(smoothed: np.ndarray) -> int:
    """Where the fall is all but over. On a flat floor, the very lowest point would be a matter of chance."""
    lowest = smoothed.min()
    return int(np.argmax(smoothed <= lowest + 0.02 * (smoothed[: 2 * _WINDOW].mean() - lowest)))


def _peak(trainer: Trainer) -> float:
    """The highest rate of the run's schedule, for `--lr 1`."""
    config, steps = trainer.config, trainer.timeline.total_steps
    rate = build_rate(replace(config.optimizer, lr=1.0), config.schedule, trainer.timeline)
    return max(map(rate, range(0, steps, steps // 10_000 + 1))) or 1.0


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
