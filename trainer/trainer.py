"""The Trainer: set-up, resume, epochs, steps, validation, saving and testing."""

import logging
import math
import signal
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from data.loader import Batch, count_rows
from data.splits import SPLITS
from trainer.base.errors import InputError, Interrupted, TrainerError
from trainer.base.memory import explaining_lack_of_memory
from trainer.base.mx import Block
from trainer.base.streams import forgiving_streams
from trainer.base.writing import replace_file
from trainer.checkpoints.checkpoint import Checkpoint
from trainer.checkpoints.folder import check_free, fresh_path, locked
from trainer.checkpoints.store import CheckpointStore
from trainer.config import Config
from trainer.config.caffe import write_solver
from trainer.config.changes import warn_of_other_preprocessing
from trainer.config.checks import check_config
from trainer.distributed import join_world
from trainer.distributed.agreement import check_agreement
from trainer.distributed.devices import select_contexts, select_threads, turns_at_cores
from trainer.distributed.sharing.turns import Turns
from trainer.engine.engine import build_engine
from trainer.engine.frozen.cache import Workload
from trainer.engine.model import Model
from trainer.metrics.directions import checkpoint_score
from trainer.metrics.sums import Sums, loss_metrics
from trainer.optim.optimizer import Optimizer
from trainer.report.console import Console
from trainer.report.summary import Summary
from trainer.report.tables import network_report
from trainer.tasks.selection import build_loaders, open_task
from trainer.tasks.task import Batches, Task
from trainer.training.callbacks import Callback
from trainer.training.chosen_metrics import ChosenMetrics
from trainer.training.data_record import check_tested_data, describe_data
from trainer.training.divergence import DivergedError, check_result, watch_loss
from trainer.training.plan import Position, plan_run
from trainer.training.reporter import Record, Reporter
from trainer.training.saver import Saver
from trainer.training.signals import EvaluationCutShort, StopRequest
from trainer.training.start import Start
from trainer.training.state import TrainingState, Validation, describe_environment
from trainer.training.summaries import empty_summary, with_test, with_tested_checkpoint
from trainer.training.trials import Trials

log = logging.getLogger(__name__)


class Trainer:
    """Trains, resumes and tests one run. Making one checks the settings, data and network, and writes nothing.

    `network` and `data` replace those that the settings name. `task` replaces the whole task.
    With `compare_networks`, as on the command line, a task may train several networks now to choose its default.
    That may be a forest, which has no layers and takes one step, so Python code must ask for it. Meanwhile the
    run's folder holds the settings, so that a resume can follow a stop.
    """

    def __init__(
        self,
        config: Config | None = None,
        task: Task | None = None,
        *,
        network: Block | None = None,
        data: Any = None,
        callbacks: Sequence[Callback] = (),
        compare_networks: bool = False,
    ) -> None:
        config, self.world = config or Config(), join_world()
        self.world.timeout = config.devices.rank_timeout
        self.callbacks = list(callbacks) if self.world.is_main_rank else []
        self._console = Console(config.mode.quiet, mute=not self.world.is_main_rank)
        self._stop = StopRequest(self.world)
        self._resumes, self._checkpoint_epoch = config.mode.resume, config.mode.checkpoint_epoch
        self.loaders: dict[str, Batches] = {}
        self.turns = Turns(None)
        with self._working():
            check_config(config)
            self.folder = self._choose_folder(config)
            self.contexts = select_contexts(config.devices, self.world)
            self.threads = select_threads(config.devices, self.world)
            self.turns = turns_at_cores(config.devices, self.threads, self.world)
            trials = Trials(self.world, self.contexts[0], self.threads, self.turns)
            compares = compare_networks and config.mode.trains
            with trials.resumable(self.folder, config) if compares else nullcontext() as run_trial:
                self.task, self.config = open_task(config, task, network, data, self.folder, run_trial)
            self.loaders = build_loaders(self.task, needs_training_split=not config.mode.tests)
            self.model = self._build_model()
            self.network, self.inspector = self.model.network, self.model.inspector
            self.engine = build_engine(self.task, self.model, self.config.seed, self.world)
            self._chosen = ChosenMetrics(self.task, self.config, self.loaders, self.model.metric_names)
            self._data = describe_data(self.task, self.loaders)
            self._start = Start(self.task, self.model, self.world, self._data)
            self._divide_among_ranks()
            if not config.mode.tests:
                self._set_up_training()

    # Training

    def train(self, stop_at_step: int | None = None) -> Summary:
        """Train to the end, or pause at `stop_at_step`; a second call carries on. Raises `Interrupted` on a signal."""
        if self.config.mode.tests:
            raise InputError("These settings are for testing only: call test().")
        if self.config is not self.plan.config:  # the caller has replaced it, say to train for longer
            with self._working():
                self._set_up_training()
        self._stop = StopRequest(self.world, self.config.mode.stop_at_step if stop_at_step is None else stop_at_step)
        self.model.features.remembers = self.timeline.total_steps > self.timeline.steps_per_epoch
        store, writes = CheckpointStore(self.folder), self.world.is_main_rank
        lock = locked(self.folder, self._resumes) if writes else nullcontext()
        with self._working(), self._stop.catching_signals(), forgiving_streams(), lock:
            start = self._resume(store)
            with self._saver.writing(store, start) if writes else nullcontext():
                summary = None
                with suppress(EvaluationCutShort):
                    summary = self._train_and_test(store)
                summary = summary or self._stop_unfinished()
        for callback in self.callbacks:
            callback.on_end(self, summary)
        if summary.status == "interrupted":
            raise Interrupted(self._stop.signal, summary)
        return summary

    def pause(self) -> None:
        """From a callback or another thread: save after the current step, and let `train` return."""
        self._stop.pause()

    @property
    def received_signal(self) -> int:
        """The signal that came during `train`, even one too late to interrupt it, or 0."""
        return self._stop.received

    def _resume(self, store: CheckpointStore) -> Checkpoint | None:
        """Restore the state from the checkpoint to carry on from. Without one, start anew."""
        epoch = self._checkpoint_epoch
        start = self.world.from_main_rank(lambda: store.last() if epoch is None else store.at_epoch(epoch))
        if start:
            self._state.restore(start)
            self.task.fitted.check(start.manifest["fitted"])
            log.info("Resuming from %s", start.path)
        elif self._state.step > (self._state.progress.first_step or 0):
            raise InputError(f"There is no sound checkpoint in {self.folder} to carry on from: make a new Trainer.")
        else:
            self._start.begin(self._state)
            if self._resumes:
                log.warning(
                    "There is no sound checkpoint in %s yet: starting from step %d.", self.folder, self._state.step
                )
        self._resumes, self._checkpoint_epoch = True, None
        return start

    def _train_and_test(self, store: CheckpointStore) -> Summary | None:
        """Returns None if the run is asked to stop before its end."""
        if self._state.progress.owes_validation:
            self._validate()
            self._reporter.row(self._is_finished())
            self._saver.save()
        elif self._state.step == self._state.progress.first_step:
            self._saver.save()  # from here on, the run does not need what it continues
        self._wait_and_poll()
        while not (self._is_finished() or self._stop.is_agreed):
            self._train_epoch()
        return self._finish(store) if self._is_finished() and not self._stop.signal else None

    def _train_epoch(self) -> None:
        """Train until the epoch ends, the run is finished, or it is asked to stop."""
        state, progress = self._state, self._state.progress
        epoch, remaining = progress.epoch, self.plan.batches_per_epoch - progress.batch
        batches = islice(self.loaders["train"].epoch(epoch, progress.batch), remaining)
        while progress.epoch == epoch and not (self._is_finished() or self._stop.is_agreed):
            before = Position(state.step, epoch)
            self._train_step(batches, before)
            if progress.owes_validation:
                self._validate()
            self._reporter.row(self._is_finished())
            if (state.validation and state.validation.is_best) or self._save_is_due(before):
                self._saver.save()
            self._wait_and_poll()

    def _wait_and_poll(self) -> None:
        """Wait for a turn at the cores, unless the run is asked to stop. The poll holds the other ranks back too."""
        self.turns.wait(unless=self._stop.is_pending)
        self._stop.poll(self._state.step)

    def _train_step(self, batches: Iterator[Batch], before: Position) -> None:
        """One update, from the next batch or, with accumulation, the next few."""
        state, progress = self._state, self._state.progress
        rates, started = self.optimizer.rates(), time.perf_counter()
        if not (group := list(islice(batches, self.config.update.accum_steps))):
            raise TrainerError("The training loader gave fewer batches than its length.")
        step = self.engine.train(group, progress.batches, self.optimizer)
        state.validation = None
        progress.advance(len(group), self.plan.batches_per_epoch)
        if not progress.batch:
            self.engine.carried = {}
        self._count_skip(step.not_finite)
        if progress.first_loss is None and not step.not_finite:
            progress.first_loss = loss_metrics(step.sums)["loss"]
        progress.owes_validation = self._validation_is_due(before)
        self.engine.idle_watch.check(self.config, self.optimizer, self.plan.batches_per_epoch, self._is_finished())

        if record := self._reporter.step(step, rates, time.perf_counter() - started, self._is_finished()):
            watch_loss(record, progress)
        self._announce(record)
        for callback in () if step.not_finite else self.callbacks:
            callback.on_step(self, state.step)
        self._saver.check()

    def _validate(self) -> None:
        """Score the validation split, with the averaged weights if there are any, and tell the schedules."""
        replicas, progress, run = self.model.replicas, self._state.progress, self.config.run
        with replicas.replaced(self.optimizer.averages(replicas.variables())):
            metrics, sums = self._evaluate("val", self._stop.until_signal(self._in_turns("val")))
            self._reporter.exhibit("val", sums)
        score = checkpoint_score(metrics, run.best_metric or "loss", run.best_mode or "min")
        self._state.validation = Validation(metrics, score, is_best=progress.record_score(score))
        progress.validated_step, progress.owes_validation = self._state.step, False
        record = self._reporter.record("val", metrics)
        for group in self.optimizer.observe(improved=not progress.validations_without_gain):
            rate = self.optimizer.rates()[group]
            log.info("step %d  no gain: the rate of %s is now %g", self._state.step, group, rate)
        self._announce(record)

    def _finish(self, store: CheckpointStore) -> Summary:
        """Leave the best weights in the network, and test them."""
        progress, test = self._state.progress, None
        if self.plan.stops_early(progress):
            log.info("Stopped early, after %d validations without gain.", progress.validations_without_gain)
        self._saver.save()
        self._saver.wait()
        best = self.world.from_main_rank(store.choose, "best")
        check_result(best, progress)
        self.model.replicas.restore(best.weights())
        if "test" in self.loaders:
            test, sums = self._evaluate("test", self._stop.until_signal(self._in_turns("test")))
            self._reporter.exhibit("test", sums)
            self._announce(self._reporter.record("test", test))
        self.turns.leave()
        summary = self.world.from_main_rank(self._saver.summarise, "finished", test)
        self._reporter.finish(summary, best)
        return summary

    def _stop_unfinished(self) -> Summary:
        self.turns.leave()
        self._saver.save()
        self._saver.wait()
        cause = f"Interrupted by {signal.Signals(self._stop.signal).name}" if self._stop.signal else "Paused"
        log.info("%s at step %d, and saved in %s", cause, self._state.step, self.folder)
        return self.world.from_main_rank(self._saver.summarise, "interrupted" if self._stop.signal else "paused")

    def _is_finished(self) -> bool:
        return self.plan.is_finished(self._state.step, self._state.progress)

    def _validation_is_due(self, before: Position) -> bool:
        step, progress = self._state.step, self._state.progress
        is_due = self._is_finished() or self.plan.validates_between(before, Position(step, progress.epoch))
        return is_due and "val" in self.loaders and step > progress.validated_step

    def _save_is_due(self, before: Position) -> bool:
        step, progress = self._state.step, self._state.progress
        if progress.skipped_streak and step == self._saver.saved_step:
            return False  # while updates are skipped, copies of one state must not push older checkpoints out
        return self.plan.saves_between(before, Position(step, progress.epoch), self._saver.seconds_since_save)

    def _count_skip(self, not_finite: str | None) -> None:
        progress, step = self._state.progress, self._state.step
        progress.record_skip(not_finite)
        if not not_finite:
            return
        log.warning("Skipped an update after step %d: %s is not finite.", step, not_finite)
        if progress.skipped_streak >= self.config.update.max_skipped_streak or (self._is_finished() and not step):
            streak = f"{progress.skipped_streak} updates in a row were not finite"
            raise DivergedError(f"{streak}, starting with {progress.first_not_finite}")

    def _announce(self, record: Record | None) -> None:
        for callback in self.callbacks:
            if record:
                callback.on_record(self, record)

    # Testing and inspecting

    def test(self, checkpoint: str | None = None) -> Summary:
        """Score a checkpoint ("best", "last" or a path) on the test split, or failing that the validation split."""
        with self._working():
            if not (split := next((split for split in ("test", "val") if split in self.loaders), None)):
                raise InputError("This run has neither test nor validation data: name some with --test-dir.")
            if split == "val":
                log.warning("There is no test split, so the validation split is scored.")
            elif self.config.mode.tests and "val" in self.loaders and self.config.origin("data.val_dir") == "user":
                log.warning("The test split is scored. To score the data of --val-dir, give it to --test-dir.")
            summary = empty_summary(self.config, self._data)
            if self.config.tests_without_run:
                self._start.load_first_weights(self.config)
            else:
                chosen, store = self.load_checkpoint(checkpoint), CheckpointStore(self.folder)
                state = chosen.state()
                check_tested_data(state["data"], self._data, split, self.config)
                warn_of_other_preprocessing(state["config"], self.config)
                summary = self.world.from_main_rank(with_tested_checkpoint, summary, store, chosen)
            metrics, sums = self._evaluate(split, self._in_turns(split), is_training=False)
            return with_test(summary, split, self._data["samples"][split], metrics, self.task.details(sums))

    def load_checkpoint(self, which: str | None = None) -> Checkpoint:
        """Put a checkpoint's weights into the network; by default the one that the settings name, else the best."""
        choice: str | int = which or self.config.mode.checkpoint or "best"
        if not which and self._checkpoint_epoch is not None:
            choice = self._checkpoint_epoch
        with self._working():
            checkpoint = self.world.from_main_rank(CheckpointStore(self.folder).choose, choice)
            self.task.fitted.check(checkpoint.manifest["fitted"])
            self.model.replicas.restore(checkpoint.weights())
        return checkpoint

    def describe(self) -> str:
        """The text of --summary."""
        return network_report(self.inspector.calls, self.model.variables())

    def write_solver(self, path: str | Path) -> None:
        with self._working():
            solver = write_solver(self.config, self.timeline)
            replace_file(Path(path).expanduser(), solver.encode(), make_folder=True)

    def new_optimizer(self) -> Optimizer:
        """The optimizer that the settings describe, with no state yet."""
        return self.engine.build_optimizer(self.config, self.timeline)

    def _in_turns(self, split: str) -> Iterator[Batch]:
        for batch in self.loaders[split].epoch():
            self.turns.wait(unless=self._stop.has_signal)
            self.world.gather(None)  # the other ranks wait too
            yield batch

    def _evaluate(
        self, split: str, batches: Iterable[Batch], is_training: bool = True
    ) -> tuple[dict[str, float], Sums]:
        sums = self.engine.evaluate(batches)
        chosen = self.world.from_main_rank(self._chosen.score, split, sums, self.config.run.best_metric, is_training)
        return self.task.metrics(sums) | chosen | loss_metrics(sums), sums

    # Setting up

    def _choose_folder(self, config: Config) -> Path:
        folder = Path(config.mode.experiment_dir).expanduser() if config.mode.experiment_dir else fresh_path()
        if config.mode.trains and self.world.is_main_rank:
            check_free(folder, config.mode.resume)
        return self.world.broadcast(folder)

    def _build_model(self) -> Model:
        batch, samples = self._first_batch(), sum(loader.size for loader in self.loaders.values())
        rows = math.ceil(count_rows(batch) / (len(self.contexts) * self.world.size))
        workload = Workload(samples, rows, self.threads, is_augmented=bool(self.config.data.augment))
        self.turns.wait()
        return Model(self.task, self.config, self.contexts, batch, workload)

    def _first_batch(self) -> Batch:
        loader = next(self.loaders[split] for split in SPLITS if split in self.loaders)
        if (batch := next(iter(loader.epoch()), None)) is None:
            raise InputError(f"{loader.size} samples make no whole batch: lower --batch-size, or drop --drop-last.")
        loader.close()
        return batch

    def _divide_among_ranks(self) -> None:
        check_agreement(self.world, self.config, self._data, self.task.user_code())
        for split, loader in self.loaders.items():
            loader.part = self.world.rank, self.world.size
            loader.least_rows = self.model.least_rows if split == "train" else 1

    def _set_up_training(self) -> None:
        self.plan = plan_run(self.config, self.task, self.model, self.engine, self.loaders["train"], self._chosen)
        self.config, self.timeline = self.plan.config, self.plan.timeline
        self.optimizer = self.new_optimizer()
        if "val" not in self.loaders and (self.config.run.early_stop or self.optimizer.follows_validation()):
            raise InputError(
                "Early stopping and plateau-reduce need validation data: give --val-dir, or raise --val-fraction."
            )
        environment = describe_environment(self.config, self.model, self.threads, self.world.size)
        self._state = TrainingState(self.plan, self._data, environment, self.model, self.engine, self.optimizer)
        self._reporter = Reporter(self._state, self.task, self._console, validates="val" in self.loaders)
        self._saver = Saver(self._state, self.task, self._reporter)
        if not (self._resumes and self.world.from_main_rank(CheckpointStore(self.folder).paths)):
            self._start.load(self._state)

    @contextmanager
    def _working(self) -> Iterator[None]:
        """Our log goes to the console, a failure to the other ranks, and no loader process or turn stays behind."""
        with self.world.guarded(), self._console.listening(), explaining_lack_of_memory():
            try:
                yield
            finally:
                self.turns.leave()
                for loader in self.loaders.values():
                    loader.close()
