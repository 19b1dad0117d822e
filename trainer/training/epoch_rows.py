"""A row on the console for each epoch, and for each validation inside one."""

import math
import time
from collections import Counter
from collections.abc import Mapping

from trainer.metrics.sums import Sums, add_sums, loss_metrics, loss_part
from trainer.report.console import Console
from trainer.report.epoch_table import Column, EpochTable
from trainer.report.text import duration, is_worth_showing, repeats_loss
from trainer.tasks.task import Task
from trainer.training.state import TrainingState

SILENT_SECONDS = 60
_ONLY_LOSS = "$only_loss"


class EpochRows:
    """A row's training figures and time cover its epoch from the start, also when a resume came in between."""

    def __init__(self, state: TrainingState, task: Task, console: Console, validates: bool) -> None:
        self._state, self._task, self._console, self._validates = state, task, console, validates
        self._table: EpochTable | None = None
        self._shown_at = time.monotonic()

    def add(self, sums: Sums) -> None:
        """Count an update. Lists hold a value for each sample, which is too much to keep and save for an epoch."""
        add_sums(self._state.progress.epoch_sums, loss_part(sums) | {_ONLY_LOSS: 1} if _has_list(sums) else sums)

    def loss(self) -> float | None:
        sums = self._state.progress.epoch_sums
        return loss_metrics(sums)["loss"] if sums and self._task.loss_shows_progress else None

    @property
    def is_overdue(self) -> bool:
        """Without a progress bar, a long epoch would look like a run that hangs."""
        return not self._console.has_bar and time.monotonic() - self._shown_at > SILENT_SECONDS

    def show(self, update: Mapping[str, float]) -> None:
        """`update` has the rate and the sparsity of the latest one."""
        state, progress, validation = self._state, self._state.progress, self._state.validation
        if self._console.is_quiet or not self._task.needs_gradients:  # a single fit has no course to follow
            return
        sums = progress.epoch_sums
        train = loss_metrics(sums) | ({} if _ONLY_LOSS in sums else self._task.metrics(sums)) if sums else {}
        share = f" ({100 * progress.batch // state.plan.batches_per_epoch}%)" if progress.batch else ""
        others: dict[str, str | float] = {
            "epoch": f"{progress.latest_epoch}{share}",
            "step": f"{state.step}/{state.plan.timeline.total_steps}",
            "time": duration(state.stopwatch.epoch),
            **update,
        }
        groups: dict[str, Mapping[str, str | float]] = {
            "": others,
            "train": train,
            "val": validation.metrics if validation else {},
        }
        row = {(group, name): value for group, values in groups.items() for name, value in values.items()}
        self._table = self._table or EpochTable(self._columns(train, update), self._console.width)
        self._console.show("\n".join(self._table.lines(row, bool(validation and validation.is_best))))
        self._shown_at = time.monotonic()

    def _columns(self, train: Mapping[str, float], update: Mapping[str, float]) -> list[tuple[int, Column]]:
        """From left to right, each with its rank: 0 is needed most."""
        plan, config, classes = self._state.plan, self._state.config, self._state.data["classes"]
        best, steps = config.run.best_metric or "loss", plan.timeline.total_steps
        last_epoch = (config.run.epochs or math.ceil(steps / plan.timeline.steps_per_epoch)) - 1
        loss = ["loss"] if self._task.loss_shows_progress and not repeats_loss(best, train) else []

        trained = [name for name in (best, *train) if name in train and not name.startswith("loss")]
        in_training = dict.fromkeys(loss or ([] if trained else ["loss"]), 1) | dict.fromkeys(trained[:1], 3)
        others = [name for name in plan.metric_names if not name.startswith("loss") and is_worth_showing(name, classes)]
        in_validation = dict.fromkeys(loss, 2) | {best: 0}
        for rank, names in (3, trained[:1]), (4, plan.chosen_names), (6, others):
            in_validation |= {name: rank for name in names if name in plan.metric_names and name not in in_validation}

        has_own_schedules = any(group.schedule for group in config.update.groups)
        rate_changes = config.schedule.name != "constant" or config.schedule.warmup_steps or has_own_schedules
        return [
            (0, Column("epoch", least_width=len(f"{last_epoch} (99%)"), is_text=True)),
            (0, Column("step", least_width=len(f"{steps}/{steps}"))),
            *((rank, Column(name, "train")) for name, rank in in_training.items()),
            *((rank, Column(name, "val")) for name, rank in in_validation.items() if self._validates),
            *((5, Column(name)) for name in update if name != "lr" or rate_changes),
            (1, Column("time", least_width=len("59m 59s"))),
        ]


def _has_list(sums: Mapping[str, object]) -> bool:
    nested = (value for value in sums.values() if isinstance(value, Mapping) and not isinstance(value, Counter))
    return any(isinstance(value, list) for value in sums.values()) or any(map(_has_list, nested))
