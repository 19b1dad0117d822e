"""How long a run is, and when it validates and saves."""

import logging
import math
from dataclasses import dataclass
from typing import NamedTuple

from trainer.base.errors import InputError, unknown_name
from trainer.base.settings import in_steps
from trainer.config import Config
from trainer.engine.engine import Engine
from trainer.engine.model import Model
from trainer.metrics.directions import direction_of, stated_direction
from trainer.optim.assembly import Timeline, build_rate
from trainer.tasks.task import Batches, Task
from trainer.training.chosen_metrics import ChosenMetrics
from trainer.training.progress import Progress

log = logging.getLogger(__name__)


class Position(NamedTuple):
    step: int
    epoch: int


@dataclass(frozen=True)
class Plan:
    config: Config
    """The settings in their final form, with the length, the rate and the best metric filled in."""
    timeline: Timeline
    batches_per_epoch: int
    metric_names: tuple[str, ...]
    """Those of a validation."""
    chosen_names: tuple[str, ...]
    """Those among them that --metric asked for."""

    def is_finished(self, step: int, progress: Progress) -> bool:
        run = self.config.run
        is_at_end = step >= run.train_steps if run.train_steps else progress.epoch >= (run.epochs or 0)
        return is_at_end or self.stops_early(progress)

    def stops_early(self, progress: Progress) -> bool:
        return 0 < self.config.run.early_stop <= progress.validations_without_gain

    def progress_at(self, step: int) -> Progress:
        """That of a run which starts at `step`, and stands in the data where it would after as many updates."""
        accum_steps = self.config.update.accum_steps
        epoch, updates = divmod(step * _period(self.config), math.ceil(self.batches_per_epoch / accum_steps))
        batch = updates * accum_steps
        batches = epoch * self.batches_per_epoch + batch
        return Progress(epoch, batch, batches, logged_step=step, sound_step=step, validated_step=step, first_step=step)

    def validates_between(self, before: Position, now: Position) -> bool:
        steps = self.timeline.steps(self.config.run.steps_per_val)
        return passes(steps, before.step, now.step) or passes(self.config.run.epochs_per_val, before.epoch, now.epoch)

    def saves_between(self, before: Position, now: Position, seconds_since_save: float) -> bool:
        run = self.config.run
        return (
            passes(run.save_every_steps, before.step, now.step)
            or passes(run.save_every_epochs, before.epoch, now.epoch)
            or 0 < run.save_every_minutes * 60 <= seconds_since_save
        )


def plan_run(config: Config, task: Task, model: Model, engine: Engine, loader: Batches, chosen: ChosenMetrics) -> Plan:
    config = config.completed(engine.run_length(config))
    batches = _count_batches(loader, config.data.batch_size, has_batch_norm=bool(model.statistics.names))
    engine.check_network(loader.size, len(loader))
    timeline = build_timeline(config, batches)
    best_metric = config.run.best_metric or task.best_metric
    if best_metric not in (names := [*model.metric_names(), *chosen.names]):
        raise unknown_name("--best-metric", best_metric, names)
    known = config.run.best_mode or chosen.direction_of(best_metric)
    mode = known or direction_of(best_metric, task.metric_directions)
    if not (known or stated_direction(best_metric, {"loss": "min", **task.metric_directions})):
        best, other = ("lowest", "max") if mode == "min" else ("highest", "min")
        log.info(
            "Going by its name, the %s %s counts as the best. --best-mode %s says otherwise.", best, best_metric, other
        )
    rate = build_rate(config.optimizer, config.schedule, timeline).base
    config = config.completed({"optimizer.lr": rate, "run.best_metric": best_metric, "run.best_mode": mode})
    return Plan(config, timeline, batches, tuple(names), tuple(chosen.names))


def passes(every: int, before: int, now: int) -> bool:
    """Whether a multiple of `every` was reached or passed on the way from `before` to `now`."""
    return every > 0 and now // every > before // every


def _count_batches(loader: Batches, batch_size: int, has_batch_norm: bool) -> int:
    """The batches in an epoch. A lone last sample has no statistics, so with batch norm it is left out."""
    count = len(loader)
    if has_batch_norm and batch_size > 1 and loader.size == (count - 1) * batch_size + 1:
        count -= 1
    if not count:
        raise InputError(f"{loader.size} training samples make no batch of {batch_size}: lower --batch-size.")
    return count


def build_timeline(config: Config, batches_per_epoch: int) -> Timeline:
    updates, period = math.ceil(batches_per_epoch / config.update.accum_steps), _period(config)
    per_epoch = max(updates // period, 1)
    total = config.run.train_steps or max((config.run.epochs or 0) * updates // period, 1)
    per_val = in_steps(config.run.steps_per_val, per_epoch) or per_epoch * max(config.run.epochs_per_val, 1)
    return Timeline(per_epoch, total, per_val)


def _period(config: Config) -> int:
    """When every group collects gradients over a period, some updates apply nothing and do not count as steps."""
    periods = [int(group.optimizer.get("period", config.optimizer.period)) for group in config.update.groups]
    return min([config.optimizer.period, *periods])
