"""The Trainer: contexts, loaders, network, checkpoint, schedule, optimizer, epochs."""

import functools
import logging
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from trainer.base.arrays import Block
from trainer.base.errors import InputError, unknown_name
from trainer.base.files import replace_file
from trainer.config import Config
from trainer.config.caffe import write_solver
from trainer.config.checks import check_config
from trainer.devices import select_contexts, select_threads
from trainer.engine.engine import Engine, Fitter
from trainer.engine.model import Model
from trainer.loop import Loop
from trainer.metrics import Sums, loss_metrics
from trainer.monitor import Monitor
from trainer.optim.assembly import Timeline, build_optimizer, build_rate
from trainer.optim.optimizer import Optimizer
from trainer.progress import DEFAULT_EPOCHS, Progress, build_timeline, count_batches
from trainer.report.console import Console
from trainer.report.summary import Summary, summarise_test
from trainer.report.tables import network_report
from trainer.run import Run, open_run
from trainer.signals import Interrupted, StopRequest, catching_signals
from trainer.state import TrainingState, describe_environment
from trainer.storage.checkpoint import Checkpoint
from trainer.storage.folder import check_free, fresh_path, locked, write_settings
from trainer.storage.store import CheckpointStore
from trainer.tasks.opening import open_task
from trainer.tasks.task import Task
from trainer.warm_start import warm_start

log = logging.getLogger(__name__)

SPLITS = ("train", "val", "test")


class Trainer:
    """Trains, resumes and tests one run. Making one checks the settings, data and network, and writes nothing.

    `network` and `data` replace those that the settings name. `task` replaces the whole task.
    """

    def __init__(
        self, config: Config | None = None, task: Task | None = None, *, network: Block | None = None, data: Any = None
    ) -> None:
        config = config or Config()
        check_config(config)
        self.folder = Path(config.mode.experiment_dir).expanduser() if config.mode.experiment_dir else fresh_path()
        self._resumes = config.mode.resume
        self._console = Console(config.mode.quiet)
        if config.mode.trains:
            check_free(self.folder, self._resumes)

        with self._console.listening():
            self.contexts = select_contexts(config.devices)
            self.threads = select_threads(config.devices)
            self.task, self.config = open_task(config, task, network, data, self.folder)
            self.loaders = self.task.build_loaders()
            with self._loading():
                self._example = self._first_batch()
            self.model = Model(self.task, self.config, self.contexts, self._example)
            self.network, self.inspector = self.model.network, self.model.inspector
            self.engine = (Engine if self.task.needs_gradients else Fitter)(self.task, self.model, self.config.seed)
            if not config.mode.tests:
                self._prepare_training()

    def train(self, stop_at_step: int | None = None) -> Summary:
        """Train to the end, or pause at `stop_at_step`; a second call carries on. Raises `Interrupted` on a signal."""
        if self.config.mode.tests:
            raise InputError("These settings are for testing only: call test().")
        stop_at_step = self.config.mode.stop_at_step if stop_at_step is None else stop_at_step
        check_free(self.folder, self._resumes)
        with self._console.listening(), catching_signals() as stop, locked(self.folder), self._loading():
            check_free(self.folder, self._resumes)  # another process may have been quicker
            store = CheckpointStore(self.folder)
            state, checkpoint = self._resume(store)
            write_settings(self.folder, self.config, self.task.user_code(), self.task.fitted)
            self._resumes, self.config = True, self.config.replace({"mode.checkpoint_epoch": None})
            with open_run(store, checkpoint, state, self._console) as run:
                summary = self._train(run, state, stop, stop_at_step)
        if stop.signal and summary.status == "interrupted":
            raise Interrupted(stop.signal, summary)
        return summary

    def test(self, checkpoint: str | None = None) -> Summary:
        """Score a checkpoint ("best", "last" or a path) on the test split, or failing that the validation split."""
        with self._console.listening(), self._loading():
            if not (split := next((split for split in ("test", "val") if split in self.loaders), None)):
                raise InputError("This run has neither test nor validation data: name some with --test-dir.")
            if split == "val":
                log.warning("There is no test split, so the validation split is scored.")
            chosen = self.load_checkpoint(checkpoint)
            sums = self._evaluate(split)
            details = {"split": split, **self.task.details(sums)}
            return summarise_test(
                CheckpointStore(self.folder), chosen, self._data_facts(), self._metrics(sums), details
            )

    def load_checkpoint(self, which: str | None = None) -> Checkpoint:
        """Put a checkpoint's weights into the network; by default the one that the settings name, else the best."""
        mode, store = self.config.mode, CheckpointStore(self.folder)
        with self._console.listening():
            if which is None and mode.checkpoint_epoch is not None:
                checkpoint = store.at_epoch(mode.checkpoint_epoch)
            else:
                checkpoint = store.choose(which or mode.checkpoint or "best")
        self.task.fitted.check(checkpoint.manifest["fitted"])
        self.model.replicas.restore(checkpoint.weights())
        return checkpoint

    def describe(self) -> str:
        """What --summary prints."""
        return network_report(self.inspector.calls, self.model.variables())

    def write_solver(self, path: str | Path) -> None:
        with self._console.listening():
            replace_file(Path(path), write_solver(self.config, self.timeline).encode())

    def _prepare_training(self) -> None:
        config = self.config
        if not self.task.needs_gradients:
            config = config.replace({"run.epochs": None, "run.train_steps": 1})
        elif not (config.run.epochs or config.run.train_steps):
            config = config.replace({"run.epochs": DEFAULT_EPOCHS})
        self._batches_per_epoch = count_batches(self.loaders["train"], config, bool(self.model.statistics.names))
        self.timeline: Timeline = build_timeline(config, self._batches_per_epoch)
        rate = build_rate(config.optimizer, config.schedule, self.timeline)
        self.config = config.replace(
            {"optimizer.lr": rate.base, "run.best_metric": config.run.best_metric or self.task.best_metric}
        )
        if self.config.run.best_metric not in (names := self.model.metric_names()):
            raise unknown_name("--best-metric", self.config.run.best_metric, names)
        self.optimizer = self._build_optimizer()
        if "val" not in self.loaders and (config.run.early_stop or self.optimizer.follows_validation()):
            raise InputError("Early stopping and plateau-reduce need validation data: raise --val-fraction.")
        self._has_first_weights = False
        if not (self._resumes and CheckpointStore(self.folder).paths()):
            self._load_first_weights()

    def _build_optimizer(self) -> Optimizer:
        config = self.config
        if not self.task.needs_gradients:
            return Optimizer([], {})
        return build_optimizer(
            config.optimizer, config.schedule, config.update, config.sparsity, self.model.variables(), self.timeline
        )

    def _load_first_weights(self) -> None:
        if self.config.network.init_from and not self._has_first_weights:
            warm_start(self.model, Path(self.config.network.init_from), self.config.network.name_map)
        self._has_first_weights = True

    def _resume(self, store: CheckpointStore) -> tuple[TrainingState, Checkpoint | None]:
        environment = describe_environment(self.config, self.model, self.threads)
        state = TrainingState(
            self.config, self._data_facts(), environment, self.model, self.engine, self.optimizer, Progress()
        )
        epoch = self.config.mode.checkpoint_epoch
        if checkpoint := store.last() if epoch is None else store.at_epoch(epoch):
            state.restore(checkpoint)
            self.task.fitted.check(checkpoint.manifest["fitted"])
            log.info("Resuming from %s", checkpoint.path)
            return state, checkpoint
        if self.optimizer.global_step:
            raise InputError(f"There is no sound checkpoint in {self.folder} to carry on from: make a new Trainer.")
        if self._resumes:
            log.warning("There is no sound checkpoint in %s yet: starting from step 0.", self.folder)
        self._load_first_weights()
        with self.model.replicas.editing() as variables:
            self.optimizer.start(variables)
        return state, None

    def _train(self, run: Run, state: TrainingState, stop: StopRequest, stop_at_step: int | None) -> Summary:
        def should_pause() -> bool:
            return bool(stop.signal) or (stop_at_step is not None and self.optimizer.global_step >= stop_at_step)

        self._announce(state)
        monitor = Monitor(run, state, self.task, self._console)
        if not self.optimizer.global_step:
            scored = [split for split in ("val", "test") if split in self.loaders]
            monitor.introduce(self._example, [f"{split}/{self.config.run.best_metric}" for split in scored])
        validate = functools.partial(self._validate, run) if "val" in self.loaders else None
        loop = Loop(state, run, monitor, self.timeline, validate, should_pause)
        with self._console.progress_bar(self.timeline.total_steps, self.optimizer.global_step):
            loop.train(self.loaders["train"], self._batches_per_epoch)

        if not loop.finished or stop.signal:
            cause = f"Interrupted by {signal.Signals(stop.signal).name}" if stop.signal else "Paused"
            log.info(
                "%s at step %d. To carry on: --experiment-dir %s --resume",
                cause,
                self.optimizer.global_step,
                self.folder,
            )
            return run.summarise("interrupted" if stop.signal else "paused")
        if loop.stopped_early:
            log.info("Stopped early, after %d validations without gain.", state.progress.validations_without_gain)
        best = run.store.choose("best")
        self.model.replicas.restore(best.weights())
        if test := self._score(run, "test") if "test" in self.loaders else None:
            run.record("test", state.progress.epoch - (not state.progress.batch), test)
        log.info("Finished. The best checkpoint is %s", best.path)
        return run.summarise("finished", test)

    def _announce(self, state: TrainingState) -> None:
        config = self.config
        samples = ", ".join(f"{count:,} {split}" for split, count in state.data["samples"].items() if count)
        log.info("Training %s on %s samples, into %s", config.network.name or config.task, samples, self.folder)
        if not self.task.needs_gradients:
            return
        log.info(
            "%s at rate %g (%s), %d steps with batches of %d, on %s with %d threads",
            *(config.optimizer.name, config.optimizer.lr, config.schedule.name, self.timeline.total_steps),
            *(config.data.batch_size, config.devices.contexts, self.threads),
        )

    def _validate(self, run: Run) -> dict[str, float]:
        replicas = self.model.replicas
        with replicas.replaced(self.optimizer.averages(replicas.values())):
            return self._score(run, "val")

    def _score(self, run: Run, split: str) -> dict[str, float]:
        sums = self._evaluate(split)
        run.show(split, self.task.details(sums), self.task.samples(self.network, self.contexts[0], split, sums))
        return self._metrics(sums)

    def _evaluate(self, split: str) -> Sums:
        return self.engine.evaluate(self.loaders[split].epoch())

    def _metrics(self, sums: Sums) -> dict[str, float]:
        return self.task.metrics(sums) | loss_metrics(sums)

    def _data_facts(self) -> dict[str, Any]:
        samples = {split: self.loaders[split].size if split in self.loaders else 0 for split in SPLITS}
        facts = self.task.facts()
        return asdict(facts) | {"samples": samples | facts.samples, "fitted": self.task.fitted.checksums()}

    def _first_batch(self) -> Any:
        loader = next(self.loaders[split] for split in SPLITS if split in self.loaders)
        if (batch := next(iter(loader.epoch()), None)) is None:
            raise InputError(
                f"{loader.size} samples make no whole batch: lower --batch-size, or leave out --drop-last."
            )
        return batch

    @contextmanager
    def _loading(self) -> Iterator[None]:
        """Loader processes live only as long as they are needed."""
        try:
            yield
        finally:
            for loader in self.loaders.values():
                loader.close()
