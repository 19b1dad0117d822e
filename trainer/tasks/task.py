"""The contract between a task and the Trainer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from data.loader import Batch
from trainer.base.arrays import Block, NDArray
from trainer.base.user_code import UserFunction
from trainer.config import Config
from trainer.metrics import Sums


class Batches(Protocol):
    """One split. A batch must be a pure function of its epoch and number, as in `data.loader.Loader`."""

    @property
    def size(self) -> int:
        """How many samples there are."""

    def __len__(self) -> int: ...
    def epoch(self, epoch: int = 0, start: int = 0) -> Iterator[Batch]: ...
    def close(self) -> None: ...


@dataclass(frozen=True)
class Loss:
    """The engine adds up `values`, and divides by the `weight` of the whole update."""

    values: NDArray
    weight: float


@dataclass(frozen=True)
class Output:
    losses: Mapping[str, Loss]
    outputs: Mapping[str, NDArray] = field(default_factory=dict)
    """Handed to `Task.measure`."""
    state: Mapping[str, NDArray] = field(default_factory=dict)
    """Carried to the next batch without its gradient; one row for each row of the batch."""


@dataclass(frozen=True)
class DataFacts:
    """What the summary says of the data. A resume is refused when `fingerprint` has changed."""

    classes: list[str] = field(default_factory=list)
    skipped_samples: int = 0
    fingerprint: dict[str, str] = field(default_factory=dict)


class Task(ABC):
    name = "custom"
    best_metric = "loss"
    config: Config

    def open(self, config: Config) -> Config:
        """Open the data, and return `config` with whatever it left to the task filled in."""
        self.config = config
        return config

    @abstractmethod
    def build_loaders(self) -> Mapping[str, Batches]:
        """By split: train, and val and test where they exist."""

    @abstractmethod
    def build_network(self) -> Block: ...

    @abstractmethod
    def forward(
        self, network: Block, batch: Mapping[str, NDArray], state: Mapping[str, NDArray], training: bool
    ) -> Output:
        """Run one tower's rows. `state` is empty at the start of an epoch."""

    def measure(self, batch: Batch, outputs: Mapping[str, np.ndarray], training: bool) -> Sums:
        return {}

    def metrics(self, sums: Sums) -> dict[str, float]:
        """Those besides the loss, which the engine counts."""
        return {}

    def details(self, sums: Sums) -> dict[str, Any]:
        """Findings of a test beyond its metrics, as JSON values."""
        return {}

    def facts(self) -> DataFacts:
        return DataFacts()

    def pictures(self, batch: Batch) -> np.ndarray | None:
        """Samples for TensorBoard, NCHW on a 0-1 scale."""
        return None

    def user_code(self) -> Mapping[str, UserFunction]:
        """The FILE.py:FUNC settings in use, by key, so that the run can copy them."""
        return {}
