"""What a run starts from while it has no checkpoint of its own: first weights, or the whole state of another run."""

import functools

from trainer.config import Config
from trainer.distributed import World
from trainer.engine.model import Model
from trainer.tasks.task import Task
from trainer.training.continuation import continue_run, skip_epochs
from trainer.training.data_record import DataRecord
from trainer.training.state import TrainingState
from trainer.weights.first_weights import init_from_weights


class Start:
    def __init__(self, task: Task, model: Model, world: World, data: DataRecord) -> None:
        self._task, self._model, self._world, self._data = task, model, world, data
        self._has_first_weights = False

    def load_first_weights(self, config: Config) -> None:
        """Only once, as the caller may change them before training."""
        if not self._has_first_weights:
            model = self._model
            model.replicas.write(self._task.first_weights(model.network))
            forward = functools.partial(model.try_forward, training=False)
            model.replicas.write(init_from_weights(model.network, config, model.inspector.calls, forward))
            self._data["fitted"] = self._task.fitted.checksums()  # the task may have added to them
        self._has_first_weights = True

    def load(self, state: TrainingState) -> None:
        if not state.config.network.continue_from:
            self.load_first_weights(state.config)
            if state.config.network.init_epoch and not state.progress.is_continued:
                skip_epochs(state)
        elif not state.progress.is_continued:
            continue_run(state, self._task, self._world)

    def begin(self, state: TrainingState) -> None:
        """Make `state` ready for the first update, with the same weights on every rank."""
        self.load(state)
        replicas = self._model.replicas
        replicas.write(self._world.from_main_rank(dict, replicas.values()))
        if not state.progress.is_continued:
            with replicas.editing() as variables:
                state.optimizer.start(variables)
