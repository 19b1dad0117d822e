"""Which changes of the settings leave a run's past steps as they were. A resume allows those."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from trainer.config import Config
from trainer.optim.assembly import Timeline, build_rule, rates_by_group
from trainer.optim.schedules import PlateauReduce, Rate, Schedule
from trainer.training.plan import Plan, build_timeline
from trainer.training.progress import Progress

# These act on no weight before the first batch.
_ACT_ON_BATCHES = (
    "optimizer.",
    "schedule.",
    "loss.",
    "update.",
    "data.batch_size",
    "data.shuffle",
    "data.drop_last",
    "data.augment",
)
_ACT_AT_THE_START = ("update.copies", "update.arithmetic")


@dataclass(frozen=True)
class Past:
    """The steps that a checkpoint has taken under the settings `before`, as seen from the `plan` that resumes it."""

    before: Config
    plan: Plan
    progress: Progress
    optimizer: Mapping[str, Any]
    """Its `state_dict`."""

    def is_kept_by(self, key: str) -> bool:
        """Whether the new value of this setting, had it been there from the start, would have led to the same state."""
        before, now = self.before, self.plan.config
        is_untouched = not (self.progress.batches or self.progress.is_continued)
        if is_untouched and key.startswith(_ACT_ON_BATCHES) and key not in _ACT_AT_THE_START:
            return True
        if key in ("optimizer.name", "optimizer.momentum", "optimizer.args"):  # the same rule, in other words
            return not now.update.groups and build_rule(before.optimizer) == build_rule(now.optimizer)
        if key.startswith("schedule."):
            return self._has_same_rates()
        if key == "update.groups":
            return _without_schedules(before) == _without_schedules(now) and self._has_same_rates()
        if key == "data.mixup_off_epochs":
            return all(self._has_only_mixed(config) for config in (before, now))
        if key.startswith("sparsity."):
            return self._is_before_pruning()
        return key in ("run.best_metric", "run.best_mode") and not self._has_validated

    @property
    def _has_validated(self) -> bool:
        return self.progress.validated_step > (self.progress.first_step or 0)

    @property
    def _timelines(self) -> list[Timeline]:
        """Those under which to read the old settings. A new length alone may stretch what spans the run."""
        own, old = self.plan.timeline, build_timeline(self.before, self.plan.batches_per_epoch)
        return [own] if own == old else [old, own]

    def _has_same_rates(self) -> bool:
        """Both schedules get the old --lr, which may change by itself."""
        before, now = self.before, self.plan.config
        steps = range(self.progress.first_step or 0, self.optimizer["global_step"])
        new = rates_by_group(before.optimizer, now.schedule, now.update, self.plan.timeline)

        def agree(old: Rate, group: str) -> bool:
            return (
                group in new
                and self._has_same_cuts(old.schedule, new[group].schedule, group)
                and all(math.isclose(old(step), new[group](step), rel_tol=1e-12) for step in steps)
            )

        olds = (rates_by_group(before.optimizer, before.schedule, before.update, each) for each in self._timelines)
        return any(all(agree(rate, group) for group, rate in old.items()) for old in olds)

    def _has_same_cuts(self, old: Schedule, new: Schedule, group: str) -> bool:
        """A rate that follows the validations may change while it has not been cut, and would not have been."""
        if old == new or not self._has_validated:
            return True
        if self.optimizer["schedules"].get(group, {}).get("cuts"):
            return False
        if not isinstance(new, PlateauReduce):
            return True
        if not isinstance(old, PlateauReduce) or old.reduce_factor == 1:
            return False
        return old.warmup <= new.warmup and old.reduce_num_not_improved <= new.reduce_num_not_improved

    def _has_only_mixed(self, config: Config) -> bool:
        timeline = build_timeline(config, self.plan.batches_per_epoch)
        epochs = config.run.epochs or math.ceil(timeline.total_steps / timeline.steps_per_epoch)
        return self.progress.latest_epoch < epochs - config.data.mixup_off_epochs

    def _is_before_pruning(self) -> bool:
        step = self.optimizer["global_step"]
        both = self.before.sparsity, self.plan.config.sparsity
        return all(not settings.target or self.plan.timeline.steps(settings.begin) > step for settings in both)


def _without_schedules(config: Config) -> list[Any]:
    return [replace(group, schedule={}) for group in config.update.groups]
