"""One trial as an ordinary run: training it, pruning it, and testing it if it wins."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from trainer.base.errors import InputError, TrainerError, describe
from trainer.base.run_folder import CONFIG, has_checkpoint
from trainer.checkpoints.store import CheckpointStore
from trainer.config import load_config
from trainer.report.console import Console
from trainer.report.summary import Summary
from trainer.tools.sweep.checks import changed_conditions, conditions_of, first_settings, set_up
from trainer.tools.sweep.folder import Score, Sweep, SweepFolder, Trial, TrialStatus
from trainer.tools.sweep.search import is_hopeless
from trainer.trainer import Trainer
from trainer.training.callbacks import Callback
from trainer.training.divergence import DivergedError
from trainer.training.summaries import saved_status

MOST_KILLS = 3  # with no new checkpoint in between


class TrialRun(Callback):
    """It fills in `trial`. An error that is not the trial's own fault is raised, and leaves the trial to resume."""

    def __init__(
        self, sweep: Sweep, trial: Trial, folder: SweepFolder, console: Console, on_score: Callable[[], None]
    ) -> None:
        self._sweep, self._trial, self._folder = sweep, trial, folder
        self._console, self._on_score = console, on_score
        self._path = folder.path / trial.name
        self._trainer: Trainer | None = None
        self._loss: float | None = None
        self._started = time.monotonic()

    @property
    def late_signal(self) -> int:
        """A signal that came too late to stop the run. It must still stop the sweep."""
        return self._trainer.received_signal if self._trainer else 0

    def start(self) -> None:
        """Record the start beforehand, since a process that the system kills can record nothing."""
        trial, store = self._trial, CheckpointStore(self._path)
        step = max((manifest["step"] for manifest in store.manifests().values()), default=0)
        trial.starts = trial.starts + 1 if step == trial.first_step else 1
        trial.status, trial.first_step = "running", step
        trial.curve = [score for score in trial.curve if score.step <= step]
        self._folder.write_trial(trial)

    def train(self) -> None:
        trial = self._trial
        if trial.starts > MOST_KILLS:
            cause = (
                f"it was killed {MOST_KILLS} times in a row after step {trial.first_step}, perhaps for lack of memory"
            )
            self._end("failed", TrainerError(cause))
            return
        try:
            trainer = self._open()
        except InputError as error:
            if has_checkpoint(self._path):
                raise
            # These settings were sound when the sweep began. If they fail too, the data or the machine is the cause.
            set_up(self._sweep.fixed, first_settings(self._sweep.space), self._folder.path)
            self._end("failed", error)
            return
        self._check_conditions(trainer)
        trainer.loaders.pop("test", None)  # only the winner may see it
        try:
            with self._console.progress_bar(trainer.timeline.total_steps, trial.first_step):
                # A kill may have come between the checkpoint of a pruned trial and the note that it is pruned.
                summary = trainer.train(stop_at_step=0 if self._is_hopeless() else None)
        except DivergedError as error:
            self._end("diverged", error)
        except Exception as error:
            if isinstance(error, OSError) or isinstance(error.__cause__, OSError) or not self._has_failed_itself():
                raise
            self._end("failed", error)
        else:
            self._conclude(summary)

    def test(self) -> None:
        """Resuming a finished run trains no further, and tests its best checkpoint."""
        self._check_conditions(trainer := self._open())
        self._trial.test = trainer.train().metrics.get("test", {})

    def on_step(self, trainer: Trainer, step: int) -> None:
        examples = (step - self._trial.first_step) * trainer.config.data.batch_size * trainer.config.update.accum_steps
        epoch = (step - 1) // trainer.timeline.steps_per_epoch
        self._console.advance(epoch, step, examples / (time.monotonic() - self._started), lambda: self._loss)

    def on_record(self, trainer: Trainer, record: Mapping[str, Any]) -> None:
        if record["split"] == "train":
            self._loss = record["loss"]
        step, value = record["step"], record.get(self._sweep.metric, math.nan)
        if record["split"] != "val" or not (math.isfinite(value) and math.isfinite(record["loss"])):
            return
        score = Score(step, 100 * step // trainer.timeline.total_steps, float(value))
        self._trial.curve = [*(each for each in self._trial.curve if each.step < step), score]
        self._folder.write_trial(self._trial)  # ahead of the checkpoint, so that a resume misses no score
        self._on_score()
        if self._is_hopeless():
            trainer.pause()

    def _open(self) -> Trainer:
        mode = {"experiment_dir": str(self._path), "resume": True, "quiet": True}
        config = load_config(self._sweep.fixed, self._trial.settings, mode)
        if not (self._path / CONFIG).exists():
            config = config.replace({"mode.resume": False})  # or it would warn that there is nothing to resume
        self._console.hand_over()  # the sweep's own lines do not belong in this run's log
        self._trainer = Trainer(config, callbacks=[self])
        return self._trainer

    def _check_conditions(self, trainer: Trainer) -> None:
        if changed := changed_conditions(self._sweep.conditions, conditions_of(trainer)):
            raise InputError(
                f"{self._trial.name} could not be compared with the other trials: since the sweep began, {changed} "
                "changed. Restore that and --resume, or start a new sweep in another --experiment-dir."
            )

    def _is_hopeless(self) -> bool:
        return is_hopeless(self._sweep, self._trial, self._folder.read_trials())

    def _has_failed_itself(self) -> bool:
        """Whether the run got as far as recording a failure. A resume that is refused does not."""
        return saved_status(self._path) == "failed"

    def _conclude(self, summary: Summary) -> None:
        if not summary.best or summary.best["selected_on"] != "val":
            self._end("diverged", DivergedError(f"its validation {self._sweep.metric} was never finite"))
            return
        self._trial.value = summary.best["value"]
        self._end("finished" if summary.status == "finished" else "pruned")

    def _end(self, status: TrialStatus, error: Exception | None = None) -> None:
        # The advice on a divergence is for a single run.
        cause = error.cause if isinstance(error, DivergedError) else error and describe(error)
        self._trial.status, self._trial.error = status, cause or None
