"""--class-weights and --balanced-sampling, for any task that tells classes apart."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from data.labels import abridged
from trainer.base.arrays import to_device
from trainer.base.errors import InputError
from trainer.base.mx import NDArray
from trainer.base.seeding import generator
from trainer.config import Config
from trainer.tasks.common.sample_losses import SampleLoss

Plan = Callable[[int], Sequence[np.ndarray]]


def balance_defaults(config: Config) -> dict[str, Any]:
    """Choosing the best checkpoint by plain accuracy would favour the large classes again."""
    is_balanced = config.data.balanced_sampling or config.loss.class_weights == "balanced"
    return {"run.best_metric": "balanced_accuracy"} if is_balanced else {}


def weighted(loss: SampleLoss, config: Config, train_labels: np.ndarray | None, classes: Sequence[str]) -> SampleLoss:
    """`loss` times the weight of each sample's class. As in Keras, only in training, and the divisor stays the count.

    `train_labels` is None where the training data is not at hand.
    """
    if not config.loss.class_weights or train_labels is None:
        return loss
    weights = class_weights(config, np.bincount(train_labels, minlength=len(classes)), classes)

    def weighted_loss(outputs: Any, labels: NDArray, training: bool) -> NDArray:
        values = loss(outputs, labels, training)
        return values * to_device(weights, labels.context).take(labels) if training else values

    return weighted_loss


def sampling_plan(config: Config, split: str, labels: np.ndarray) -> Plan | None:
    """For `Loader(plan=...)`: epochs of the usual length, with each class drawn equally often, if asked for."""
    if split != "train" or not config.data.balanced_sampling:
        return None
    if not config.data.shuffle:
        raise InputError("--balanced-sampling draws at random, so it cannot go with --no-shuffle.")
    by_class = np.argsort(labels, kind="stable")
    members = np.split(by_class, np.flatnonzero(np.diff(labels[by_class])) + 1)
    return functools.partial(_balanced_epoch, config, members)


def listed_weights(given: Sequence[float], classes: Sequence[str]) -> np.ndarray:
    if len(given) != len(classes):
        raise InputError(
            f"--class-weights has {len(given)} values for {len(classes)} classes. "
            f"Give one for each, in this order: {abridged(classes)}."
        )
    return np.array(given, np.float32)


def class_weights(config: Config, counts: np.ndarray, classes: Sequence[str]) -> np.ndarray:
    """`counts` says how often each class occurs in the training data."""
    given = config.loss.class_weights
    if given == "balanced":
        if config.data.balanced_sampling:
            raise InputError("--class-weights balanced and --balanced-sampling would correct the skew twice. Give one.")
        return (counts.sum() / (np.count_nonzero(counts) * np.maximum(counts, 1))).astype(np.float32)
    if not (weights := listed_weights(given, classes))[counts > 0].any():
        raise InputError("--class-weights gives every training sample the weight 0. Raise one.")
    return weights


def _balanced_epoch(config: Config, members: list[np.ndarray], epoch: int) -> list[np.ndarray]:
    random, size, batch_size = generator(config.seed, "balance", epoch), sum(map(len, members)), config.data.batch_size
    each, extra = divmod(size, len(members))
    quotas = each + (random.permutation(len(members)) < extra)
    # A sample repeats only when the rest of its class has been drawn.
    drawn = [np.resize(random.permutation(rows), quota) for rows, quota in zip(members, quotas, strict=True)]
    order = random.permutation(np.concatenate(drawn))
    end = size - size % batch_size if config.data.drop_last else size
    return [order[start : start + batch_size] for start in range(0, end, batch_size)]
