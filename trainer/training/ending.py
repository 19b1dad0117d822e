"""The last lines of a finished run: how long it took, and what it reached."""

from trainer.checkpoints.checkpoint import Checkpoint
from trainer.report.summary import Summary
from trainer.report.text import counted, duration, is_worth_showing, label, metric_text, repeats_loss, table
from trainer.tasks.task import Task
from trainer.training.state import TrainingState


def ending(state: TrainingState, task: Task, summary: Summary, best: Checkpoint) -> list[str]:
    watch, metric = state.stopwatch, state.config.run.best_metric or "loss"
    length = f" {_length(state)}" if task.needs_gradients else ""
    since = f", {duration(watch.run - watch.before)} of it since the resume" if watch.before else ""
    lines = [f"Finished{length} in {duration(watch.run)}{since}."]
    if summary.skipped_steps:
        lines.append(f"It skipped {counted(summary.skipped_steps, 'update')} with values that were not finite.")
    if not (scores := _scores(summary, metric, task.loss_shows_progress)):
        return lines
    if not task.needs_gradients:
        title = "The fitted model scores:"
    elif best.manifest["score"]:
        epoch = max(best.manifest["batches"] - 1, 0) // state.plan.batches_per_epoch
        title = f"The best val {label(metric)} came in epoch {epoch}, at step {best.manifest['step']}:"
    else:
        title = f"With no val {label(metric)} to choose by, the last checkpoint counts:"
    return [*lines, title, *scores]


def _length(state: TrainingState) -> str:
    progress, steps = state.progress, counted(state.step, "step")
    return steps if progress.batch else f"{counted(progress.epoch, 'epoch')} ({steps})"


def _scores(summary: Summary, best: str, with_loss: bool) -> list[str]:
    """A row for each metric, from the one that chose the checkpoint on, and a column for each split."""
    splits = {split: summary.metrics[split] for split in ("val", "test") if summary.metrics.get(split)}
    with_loss = with_loss and not all(repeats_loss(best, metrics) for metrics in splits.values())
    names = dict.fromkeys(name for metrics in splits.values() for name in metrics)
    others = [name for name in names if is_worth_showing(name, summary.classes) and (with_loss or name != "loss")]
    rows = [
        [label(name), *(metric_text(name, metrics.get(name)) for metrics in splits.values())]
        for name in dict.fromkeys([best, *others])
        if name in names
    ]
    return [f"  {line}" for line in table([["", *splits], *rows]).splitlines()] if rows else []
