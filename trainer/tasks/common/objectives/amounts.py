"""One or more amounts for each sample. The network learns them standardised, and all else is in their own units."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from data.loader import Batch
from networks.losses import mse
from trainer.base.mx import Block, NDArray, mx
from trainer.metrics.regression import LargestErrors, value_details, value_metrics, value_sums
from trainer.metrics.sums import Sums
from trainer.metrics.whole_split import SplitLabels
from trainer.tasks.common.objectives.base import Objective, prediction_column
from trainer.tasks.common.sample_losses import SampleLoss, value_loss
from trainer.tasks.standard import StandardTask
from trainer.tasks.task import Exportable

_TARGETS_IN_CAPTION = 3


class AmountObjective(Objective):
    kind = "amounts"
    worst_title = "Largest errors"

    def __init__(self, task: StandardTask, names: Sequence[str], means: list[float], scales: list[float]) -> None:
        super().__init__(task, names)
        self.means, self.scales = np.array(means), np.array(scales)

    def encoded(self, targets: np.ndarray) -> np.ndarray:
        return ((targets - self.means) / self.scales).astype(np.float32)

    def split_labels(self, targets: np.ndarray) -> SplitLabels:
        return SplitLabels(self.kind, _without_lone_axis(targets.astype(np.float64)), len(self.names))

    def decoded(self, scores: np.ndarray) -> np.ndarray:
        return _without_lone_axis(scores * self.scales + self.means)

    def loss(self, train_targets: np.ndarray | None) -> SampleLoss:
        return value_loss(self.task)

    def usual_loss(self, outputs: NDArray, labels: NDArray, training: bool) -> NDArray:
        return mse(outputs, labels)

    def measure(self, scores: np.ndarray, batch: Batch, training: bool) -> Sums:
        labels = batch["labels"]
        if "mix" in batch:
            labels = batch["mix"][:, None] * labels + (1 - batch["mix"][:, None]) * batch["mixed_labels"]
        sums = value_sums(scores * self.scales, labels * self.scales)
        return sums if training else sums | {"largest": LargestErrors.among(scores, labels, batch["indices"])}

    def metrics(self, sums: Sums) -> dict[str, float]:
        return value_metrics(sums, len(self.names))

    def details(self, sums: Sums) -> dict[str, Any]:
        return value_details(sums, self.names)

    def worst(self, sums: Sums, targets: np.ndarray) -> dict[int, dict[str, str]]:
        rows: dict[int, dict[str, str]] = {}
        for _, sample, scores in sums["largest"].worst:
            rows[sample], values = {}, np.array(scores) * self.scales + self.means
            for name, target, value in zip(self.names, targets[sample], values, strict=True):
                rows[sample] |= {name: f"{target:.6g}", f"{name}, predicted": f"{value:.6g}"}
        return rows

    def caption(self, row: dict[str, str]) -> str:
        names = self.names[:_TARGETS_IN_CAPTION]
        return "; ".join(f"{name} {row[name]}, taken for {float(row[f'{name}, predicted']):.4g}" for name in names)

    def columns(self, scores: np.ndarray) -> Iterable[dict[str, Any]]:
        columns = list(map(prediction_column, self.names))
        return (dict(zip(columns, row, strict=True)) for row in (scores * self.scales + self.means).tolist())

    def exported(self, network: Exportable) -> Exportable:
        block = _InOwnUnits(network.block, self.means, self.scales)
        return replace(network, block=block, outputs=["values"], about=network.about | {"labels": self.names})


def _without_lone_axis(values: np.ndarray) -> np.ndarray:
    """Where a user's metric flattened only one of two columns, their difference would be a matrix."""
    return values[:, 0] if values.shape[1] == 1 else values


class _InOwnUnits(mx.gluon.Block):
    """It is a plain block because the network may be one, and an export traces either kind."""

    def __init__(self, network: Block, means: np.ndarray, scales: np.ndarray) -> None:
        super().__init__()
        self.network = network
        self.means = self.params.get_constant("means", [means.tolist()])
        self.scales = self.params.get_constant("scales", [scales.tolist()])
        self.params.initialize()

    def forward(self, *inputs: Any) -> Any:
        F = mx.sym if isinstance(inputs[0], mx.sym.Symbol) else mx.nd
        means, scales = (each.var() if F is mx.sym else each.data() for each in (self.means, self.scales))
        return F.broadcast_add(F.broadcast_mul(self.network(*inputs), scales), means)
