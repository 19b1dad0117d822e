"""The contract of an objective."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np

from data.labels import LabelKind
from data.loader import Batch
from trainer.base.mx import Block, NDArray
from trainer.metrics.sums import Sums
from trainer.metrics.whole_split import SplitLabels
from trainer.tasks.common.sample_losses import SampleLoss
from trainer.tasks.standard import StandardTask, checked_output
from trainer.tasks.task import Exportable


class Objective(ABC):
    """The loss, metrics, predictions and export that go with one kind of label."""

    kind: ClassVar[LabelKind]
    worst_title: ClassVar[str]
    """The report's heading over the `worst` samples."""

    def __init__(self, task: StandardTask, names: Sequence[str]) -> None:
        """`names` are those of the classes or targets. The network has an output for each."""
        self.task, self.names = task, list(names)

    def encoded(self, targets: np.ndarray) -> np.ndarray:
        """A split's targets as the network learns them: a batch's "labels"."""
        return targets

    def split_labels(self, targets: np.ndarray) -> SplitLabels:
        """A split's targets as --metric gets them."""
        return SplitLabels(self.kind, targets.astype(np.int64), len(self.names))

    def decoded(self, scores: np.ndarray) -> np.ndarray:
        """The scores that go with those labels."""
        return scores

    def checked_network(self, network: Block) -> Block:
        return network

    def checked_outputs(self, outputs: NDArray, rows: int) -> NDArray:
        return checked_output(outputs, "rows, outputs", (rows, len(self.names)))

    def scores(self, outputs: NDArray) -> NDArray:
        """The outputs with a column for each name, as `measure` and `columns` take them."""
        return outputs

    @abstractmethod
    def loss(self, train_targets: np.ndarray | None) -> SampleLoss:
        """`train_targets` is None where the training data is not at hand."""

    @abstractmethod
    def usual_loss(self, outputs: NDArray, labels: NDArray, training: bool) -> NDArray:
        """The default loss, whatever the settings say."""

    @abstractmethod
    def measure(self, scores: np.ndarray, batch: Batch, training: bool) -> Sums: ...

    @abstractmethod
    def metrics(self, sums: Sums) -> dict[str, float]: ...

    @abstractmethod
    def details(self, sums: Sums) -> dict[str, Any]: ...

    @abstractmethod
    def worst(self, sums: Sums, targets: np.ndarray) -> dict[int, dict[str, str]]:
        """By sample, worst first, a row for the report. `targets` are those of the split that was scored."""

    @abstractmethod
    def caption(self, row: dict[str, str]) -> str:
        """One of those rows in a few words, to go under a picture."""

    @abstractmethod
    def columns(self, scores: np.ndarray) -> Iterable[dict[str, Any]]:
        """The columns of the prediction for each row."""

    @abstractmethod
    def exported(self, network: Exportable) -> Exportable:
        """The export of the bare `network`, with its output named and explained."""


def prediction_column(name: str, taken: Sequence[str] = ("input",)) -> str:
    return f"predicted {name}" if name in taken else name
