"""The cross-entropy of a task's logits: fused on the tuned CPU path, and by MXNet's operators elsewhere."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from networks.fused_softmax import fused_softmax
from networks.losses import cross_entropy, share_of_each_class
from trainer.base.arrays import to_device
from trainer.base.mx import NDArray, mx
from trainer.config import Config
from trainer.tasks.task import Loss


class Scored(NamedTuple):
    loss: Loss
    by_row: Callable[[], dict[str, NDArray]]
    """Gives each row's `unsmoothed` cross-entropy and its `likeliest` class."""


def softmax_loss(
    config: Config, logits: NDArray, labels: NDArray, mask: np.ndarray, weight: float, training: bool
) -> Scored:
    """`mask` is 1 for the labels that count, and else 0."""
    smoothing, context = (config.loss.label_smoothing, config.loss.smoothing, training), logits.context
    other = share_of_each_class(logits.shape[-1], *smoothing)
    if config.devices.takes_cpu_shortcuts and context.device_type == "cpu" and logits.dtype == np.float32:
        found = fused_softmax(logits, labels.asnumpy(), mask, other)
        return Scored(
            Loss(to_device(found.losses, context), weight, (logits, found.gradient)),
            lambda: {
                "unsmoothed": to_device(found.unsmoothed, context),
                "likeliest": to_device(found.likeliest.astype(np.int32), context),
            },
        )
    values, fixed = cross_entropy(logits, labels, *smoothing), mx.nd.stop_gradient(logits)
    return Scored(
        Loss(mx.nd.where(to_device(mask.astype(np.float32), context), values, values.zeros_like()), weight),
        lambda: {"unsmoothed": cross_entropy(fixed, labels) if other else values, "likeliest": fixed.argmax(axis=-1)},
    )
