"""Trial runs, by which a task compares networks. They train as a run does, but report nothing and save no weights."""

import functools
import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from data.loader import count_rows
from trainer.base.mx import Context
from trainer.base.run_folder import CONFIG, GIVEN, has_checkpoint
from trainer.base.writing import replace_file, strict_json
from trainer.base.yaml_text import dump_yaml
from trainer.checkpoints.folder import locked
from trainer.config import Config
from trainer.config.saved import given_keys
from trainer.distributed import World
from trainer.distributed.sharing.turns import Turns
from trainer.engine.engine import build_engine
from trainer.engine.frozen.cache import Workload
from trainer.engine.model import Model
from trainer.metrics.directions import checkpoint_score, direction_of
from trainer.metrics.sums import Sums, loss_metrics
from trainer.optim.gradients import Array
from trainer.tasks.task import RunTrial, Task
from trainer.training.plan import build_timeline

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trials:
    """They run on one tower of the main rank, so that the number of towers and ranks cannot change a choice."""

    world: World
    context: Context
    threads: int
    turns: Turns

    def run(self, task: Task) -> Sums:
        """Train an open task, and score its test split with the weights that were best on its validation split."""
        return self.world.from_main_rank(self._run_alone, task)

    @contextmanager
    def resumable(self, folder: Path, config: Config) -> Iterator[RunTrial]:
        """Gives `run`. From the first trial to the end of the block, `folder` has the settings for a bare --resume."""
        with ExitStack() as stack:

            @functools.cache
            def keep_settings(task: str, kind: str) -> None:
                stack.enter_context(_settings_kept(folder, config.completed({"task": task, "data.kind": kind})))

            def run(task: Task) -> Sums:
                if self.world.is_main_rank:
                    keep_settings(task.config.task, task.config.data.kind)
                return self.run(task)

            yield run

    def _run_alone(self, task: Task) -> Sums:
        loaders = task.build_loaders()
        train = loaders["train"]
        first_batch = next(iter(train.epoch()))
        workload = Workload(train.size, count_rows(first_batch), self.threads, is_augmented=False)
        model = Model(task, task.config, [self.context], first_batch, workload)
        engine = build_engine(task, model, task.config.seed, World())
        config = task.config.completed(engine.run_length(task.config))
        timeline = build_timeline(config, len(train))
        optimizer, replicas = engine.build_optimizer(config, timeline), model.replicas
        with replicas.editing() as variables:
            optimizer.start(variables)

        direction = direction_of(task.best_metric, task.metric_directions)
        best_score: list[float] = []
        best_weights: Mapping[str, Array] = {}
        for epoch in range(config.run.epochs or 1):
            for number, batch in enumerate(islice(train.epoch(epoch), timeline.total_steps), epoch * len(train)):
                self.turns.wait()
                engine.train([batch], number, optimizer)
            if "val" in loaders and task.needs_gradients:
                sums = engine.evaluate(loaders["val"].epoch())
                score = checkpoint_score(task.metrics(sums) | loss_metrics(sums), task.best_metric, direction)
                if score and score > best_score:
                    best_score, best_weights = score, replicas.snapshot(replicas.parameters)
        replicas.write(best_weights)
        return engine.evaluate(loaders["test"].epoch())


@contextmanager
def _settings_kept(folder: Path, config: Config) -> Iterator[None]:
    """Only a stop leaves them behind. After an error, the folder must be free for the corrected command."""
    files = {GIVEN: strict_json(given_keys(config)), CONFIG: dump_yaml(config.saved_form())}
    with locked(folder, config.mode.resume), ExitStack() as clean_up:
        for name, text in () if has_checkpoint(folder) else files.items():
            if not (folder / name).exists():
                clean_up.callback((folder / name).unlink, missing_ok=True)
            replace_file(folder / name, text.encode())
        try:
            yield
        except (KeyboardInterrupt, SystemExit):
            clean_up.pop_all()
            log.info("Stopped while comparing networks. Add --resume to start the run in %s again.", folder)
            raise
