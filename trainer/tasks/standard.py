"""A task that follows the usual settings: --data, --network, --batch-size and the like."""

import pkgutil
from collections.abc import Callable
from typing import Any

from data.loader import Batch, BatchRequest, Loader
from networks.catalog import is_symbol_file
from trainer.base.errors import InputError
from trainer.base.mx import Block, NDArray
from trainer.base.user_code import FROM_PYTHON, UserFunction, is_reference, load_function
from trainer.config import Config
from trainer.tasks.networks import build_network
from trainer.tasks.spec import TaskSpec
from trainer.tasks.task import RunTrial, Task


class StandardTask(Task):
    """The base class of the built-in tasks. A user's own task may use it too, and then has no spec."""

    spec: TaskSpec | None = None
    own_network: Block | None = None
    own_data: Any = None
    run_trial: RunTrial | None = None
    """It is set before `open`, if the task may compare networks to choose its default."""

    def __init__(self, spec: TaskSpec | None = None, network: Block | None = None, data: Any = None) -> None:
        """`network` and `data` are the caller's objects, in place of those that the settings name."""
        self.spec, self.own_network, self.own_data = spec, network, data
        if spec:
            self.follow(spec)

    def follow(self, spec: TaskSpec) -> None:
        self.spec, self.name = spec, spec.name
        self.metric_directions, self.best_metric = spec.metrics, next(iter(spec.metrics))

    def suited_to_labels(self, config: Config) -> tuple["StandardTask", Config]:
        """Where nobody has named the task: this one, or the one that suits the kind of label that its data has."""
        return self, config

    @property
    def settings(self) -> Any:
        """The task's own section of the settings. A subclass declares its type."""
        return self.config.section(*self.spec.sections.values()) if self.spec else None

    def data_source(self) -> Any:
        """The caller's data, what a FILE.py:FUNC returns, or else the path or name that --data gave."""
        source = self.config.data.source
        if source != FROM_PYTHON and self.own_data is None:
            return self.load_code("data.source")() if source and is_reference(source) else source
        if self.own_data is None:
            raise InputError("This run's data came from Python: pass it again, as Trainer(data=...).")
        return self.own_data

    def named_network(self, num_outputs: int) -> Block:
        """The caller's network, or the one that --network names."""
        name, arguments = self.config.network.name or "", self.config.network.args
        if self.own_network is not None:
            return self.own_network
        if not name:
            raise InputError(f"{type(self).__name__} has no default network: give --network.")
        if is_reference(name):
            return self.load_code("network.name")(num_outputs, **arguments)
        if self.spec and is_symbol_file(name):
            raise InputError(
                f"A -symbol.json graph can only score whole images, and this is {self.name} on {self.spec.data_kind}. "
                "Give --network the name or the function that builds it, and --init-from its .params file."
            )
        if self.spec and name not in (*(names := list(self.spec.networks)), FROM_PYTHON):
            valid = ", ".join([*names[:8], *(["..."] if names[8:] else []), "FILE.py:FUNC"])
            raise InputError(f"The network {name} does not suit {self.name} on {self.spec.data_kind}. Valid: {valid}.")
        network = build_network(name, num_outputs, arguments)
        if hasattr(network, "is_as_on_gpu"):  # it has a shortcut for the CPU
            network.is_as_on_gpu = self.config.devices.is_as_on_gpu
        return network

    def loader(
        self, split: str, size: int, make_batch: Callable[[BatchRequest], Batch], workers: int = 0, **options: Any
    ) -> Loader:
        """A loader as the settings ask; `workers` applies if they name no number, and `options` override them."""
        settings, training = self.config.data, split == "train"
        asked: dict[str, Any] = {
            "batch_size": settings.batch_size,
            "shuffle": training and settings.shuffle,
            "drop_last": training and settings.drop_last,
            "seed": self.config.seed,
            "workers": workers if settings.num_workers is None else settings.num_workers,
        }
        return Loader(size, make_batch, **(asked | options))

    def load_code(self, key: str) -> UserFunction:
        """Load the FILE.py:FUNC that a setting names. The run will keep a copy of the file."""
        self.loaded_user_code[key] = load_function(self.config[key])
        return self.loaded_user_code[key]

    def identity_of(self, key: str) -> str:
        """The fingerprint of data that is code: its built-in name, or the checksum of the user's function."""
        return self.loaded_user_code[key].checksum() if key in self.loaded_user_code else self.config[key]


def build_task(spec: TaskSpec, network: Block | None, data: Any) -> StandardTask:
    return pkgutil.resolve_name(spec.task_class)(spec, network, data)


def checked_output(output: NDArray, axes: str, shape: tuple[int, ...]) -> NDArray:
    """`output`, if it is one array of this shape. `axes` names the axes in the error."""
    if (found := getattr(output, "shape", type(output).__name__)) != shape:
        raise InputError(f"The network must return one array of ({axes}) = {shape}, not {found}.")
    return output
