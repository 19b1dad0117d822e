"""Telling people how a run goes: the console and log, `metrics.jsonl`, TensorBoard, the summary and the page."""

import logging
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from networks.graph import nodes_of
from trainer.base.errors import InputError, describe
from trainer.base.run_folder import LOG, METRICS, PAGE, SUMMARY, TENSORBOARD
from trainer.base.writing import replace_file, strict_json
from trainer.checkpoints.checkpoint import Checkpoint
from trainer.config.keys import flatten
from trainer.engine.engine import Step
from trainer.metrics.exhibits import Details
from trainer.metrics.sums import Sums, add_sums, loss_metrics
from trainer.optim.assembly import MAIN_GROUP
from trainer.optim.gradients import Rows, dense
from trainer.report.console import Console
from trainer.report.page import Report
from trainer.report.records import Records
from trainer.report.summary import Summary
from trainer.report.tensorboard import TensorBoard
from trainer.report.text import counted, number
from trainer.tasks.task import Task
from trainer.training.ending import ending
from trainer.training.epoch_rows import EpochRows
from trainer.training.plan import passes
from trainer.training.state import TrainingState

log = logging.getLogger(__name__)

Record = dict[str, Any]
"""A line of `metrics.jsonl`."""

PAGE_SECONDS = 15
_TABLE = "the console's table"


class Reporter:
    """It writes only inside `writing`, which rank 0 alone enters. If that fails, it warns and training goes on."""

    def __init__(self, state: TrainingState, task: Task, console: Console, validates: bool) -> None:
        self._state, self._task, self._console, self._validates = state, task, console, validates
        self._total_steps = state.plan.timeline.total_steps
        self._rows = EpochRows(state, task, console, validates)
        self._rates: Mapping[str, float] = {}  # of the latest update
        self._is_writing, self._failed = False, set[str]()
        self._records: Records | None = None
        self._board: TensorBoard | None = None
        self._steps, self._examples, self._seconds = 0, 0, 0.0  # since the last record

    @contextmanager
    def writing(self, folder: Path, abandoned: Path) -> Iterator[None]:
        """Open the run's files. What they hold of later steps than the present one moves to `abandoned`."""
        state, run = self._state, self._state.config.run
        directions = {**self._task.metric_directions, run.best_metric or "loss": run.best_mode or "min"}
        self._folder = folder
        self._page = Report(folder, state.config, state.environment, directions)
        with ExitStack() as stack:
            stack.callback(self._close)
            self._is_writing, self._failed = True, set()
            self._rows = EpochRows(state, self._task, self._console, self._validates)
            with self._sparing_the_run(LOG):
                stack.enter_context(self._console.logging_to(folder / LOG, state.step, abandoned))
            with self._sparing_the_run(METRICS):
                self._records = Records(folder / METRICS, state.progress.batches, abandoned)
            self._page_thread = stack.enter_context(ThreadPoolExecutor(1, "report"))
            self._introduce(folder)
            with self._sparing_the_run("TensorBoard"):
                if state.config.output.use_tensorboard:
                    self._open_board(folder / TENSORBOARD)
            stack.enter_context(self._console.progress_bar(self._total_steps, state.step))
            yield

    def step(self, step: Step, rates: Mapping[str, float], seconds: float, is_last: bool) -> Record | None:
        """Take note of an update, and return its record if one is due. `rates` are those that it used."""
        progress, output, now = self._state.progress, self._state.config.output, self._state.step
        self._steps, self._examples, self._seconds = (
            self._steps + 1,
            self._examples + step.rows,
            self._seconds + seconds,
        )
        self._console.advance(progress.latest_epoch, now, self._examples / self._seconds, self._rows.loss)
        add_sums(progress.unlogged, step.sums)
        self._rates = rates
        with self._sparing_the_run(_TABLE):
            self._rows.add(step.sums)
        if step.gradients and output.steps_per_histogram and (now == 1 or now % output.steps_per_histogram == 0):
            self._state.engine.wait_for_update()  # or its failure would pass for TensorBoard's
            with self._sparing_the_run("TensorBoard"):
                self._histograms(step)
        is_due = is_last or not progress.batch or passes(output.steps_per_log, progress.logged_step, now)
        if not is_due or now == progress.logged_step:
            return None
        metrics = loss_metrics(progress.unlogged) | self._task.metrics(progress.unlogged)
        metrics |= {"lr" if name == MAIN_GROUP else f"lr/{name}": rate for name, rate in rates.items()}
        metrics |= {"gradient_norm": step.gradient_norm} if step.gradients else {}
        metrics |= self._sparsity()
        metrics |= {
            "examples_per_second": self._examples / self._seconds,
            "step_ms": 1000 * self._seconds / self._steps,
        }
        progress.logged_step, progress.unlogged = now, {}
        self._steps, self._examples, self._seconds = 0, 0, 0.0
        return self.record("train", metrics)

    def row(self, is_last: bool) -> None:
        """Show a row if one is due. Call it after each update, once its validation is done."""
        state, progress = self._state, self._state.progress
        if self._is_writing and (is_last or state.validation or not progress.batch or self._rows.is_overdue):
            with self._sparing_the_run(_TABLE):
                rates = self._rates or state.optimizer.rates()
                rate = {"lr": rates.get(MAIN_GROUP, next(iter(rates.values())))} if rates else {}
                self._rows.show(rate | self._sparsity())
        if not progress.batch:
            progress.epoch_sums = {}
            state.stopwatch.start_epoch()

    def finish(self, summary: Summary, best: Checkpoint) -> None:
        """Say how long the run took, what it reached, and where that is."""
        if not self._is_writing:
            return
        page = [] if PAGE in self._failed else [f"Report:     {self._folder / PAGE}"]
        for paragraph in ending(self._state, self._task, summary, best), [f"Checkpoint: {best.path}", *page]:
            self._console.show("")
            for line in paragraph:
                log.info("%s", line)

    def exhibit(self, split: str, sums: Sums) -> None:
        """Show what an evaluation found besides its metrics. The network must still hold the weights that it scored."""
        if not self._is_writing:
            return
        model, step = self._state.model, self._state.step
        with self._sparing_the_run("the task's samples and details"):
            samples = self._task.samples(model.network, model.replicas.contexts[0], split, sums)
            self._page.show(split, step, Details.of(self._task.details(sums)), samples)
            with self._sparing_the_run("TensorBoard"):
                if self._board:
                    self._board.samples(step, split, samples)

    def record(self, split: str, metrics: Mapping[str, float]) -> Record | None:
        step, progress = self._state.step, self._state.progress
        # Resuming a finished run tests it again, which is no new record.
        if not self._is_writing or (split == "test" and self._records and step in self._records.tested_steps):
            return None
        figures = "  ".join(f"{name} {number(name, value)}" for name, value in metrics.items())
        log.info("step %d  epoch %d  %-5s  %s", step, progress.latest_epoch, split, figures, extra={"file_only": True})
        record = {"step": step, "epoch": progress.latest_epoch, "batches": progress.batches, "split": split, **metrics}
        with self._sparing_the_run(METRICS):
            if self._records:
                self._records.add(f"{strict_json(record)}\n")
        with self._sparing_the_run("TensorBoard"):
            if self._board:
                self._board.scalars(step, {f"{split}/{name}": value for name, value in metrics.items()})
        if time.monotonic() - self._page_written_at >= PAGE_SECONDS:
            self.write_page()
        return record

    def sync(self) -> None:
        for name, file in (METRICS, self._records), ("TensorBoard", self._board):
            with self._sparing_the_run(name):
                if file:
                    file.sync()

    def write_summary(self, folder: Path, summary: Summary) -> None:
        self._summary = summary
        with self._sparing_the_run(SUMMARY):
            replace_file(folder / SUMMARY, f"{summary.to_json()}\n".encode())

    def write_page(self) -> Future[None]:
        """Bring the page up to date, on a thread of its own."""
        self._page_written_at = time.monotonic()
        return self._page_thread.submit(self._sparing_the_run(PAGE)(self._page.write), self._summary)

    @contextmanager
    def _sparing_the_run(self, what: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # whatever the disk, a library or the task's own code raises
            if what not in self._failed:
                self._failed.add(what)
                log.warning(
                    "Training goes on, but reporting failed in %s: %s", what, describe(error.__cause__ or error)
                )

    def _close(self) -> None:
        for name, file in (METRICS, self._records), ("TensorBoard", self._board):
            with self._sparing_the_run(name):
                if file:
                    file.close()
        self._is_writing, self._records, self._board = False, None, None

    def _introduce(self, folder: Path) -> None:
        state, config, environment = self._state, self._state.config, self._state.environment
        samples = ", ".join(f"{count:,} {split}" for split, count in state.data["samples"].items() if count)
        name = (config.data.kind and config.network.name) or config.task_name  # a user's task need not read --network
        log.info("Training %s on %s samples, into %s", name, samples, folder)
        if state.step and state.step >= self._total_steps:
            log.info("It has taken all of its %s already.", counted(self._total_steps, "step"))
        elif state.optimizer.groups:
            ranks = f", in each of {environment['ranks']} ranks" if environment["ranks"] > 1 else ""
            rate = next(iter(state.optimizer.rates().values()))
            base = "" if rate == config.optimizer.lr else f" from --lr {config.optimizer.lr:g}, at step {state.step}"
            log.info(
                "%s at rate %g (%s%s), for %s, on %s with %s%s",
                *(config.optimizer.name, rate, config.schedule.name, base, self._planned_length()),
                *(config.devices.contexts, counted(environment["threads"], "thread"), ranks),
            )
        if state.progress.batch and not state.progress.epoch_sums and self._task.needs_gradients:
            log.info("The row of epoch %d covers only its steps after %d.", state.progress.epoch, state.step)

    def _planned_length(self) -> str:
        epochs, steps = self._state.config.run.epochs, counted(self._total_steps, "step")
        return f"{counted(epochs, 'epoch')} ({steps})" if epochs else steps

    def _open_board(self, folder: Path) -> None:
        state, config = self._state, self._state.config
        is_new = state.step == (state.progress.first_step or 0)
        self._board = TensorBoard(folder, 0 if is_new else state.step + 1)
        if not is_new:
            return
        metrics = [f"{split}/{config.run.best_metric}" for split in ("val", "test") if state.data["samples"][split]]
        self._board.hyperparameters(0, flatten(config.saved_form()), metrics)
        if (pictures := self._task.pictures(state.model.first_batch)) is not None:
            self._board.pictures(0, "train/samples", pictures)
        if not self._task.needs_gradients:  # a fitted model has no layers to draw
            return
        try:
            self._board.graph(0, nodes_of(state.model.inspector.symbol()))
        except InputError as error:
            log.info("%s TensorBoard will not show one.", error)

    def _histograms(self, step: Step) -> None:
        if self._board:
            arrays = {f"weights/{name}": self._state.model.replicas.read(name) for name in step.gradients}
            for name, gradient in step.gradients.items():
                arrays[f"gradients/{name}"] = gradient.values if isinstance(gradient, Rows) else dense(gradient)
            self._board.histograms(self._state.step, self._state.optimizer.executor.fetch(arrays))

    def _sparsity(self) -> dict[str, float]:
        """The share of zeros among the weights that are pruned or masked."""
        weights = [self._state.model.replicas.read(name) for name in self._state.optimizer.pruned_names()]
        return {"sparsity": 1 - sum(map(np.count_nonzero, weights)) / sum(w.size for w in weights)} if weights else {}
