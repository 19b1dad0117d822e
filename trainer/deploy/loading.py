"""A run without its data: its settings, its task and the network of one checkpoint."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from data.tfrecords.discovery import matching_records
from networks.structure import parameters
from networks.tuning import tune
from trainer.base.arithmetic import Arithmetic
from trainer.base.arrays import to_device
from trainer.base.errors import BadInput, InputError
from trainer.base.internals import replace_value
from trainer.base.mx import Block, Context, mx
from trainer.base.run_folder import CONFIG, holds_run, no_run_error
from trainer.base.seeding import derived_seed, seed_python
from trainer.base.user_code import FROM_PYTHON, is_reference
from trainer.checkpoints.fitted import Fitted
from trainer.checkpoints.store import CheckpointStore
from trainer.config import Config, load_config
from trainer.config.changes import warn_of_other_preprocessing
from trainer.deploy.export import Export, Format, export
from trainer.distributed.devices import select_contexts, select_threads, turns_at_cores
from trainer.tasks.predictions import Prediction, as_rows
from trainer.tasks.selection import choose_task
from trainer.tasks.task import Task
from trainer.weights.matching import checkpoint_arrays


def load_run(
    folder: str | Path,
    checkpoint: str | Path | int = "best",
    network: Block | None = None,
    task: Task | None = None,
    **settings: Any,
) -> "TrainedRun":
    """A run, ready to predict and export. It needs no training data, takes no lock and changes no file.

    `checkpoint` is "best", "last", a path, or the number of the epoch at whose end it was saved. Pass `network` or
    `task` again if the run got it from Python. `settings` are as for `load_config`: `batch_size=256, devices="cpu"`.
    """
    folder = Path(folder).expanduser()
    if not holds_run(folder):
        raise no_run_error(folder)
    return TrainedRun(load_config(folder / CONFIG, settings, experiment_dir=folder), checkpoint, network, task)


class TrainedRun:
    """What `load_run` returns."""

    assumed: Sequence[str] = ()
    """What had to be guessed about weights that have no run."""
    own_files: Sequence[Path] = ()
    """Those of such weights, which an export must not replace."""

    def __init__(
        self, config: Config, checkpoint: str | Path | int, network: Block | None = None, task: Task | None = None
    ) -> None:
        folder = Path(config.mode.experiment_dir or "").expanduser()
        self.context = select_contexts(config.devices)[0]
        self._turns = turns_at_cores(config.devices, select_threads(config.devices))
        chosen = CheckpointStore(folder).choose(checkpoint if isinstance(checkpoint, int) else str(checkpoint))
        self.checkpoint: Path = chosen.path
        self.step: int | None = chosen.manifest["step"]
        state = chosen.state()
        self.classes: list[str] = state["data"]["classes"]
        warn_of_other_preprocessing(state["config"], config)

        _check_objects_are_passed(config, network, task)
        self.task, _ = choose_task(config, task, network)
        self.task.fitted = Fitted(folder)
        for name in chosen.manifest["fitted"]:  # all of them now, as a task may not read one until it predicts
            self.task.fitted.get(name)
        self.task.fitted.check(chosen.manifest["fitted"])
        self.task.open_without_data(config)
        self.config: Config = self.task.config

        seed_python(derived_seed(config.seed, "network"))  # for whatever the user's code draws and does not save
        self.network: Block = self.task.build_network()
        load_weights(self.network, chosen.weights(), self.context)
        if config.devices.tuned:
            tune(self.network, arithmetic=Arithmetic(config.update.arithmetic))

    @classmethod
    def chosen_by(cls, config: Config) -> "TrainedRun":
        """The run and checkpoint that the flags name."""
        mode = config.mode
        return cls(config, (mode.checkpoint or "best") if mode.checkpoint_epoch is None else mode.checkpoint_epoch)

    def predict(self, source: Any, top_k: int | None = None) -> list[Prediction | BadInput]:
        """A record for each input, in order, or a `BadInput` in its place. A detector gives one for each box.

        `source` is the path of a file or folder, or a Python value that suits the task, such as a list of texts.
        """
        return list(self.stream(source, top_k))

    def stream(self, source: Any, top_k: int | None = None) -> Iterator[Prediction | BadInput]:
        """Like `predict`, with one batch in memory at a time."""
        results = self.results(source, top_k)
        top_k = self.task.config.mode.top_k
        return (row for each in results for row in ([each] if isinstance(each, BadInput) else as_rows(each, top_k)))

    def results(self, source: Any, top_k: int | None = None) -> Iterator[Prediction | BadInput]:
        """Like `stream`, but as the task hands them over: `ClassScores` are not yet spelled out as columns."""
        if isinstance(source, str | os.PathLike):
            path = Path(source).expanduser()
            if not (os.path.exists(path) or matching_records(path)):  # noqa: PTH110 (pathlib raises on a long text)
                cure = " A text to predict goes in a list." if isinstance(source, str) else ""
                raise InputError(f"There is no file or folder {source}. Check the path.{cure}")
            source = path
        self.task.config = self.config if top_k is None else self.config.replace({"mode.top_k": top_k})
        return self._turns.during(self.task.predict(self.network, self.context, source))

    def export(self, format: Format, output: str | Path) -> Export:
        """Write the network as "onnx" or "mxnet", once the export has been run and found to agree with it."""
        origin: dict[str, Any] = {
            "task": self.config.task_name,
            "checkpoint": self.checkpoint.name,
            "global_step": self.step,
        }
        origin |= {"assumed": self.assumed} if self.assumed else {}
        with _on_cpu(self.network, self.context):
            return export(self.task.exportable(self.network), mx.cpu(), format, output, origin, self.own_files)


@contextmanager
def _on_cpu(network: Block, context: Context) -> Iterator[None]:
    """A task makes its example inputs, and any block that it wraps around the network, on the CPU."""
    network.collect_params().reset_ctx(mx.cpu())
    try:
        yield
    finally:
        network.collect_params().reset_ctx(context)


def _check_objects_are_passed(config: Config, network: Block | None, task: Task | None) -> None:
    if task is None and not config.data.kind and not is_reference(config.task or ""):  # a built-in task records a kind
        raise InputError("This run's task came from Python: pass it again, as load_run(folder, task=...).")
    if task is None and network is None and config.network.name == FROM_PYTHON:
        raise InputError("This run's network came from Python: pass it again, as load_run(folder, network=...).")


def load_weights(network: Block, weights: Mapping[str, np.ndarray], context: Context) -> None:
    """With no batch to run, the sizes that Gluon has left open come from the weights."""
    if not isinstance(network, mx.gluon.Block):
        raise InputError(f"A network must be a Gluon block, not {network!r:.60}.")
    arrays = checkpoint_arrays(network, weights)
    for name, parameter in parameters(network).items():
        replace_value(parameter, to_device(arrays[name], context), [context])
