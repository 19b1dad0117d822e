"""Everything that a checkpoint holds, gathered from the parts of a run and handed back to them."""

import functools
import logging
import platform
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

import trainer
from networks.runner import can_fuse
from trainer.base.cores import cpu_kind
from trainer.base.mx import mx
from trainer.checkpoints.checkpoint import Checkpoint, encode
from trainer.config import Config
from trainer.config.changes import allowed_changes, saved_config
from trainer.distributed.devices import card_names
from trainer.engine.engine import Engine
from trainer.engine.model import Model
from trainer.metrics.sums import restored_sums, saved_sums
from trainer.optim.optimizer import Optimizer
from trainer.training.data_record import DataRecord, check_resumed_data
from trainer.training.divergence import DivergedError
from trainer.training.past import Past
from trainer.training.plan import Plan
from trainer.training.progress import Progress
from trainer.training.stopwatch import Stopwatch

log = logging.getLogger(__name__)

_DECIDES_BITS = (
    *("threads", "towers", "ranks", "cpu", "gpu", "mxnet", "numpy"),
    *("tuned", "update", "deterministic", "convolutions", "fast_dropout"),
)
_IN_FIRST_RELEASE = {"update": "host", "convolutions": "mxnet", "fast_dropout": False}


def describe_environment(config: Config, model: Model, threads: int, ranks: int) -> dict[str, Any]:
    return {
        "gluon_train": trainer.__version__,
        "python": platform.python_version(),
        "mxnet": mx.__version__,
        "numpy": np.__version__,
        "cpu": cpu_kind(),
        "threads": threads,
        "towers": [context.device_type for context in model.replicas.contexts],
        "ranks": ranks,
        "tuned": config.devices.tuned,
        "update": "device" if config.devices.updates_on_device else "host",
        "gpu": card_names(model.replicas.contexts),
        "deterministic": config.devices.deterministic or not config.devices.is_gpu,
        "convolutions": config.devices.fused_convolutions if can_fuse() else "mxnet",
        "fast_dropout": config.devices.makes_masks,
    }


class Validation(NamedTuple):
    metrics: dict[str, float]
    score: list[float] | None
    """What checkpoints are ranked by. None if the metrics are not finite."""
    is_best: bool


@dataclass
class TrainingState:
    plan: Plan
    data: DataRecord
    environment: dict[str, Any]
    model: Model
    engine: Engine
    optimizer: Optimizer
    progress: Progress = field(default_factory=Progress)
    validation: Validation | None = None
    """That of the present weights, if they have had one."""
    stopwatch: Stopwatch = field(default_factory=Stopwatch)

    @property
    def config(self) -> Config:
        return self.plan.config

    @property
    def step(self) -> int:
        return self.optimizer.global_step

    def encode(self) -> dict[str, bytes]:
        replicas = self.model.replicas
        averages = replicas.executor.fetch(self.optimizer.averages(replicas.variables()))
        weights = replicas.exported(averages)
        # A finite gradient can still overflow a weight, and such a checkpoint must not displace sound ones.
        trained = (name for group in self.optimizer.groups for name in group.lr_scales)
        if bad := next((name for name in trained if not np.isfinite(weights[name]).all()), None):
            raise DivergedError(f"the parameter {bad} is no longer finite")
        unlogged, epoch_sums = saved_sums(self.progress.unlogged), saved_sums(self.progress.epoch_sums, warn=False)
        state = {
            "config": self._saved_config,
            "data": self.data,
            "progress": asdict(replace(self.progress, unlogged=unlogged, epoch_sums=epoch_sums)),
            "optimizer": self.optimizer.state_dict(),
            "carried": replicas.executor.fetch(self.engine.carried),
            "raw_weights": {name: replicas.read(name) for name in averages},
        }
        return encode(weights, state)

    def restore(self, checkpoint: Checkpoint) -> None:
        """Refuses a checkpoint of other settings or data, and says what else has changed."""
        state = checkpoint.state()
        before, progress = saved_config(state["config"]), Progress(**state["progress"])
        changes = allowed_changes(before, self.config, Past(before, self.plan, progress, state["optimizer"]).is_kept_by)
        check_resumed_data(state["data"], self.data)
        for change in changes:
            log.info("Changed on resume: %s", change)
        environment = self.environment | _IN_FIRST_RELEASE | checkpoint.manifest["environment"]
        if changed := [
            f"{key} {environment[key]} -> {self.environment[key]}"
            for key in _DECIDES_BITS
            if environment[key] != self.environment[key]
        ]:
            log.warning("From here on, rounding may differ from an unbroken run's: %s.", "; ".join(changed))
        self.model.replicas.restore(checkpoint.weights() | state["raw_weights"])
        if progress.batches or progress.is_continued or self.step:
            self.optimizer.load_state_dict(state["optimizer"])
        else:  # nothing has been trained, so it may be another optimizer
            with self.model.replicas.editing() as variables:
                self.optimizer.start(variables)
        self.engine.carried = state["carried"]
        self.progress = replace(
            progress, unlogged=restored_sums(progress.unlogged), epoch_sums=restored_sums(progress.epoch_sums)
        )
        self.validation, self.engine.is_applying = None, False

    @functools.cached_property
    def _saved_config(self) -> dict[str, Any]:
        return self.config.saved_form()
