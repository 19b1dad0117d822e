"""The contract between a task and the Trainer."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import Any, Protocol

import numpy as np

from data.loader import Batch
from trainer.base.errors import BadInput, InputError
from trainer.base.mx import Block, Context, NDArray, NDArrays
from trainer.base.user_code import UserFunction
from trainer.checkpoints.fitted import Fitted
from trainer.config import Config
from trainer.metrics.directions import Directions
from trainer.metrics.exhibits import Samples
from trainer.metrics.sums import Sums
from trainer.metrics.whole_split import SplitLabels
from trainer.tasks.predictions import Prediction


class Batches(Protocol):
    """One split, usually a `Loader`. The same epoch and batch number must always give the same batch."""

    part: tuple[int, int]
    least_rows: int
    """The Trainer sets these two: (rank, ranks), and the smallest share of a batch. See `Loader`."""

    @property
    def size(self) -> int:
        """How many samples there are."""

    def __len__(self) -> int: ...
    def epoch(self, epoch: int = 0, start: int = 0) -> Iterator[Batch]: ...
    def close(self) -> None: ...


@dataclass(frozen=True)
class Loss:
    """A loss as a sum: the gradient is that of all `values` added up, divided by all the `weight` in the batch."""

    values: NDArray
    weight: float
    gradient: tuple[NDArray, NDArray] | None = None
    """Where `values` were computed outside MXNet: the array that they came from, and their sum's gradient for it."""


@dataclass(frozen=True)
class Output:
    losses: Mapping[str, Loss]
    outputs: NDArrays = field(default_factory=dict)
    """Handed to `Task.measure`."""
    state: NDArrays = field(default_factory=dict)
    """Carried to the next batch without its gradient; one row for each row of the batch."""


@dataclass(frozen=True)
class DataFacts:
    """What the summary says of the data. A resume is refused when `fingerprint` has changed."""

    classes: list[str] = field(default_factory=list)
    skipped_samples: int = 0
    fingerprint: dict[str, str] = field(default_factory=dict)
    samples: dict[str, int] = field(default_factory=dict)
    """By split, where the loaders' sizes are not what users would count."""
    cut_splits: tuple[str, ...] = ("val",)
    """Those that may have been cut from the training data. If one changes, it may have taken in training samples."""


@dataclass(frozen=True)
class Exportable:
    block: Block
    """A hybrid block that takes `inputs` in order, and returns `outputs` in order."""
    inputs: dict[str, np.ndarray]
    """By name, an example of at least two rows."""
    outputs: list[str]
    about: dict[str, Any]
    """For the side file: the classes, and all the preprocessing that a program needs to repeat."""
    free_axes: dict[str, dict[int, str]] = field(default_factory=dict)
    """By input or output, its axes of any length. By default, the first: {0: "batch"}."""
    check: Callable[[dict[str, np.ndarray], list[np.ndarray]], float] | None = None
    """For outputs that rounding may reorder, in place of a comparison value by value.

    From inputs and the export's outputs, it gives their largest difference from the network's, or a `MismatchError`.
    """


class MismatchError(Exception):
    """An export disagrees with its network. The message goes on from "the export's"."""


RunTrial = Callable[["Task"], Sums]
"""Trains an open task without saving anything, and scores its test split."""


class Task(ABC):
    """What is learned. A subclass needs the three abstract methods; each of the others adds something to the run."""

    name = "custom"
    best_metric = "loss"
    metric_directions: Directions = MappingProxyType({})
    """Whether each metric is better at its "min" or its "max"."""
    loss_shows_progress = True
    """If not, the range test has nothing to go by."""
    needs_gradients = True
    """If not, the run's one step is `fit`."""
    keeps_outputs = False
    """The Trainer sets it when --metric needs `outputs`."""
    config: Config
    fitted: Fitted
    """Files that the run keeps, such as a vocabulary. It is set before `open` or `open_without_data`."""

    def open(self, config: Config) -> Config:
        """Open the data, and return the settings with the task's defaults filled in (see `Config.with_defaults`)."""
        self.config = config
        return config

    def open_without_data(self, config: Config) -> None:
        """Get ready to build the network, predict and export, from a run's settings and fitted files alone."""
        self.config = config

    @abstractmethod
    def build_loaders(self) -> Mapping[str, Batches]:
        """The batches of "train", and of "val" and "test" where those exist."""

    @abstractmethod
    def build_network(self) -> Block: ...

    @abstractmethod
    def forward(self, network: Block, batch: NDArrays, state: NDArrays, training: bool) -> Output:
        """Run the network on one tower's rows. `state` is empty at the start of an epoch."""

    def first_weights(self, network: Block) -> Mapping[str, np.ndarray]:
        """Pretrained values, by structural name. They are asked for only while there is no checkpoint."""
        return {}

    def backbone_parameters(self, network: Block) -> Collection[str]:
        """The names of the parameters to which --freeze-backbone and --backbone-lr-scale apply."""
        return ()

    def fit(self) -> Mapping[str, np.ndarray]:
        """Return every parameter, in any shape, for a task that needs no gradients."""
        raise InputError(f"{type(self).__name__} needs no gradients, so it needs the method fit.")

    def measure(self, batch: Batch, outputs: Mapping[str, np.ndarray], training: bool) -> Sums:
        """Count what the metrics need in these rows. The counts are added up over batches, towers and ranks."""
        return {}

    def metrics(self, sums: Sums) -> dict[str, float]:
        """Turn the added-up counts into metrics. The engine supplies the loss."""
        return {}

    def details(self, sums: Sums) -> dict[str, Any]:
        """What an evaluation found besides its metrics: JSON values, a `ClassTable` or a `ConfusionMatrix`."""
        return {}

    def labels(self, split: str) -> SplitLabels | None:
        """All of a split's labels, for --metric. None where a sample has no one label and row of outputs."""
        return None

    def outputs(self, sums: Sums) -> np.ndarray:
        """The outputs that go with the `labels` of the split that was scored."""
        raise NotImplementedError

    def facts(self) -> DataFacts:
        return DataFacts()

    def pictures(self, batch: Batch) -> np.ndarray | None:
        """Training inputs to show in TensorBoard, as NCHW on a 0-1 scale."""
        return None

    def samples(self, network: Block, context: Context, split: str, sums: Sums) -> Samples:
        """Show what the network now makes of some inputs. It is called after `split` was scored, with its `sums`."""
        return Samples()

    def predict(self, network: Block, context: Context, source: Path | Any) -> Iterator[Prediction | BadInput]:
        """Yield a record for each input of a file, a folder or a Python value, in order, with one batch in memory."""
        raise InputError(f"{type(self).__name__} makes no predictions: it needs the method predict.")

    def exportable(self, network: Block) -> Exportable:
        raise InputError(f"{type(self).__name__} cannot be exported: it needs the method exportable.")

    def user_code(self) -> Mapping[str, UserFunction]:
        """The FILE.py:NAME settings in use, by key, so that the run can copy their files. In a list, by KEY/FOLDER."""
        return self.loaded_user_code

    @functools.cached_property
    def loaded_user_code(self) -> dict[str, UserFunction]:
        return {}
