"""One update, all or nothing, and one evaluation."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from data.loader import Batch, count_rows
from trainer.base.mx import mx
from trainer.config import Config
from trainer.distributed import World
from trainer.engine.checks import IdleWatch, check_batch_norms
from trainer.engine.model import Model
from trainer.engine.passes import Carried, Lap, Passes, no_lap
from trainer.engine.reduction import Work, reduced
from trainer.metrics.sums import Sums, add_sums, loss_metrics, total_of
from trainer.optim.assembly import Timeline, build_optimizer
from trainer.optim.gradients import Gradients
from trainer.optim.optimizer import NotFiniteError, Optimizer, Update

if TYPE_CHECKING:
    from trainer.tasks.task import Task

DEFAULT_EPOCHS = 10


@dataclass
class Step:
    """The result of one update."""

    sums: Sums = field(default_factory=dict)
    not_finite: str | None = None
    """Why it was skipped, if it was."""
    gradients: Gradients = field(default_factory=dict)
    gradient_norm: float = 0.0
    rows: int = 0


class Engine:
    def __init__(self, task: Task, model: Model, seed: int, world: World) -> None:
        self._task, self._model, self._seed, self._world = task, model, seed, world
        self.carried: Carried = {}
        self.idle_watch = IdleWatch()
        self.is_applying = False
        """True only while an update changes the weights. After an error there, the state is not worth saving."""
        self._may_yet_fail = False  # a device works on after an update has returned

    def run_length(self, config: Config) -> dict[str, int | None]:
        """The settings that make the run's length definite."""
        return {} if config.run.epochs or config.run.train_steps else {"run.epochs": DEFAULT_EPOCHS}

    def check_network(self, samples: int, batches: int) -> None:
        """Refuse a network that cannot be trained on an epoch's `samples` in so many `batches`."""
        check_batch_norms(self._model, samples, batches, self._world.size)

    def build_optimizer(self, config: Config, timeline: Timeline) -> Optimizer:
        sections = config.optimizer, config.schedule, config.update, config.sparsity
        return build_optimizer(*sections, self._model.variables(), timeline, self._model.replicas.executor)

    def train(self, batches: Sequence[Batch], first_number: int, optimizer: Optimizer, lap: Lap = no_lap) -> Step:
        """One update from `batches`. If anything in it is not finite, or a pass fails, no state changes.

        `first_number` counts the batches before these, and decides their random numbers.
        """
        replicas, update, step = self._model.replicas, optimizer.begin_update(), Step()
        passes = Passes(self._task, self._model, self._world, self._seed, self.carried, update.inbox, lap)
        clean = passes.statistics
        try:
            for work in self._rounds(passes, batches, first_number, optimizer):
                self._take_note(work, step, update)
                step.rows += work.rows
                self.idle_watch.record(work, is_used=update.add(work.gradients, replicas.variables(), work.batches))
                lap("update")
            with replicas.editing() as variables:
                update.close(variables)
                self.is_applying, self._may_yet_fail = True, optimizer.executor.is_asynchronous
                optimizer.apply(update, variables)
        except NotFiniteError as error:
            replicas.write(clean)
            return Step(not_finite=str(error))
        except BaseException:
            replicas.write(clean)
            raise
        self.is_applying = False
        self.carried, step.gradient_norm = passes.carried, update.norm
        step.gradients = {name: gradient for group in update.gradients.values() for name, gradient in group.items()}
        return step

    def wait_for_update(self) -> None:
        """If the last one has failed on the device, raise its error now. MXNet does so only once."""
        if self._may_yet_fail:
            mx.nd.waitall()
            self._may_yet_fail = False

    def has_whole_state_after(self, error: BaseException) -> bool:
        """An update that fails on a device, say for lack of memory, leaves slots that were never written.

        MXNet reports that at a later wait, where it cannot be told from a failure of the next pass.
        """
        return not (self.is_applying or (self._may_yet_fail and _comes_from_mxnet(error)))

    def evaluate(self, batches: Iterable[Batch], as_training: bool = False) -> Sums:
        """The sums over all ranks. `as_training` measures only what the training log shows."""
        self.wait_for_update()
        passes = Passes(self._task, self._model, self._world, self._seed, {}, self._model.replicas.executor.inbox())
        own = total_of(passes.evaluate(batch, number, as_training) for number, batch in enumerate(batches))
        return total_of(self._world.gather(own))

    def _take_note(self, work: Work, step: Step, update: Update) -> None:
        """Add up its sums once they are known. The optimizer checks the gradients; the rest is checked here."""
        sums, statistics = work.sums, work.statistics

        def note(has_finite_statistics: bool) -> None:
            add_sums(step.sums, sums)
            if not math.isfinite(loss_metrics(sums)["loss"]):
                update.reject("the loss")
            elif not has_finite_statistics:
                fetched = self._model.replicas.executor.fetch(statistics)
                update.reject(next(name for name, values in fetched.items() if not np.isfinite(values).all()))

        is_finite = np.isfinite(np.concatenate(list(statistics.values()), axis=None)).all() if statistics else True
        update.inbox.request(is_finite, note)

    def _rounds(self, passes: Passes, batches: Sequence[Batch], first: int, optimizer: Optimizer) -> Iterator[Work]:
        """The work of all ranks: in one piece, unless each batch must be clipped by itself."""
        own = (passes.train(batch, number) for number, batch in enumerate(batches, first))
        if self._world.size == 1:
            yield from own
            return
        for works in ([work] for work in own) if optimizer.has_stages_before_accumulation() else [own]:
            work = reduced(self._world, works, optimizer.accumulates_mean(), optimizer.executor, passes.inbox)
            passes.statistics = work.statistics
            self._model.replicas.write(work.statistics)
            yield work


class Fitter(Engine):
    """For a task without gradients: its one step fits every parameter to all the data."""

    def run_length(self, config: Config) -> dict[str, int | None]:
        return {"run.epochs": None, "run.train_steps": 1}

    def build_optimizer(self, config: Config, timeline: Timeline) -> Optimizer:
        return Optimizer([], {}, self._model.replicas.executor)

    def train(self, batches: Sequence[Batch], first_number: int, optimizer: Optimizer, lap: Lap = no_lap) -> Step:
        self._model.replicas.restore(self._world.from_main_rank(self._task.fit))
        optimizer.global_step += 1
        return Step(self.evaluate(batches, as_training=True), rows=sum(map(count_rows, batches)))


def _comes_from_mxnet(error: BaseException) -> bool:
    cause = error.__cause__ or error.__context__
    return isinstance(error, mx.MXNetError) or (cause is not None and _comes_from_mxnet(cause))


def build_engine(task: Task, model: Model, seed: int, world: World) -> Engine:
    return (Engine if task.needs_gradients else Fitter)(task, model, seed, world)
