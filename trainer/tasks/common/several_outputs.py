"""Networks that return several arrays. The loss gets them all, and the first is scored, predicted and exported."""

import logging
from collections.abc import Sequence
from typing import Any

from networks.structure import main_output
from trainer.base.errors import InputError
from trainer.base.mx import Block, NDArray, mx
from trainer.base.user_code import is_reference
from trainer.config import Config
from trainer.tasks.common.sample_losses import SampleLoss

log = logging.getLogger(__name__)


class NetworkLoss:
    """A `SampleLoss` of whatever a network returns. A trial pass in training must come before any in inference.

    `usual` is the task's default loss, which stands in where the user's own cannot score the first output alone.
    """

    def __init__(self, loss: SampleLoss, usual: SampleLoss, config: Config) -> None:
        self._loss, self._usual, self._settings, self._trains = loss, usual, config.loss, config.mode.trains
        self._is_users = is_reference(config.loss.name or "")
        self._count_in_training = 0
        self._of_fewer: SampleLoss | None = None
        self.heads = 1
        """How many of the outputs in training are shaped like the first."""

    def __call__(self, outputs: Any, labels: NDArray, training: bool) -> NDArray:
        arrays = _listed(outputs)
        if self._is_users:
            if training or len(arrays) >= self._count_in_training:
                return self._loss(outputs, labels, training)
            self._of_fewer = self._of_fewer or self._loss_of_fewer(arrays, labels)
            return self._of_fewer(arrays, labels, training)
        values, weight = self._loss(arrays[0], labels, training), self._settings.aux_weight
        for head in arrays[1:] if training and weight else ():
            values = values + weight * self._loss(head, labels, training)
        return values

    def notice(self, outputs: Any, training: bool) -> None:
        """Check the first outputs in training against the settings."""
        if self._count_in_training or not training:
            return
        shapes = [getattr(array, "shape", type(array).__name__) for array in _listed(outputs)]
        self._count_in_training, self.heads, weight = len(shapes), shapes.count(shapes[0]), self._settings.aux_weight
        if weight and self._is_users:
            raise InputError("--aux-weight is for the built-in losses. Your own gets all outputs, and weighs them.")
        if weight and (len(shapes) == 1 or self.heads < len(shapes)):
            raise InputError(
                "--aux-weight needs further outputs that are shaped like the first, and the network returns "
                f"{', '.join(map(str, shapes))}. Leave it out, or give --loss FILE.py:FUNC, which gets all outputs."
            )
        if weight is None and len(shapes) > 1 and self._trains and not self._is_users:
            log.warning(
                "The network returns %d outputs, and only the first is trained. For auxiliary heads, give "
                "--aux-weight 0.4, or 0 to leave them out. --loss FILE.py:FUNC gets all outputs.",
                len(shapes),
            )

    def _loss_of_fewer(self, arrays: Sequence[NDArray], labels: NDArray) -> SampleLoss:
        """Some heads exist only in training, and the user's loss may or may not expect that.

        It is tried on one row, where `outputs[1]` of a bare array fails instead of giving the second row.
        """

        def of_all(outputs: Any, labels: NDArray, training: bool) -> NDArray:
            return self._loss(outputs, labels, training)

        def of_first(outputs: Any, labels: NDArray, training: bool) -> NDArray:
            return self._loss(outputs[0], labels, training)

        for loss in of_all, of_first:
            try:
                loss(tuple(array[:1] for array in arrays), labels[:1], False)
            except InputError:
                continue
            return loss
        log.warning(
            "The loss %s needs outputs that the network has only in training, so the validation and test loss is "
            "the task's default loss of the first output.",
            self._settings.name,
        )
        return lambda outputs, labels, training: self._usual(outputs[0], labels, training)


class FirstOutput(mx.gluon.Block):
    """It is a plain block because the network may be one, and an export traces either kind."""

    def __init__(self, network: Block) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Any) -> Any:
        return main_output(self.network(*inputs))


def _listed(outputs: Any) -> tuple[Any, ...]:
    return tuple(outputs) if isinstance(outputs, list | tuple) else (outputs,)
