"""Saving a run while it trains: its settings, its checkpoints and its summary."""

import logging
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from trainer.base.errors import TrainerError, describe
from trainer.base.mx import mx
from trainer.base.run_folder import CODE, CONFIG, FITTED, GIVEN
from trainer.base.user_code import split_reference
from trainer.base.writing import replace_file, strict_json
from trainer.base.yaml_text import dump_yaml
from trainer.checkpoints.checkpoint import Checkpoint
from trainer.checkpoints.folder import FolderHandle, abandoned_path
from trainer.checkpoints.store import CheckpointStore
from trainer.config.saved import given_keys
from trainer.report.summary import Status, Summary
from trainer.tasks.task import Task
from trainer.training.divergence import DivergedError
from trainer.training.reporter import Reporter
from trainer.training.state import TrainingState
from trainer.training.stopwatch import Stopwatch
from trainer.training.summaries import empty_summary, with_best_checkpoint

log = logging.getLogger(__name__)


class Saver:
    """It saves only inside `writing`, which rank 0 alone enters."""

    def __init__(self, state: TrainingState, task: Task, reporter: Reporter) -> None:
        self._state, self._task, self._reporter = state, task, reporter
        self._thread: ThreadPoolExecutor | None = None
        self._pending: Future[None] | None = None
        self._saved_at, self.saved_step = time.monotonic(), -1
        self._saved_position: tuple[int, bool] | None = None

    @property
    def seconds_since_save(self) -> float:
        return time.monotonic() - self._saved_at

    @contextmanager
    def writing(self, store: CheckpointStore, start: Checkpoint | None) -> Iterator[None]:
        """Bring the folder back to `start`, and open it. An error that ends the run is recorded, after a save."""
        self._store, self._saved_at = store, time.monotonic()
        self.saved_step, self._saved_position = (self._state.step, self._position()) if start else (-1, None)
        self._state.stopwatch = Stopwatch(start.manifest.get("seconds") if start else None)
        self._write_settings(is_new=start is None)
        abandoned = abandoned_path(store.run, self._state.step)
        store.rewind(start, abandoned)
        with (
            closing(FolderHandle(store.run)) as self._folder,
            self._reporter.writing(store.run, abandoned),
            ThreadPoolExecutor(1, "checkpoint") as self._thread,
        ):
            try:
                self.summarise("running")
                yield
            except BaseException as error:
                self._end_on(error)
                raise
            finally:
                self._thread = None

    def save(self) -> None:
        """Copy the state now, unless it is saved already, and write it while training goes on."""
        state, progress, validation = self._state, self._state.progress, self._state.validation
        if not self._thread or self._position() == self._saved_position:
            return
        self.wait()
        facts = {
            "step": state.step,
            "batches": progress.batches,
            "skipped_steps": progress.skipped_steps,
            "ends_epoch": progress.latest_epoch if progress.epoch and not progress.batch else None,
            "val": validation.metrics if validation else {},
            "score": validation and validation.score,
            "fitted": state.data["fitted"],
            "environment": state.environment,
            "seconds": state.stopwatch.readings(),
        }
        self._pending = self._thread.submit(self._commit, state.encode(), facts, self._summary("running"))
        self._saved_at, self.saved_step, self._saved_position = time.monotonic(), state.step, self._position()

    def check(self) -> None:
        """Raise the error of a save that has failed meanwhile, or of a folder that has gone."""
        if self._thread:
            self._folder.check()
        if self._pending and self._pending.done():
            self.wait()

    def wait(self) -> None:
        pending, self._pending = self._pending, None
        if pending and (error := pending.exception()):
            self._saved_position = None
            self._folder.check()  # that would be the real cause
            raise error

    def summarise(self, status: Status, test: Mapping[str, float] | None = None) -> Summary:
        """Bring `summary.json` and the report up to date, once the last save is on disk."""
        self.wait()
        summary = self._publish(replace(self._summary(status), metrics={"test": dict(test)} if test else {}))
        self._reporter.write_page().result()
        return summary

    def _position(self) -> tuple[int, bool]:
        return self._state.progress.batches, self._state.progress.owes_validation

    def _commit(self, files: dict[str, bytes], facts: dict[str, Any], summary: Summary) -> None:
        self._reporter.sync()  # the curves go first, so that no checkpoint is ahead of them
        self._store.save(files, facts, self._state.config.run.keep_checkpoints)
        self._publish(summary)

    def _summary(self, status: Status) -> Summary:
        state = self._state
        summary = empty_summary(state.config, state.data)
        return replace(summary, status=status, global_step=state.step, skipped_steps=state.progress.skipped_steps)

    def _publish(self, summary: Summary) -> Summary:
        summary = with_best_checkpoint(summary, self._store, self._state.config.run.best_metric or "")
        self._reporter.write_summary(self._store.run, summary)
        return summary

    def _write_settings(self, is_new: bool) -> None:
        """The fitted files, and `config.yaml` with each FILE.py:NAME pointing to a copy inside the run."""
        folder, config = self._store.run, self._state.config
        if is_new:
            replace_file(folder / GIVEN, strict_json(given_keys(config)).encode())
        for name, content in self._task.fitted.files.items():
            replace_file(folder / FITTED / name, content, make_folder=True)
        for entry, code in self._task.user_code().items():
            key, _, item = entry.partition("/")
            copy = Path(CODE, item or key.partition(".")[0])
            for name, content in code.files.items():
                replace_file(folder / copy / name, content, make_folder=True)
            file, name = split_reference(code.reference)
            copied = f"{copy / file.name}:{name}"
            listed = item and [copied if each == code.reference else each for each in config[key]]
            config = config.replace({key: listed or copied})
        replace_file(folder / CONFIG, dump_yaml(config.saved_form()).encode())

    def _end_on(self, error: BaseException) -> None:
        """Save what is whole, and record the failure. The disk may be the cause: a second error must not hide it."""
        with suppress(TrainerError):
            self.wait()
        if (folder := self._folder.path_now()) is None:
            return
        if self._folder.has_moved():
            self._store = CheckpointStore(folder)
        if isinstance(error, DivergedError):
            error.add_advice(self._store, self._state.progress)
        elif self._state.step and self._state.engine.has_whole_state_after(error):
            with suppress(TrainerError, mx.MXNetError):
                self.save()
                self.wait()
        summary = self.summarise("failed")
        if isinstance(error, TrainerError):
            error.summary = summary
        log.error("%s", describe(error), extra={"file_only": True})
