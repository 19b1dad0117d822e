"""From `--loss` to a function that gives one value for each sample."""

import functools
from collections.abc import Callable
from typing import Any

from networks import losses
from networks.catalog import CLASS_LOSSES, VALUE_LOSSES
from networks.structure import arrays_in
from trainer.base.arrays import error_text
from trainer.base.errors import InputError, TrainerError, unknown_name
from trainer.base.mx import NDArray, mx
from trainer.base.user_code import is_reference, takes_no_arguments
from trainer.tasks.common.logits import class_logits, is_one_logit
from trainer.tasks.standard import StandardTask

SampleLoss = Callable[[Any, NDArray, bool], NDArray]
"""Takes the network's outputs as they are, the labels or targets, and whether this is training."""


def class_loss(task: StandardTask) -> SampleLoss:
    settings = task.config.loss
    if settings.name in (None, "cross_entropy"):
        return lambda outputs, labels, training: losses.cross_entropy(
            class_logits(outputs), labels, settings.label_smoothing, settings.smoothing, training
        )
    if settings.name in CLASS_LOSSES:
        return functools.partial(_margin_loss, getattr(losses, settings.name))
    return users_loss(task, CLASS_LOSSES)


def value_loss(task: StandardTask) -> SampleLoss:
    if (name := task.config.loss.name or "mse") in VALUE_LOSSES:
        return lambda outputs, targets, training: getattr(losses, name)(outputs, targets.astype("float32"))
    return users_loss(task, VALUE_LOSSES)


def _margin_loss(loss: Callable[..., NDArray], outputs: NDArray, labels: NDArray, training: bool) -> NDArray:
    if is_one_logit(outputs):  # what speaks for the second class speaks against the first
        outputs = mx.nd.concat(-outputs.reshape(-1, 1), outputs.reshape(-1, 1))
    return loss(outputs, labels.astype("float32"))


def users_loss(task: StandardTask, built_in: tuple[str, ...]) -> SampleLoss:
    if not is_reference(name := task.config.loss.name or ""):
        raise unknown_name(f"{task.name} loss", name, [*built_in, "FILE.py:FUNC"])
    function = task.load_code("loss.name")
    makes_gluon_loss = not isinstance(function.function, mx.gluon.Block) and takes_no_arguments(function.function)
    return functools.partial(_per_sample, name, function() if makes_gluon_loss else function)


def _per_sample(name: str, loss: Callable[..., Any], outputs: Any, labels: NDArray, training: bool) -> NDArray:
    # MXNet may report a failure only once its result is read. Training must not wait, and trial passes come before it.
    if waits := not mx.autograd.is_recording():
        for array in arrays_in(outputs):
            array.wait_to_read()
    try:
        values = loss(outputs, labels.astype("float32"))
        if waits and isinstance(values, mx.nd.NDArray):
            values.wait_to_read()
    except Exception as error:  # the user's own code may raise anything
        raise _failure(name, outputs, labels, error) from error
    if (shape := getattr(values, "shape", None)) not in ((len(labels),), (len(labels), 1)):
        raise InputError(
            f"The loss {name} must return one value for each sample, ({len(labels)},), not {shape}: do not reduce it."
        )
    return values.reshape(-1)


def _failure(name: str, outputs: Any, labels: NDArray, error: Exception) -> InputError:
    cause = error_text(error).removeprefix(f"{name} ") if isinstance(error, TrainerError) else error_text(error)
    shapes, cure = ", ".join(str(array.shape) for array in arrays_in(outputs)), ""
    if isinstance(outputs, list | tuple):
        cure = " It gets all the network's outputs together, as outputs[0], outputs[1] and so on."
    elif outputs.shape[1:] == (2,) and labels.ndim == 1:
        cure = " A loss for one logit needs a --network FILE.py:FUNC with one output."
    return InputError(
        f"The loss {name} fails on outputs of shape {shapes} and labels of shape {labels.shape}: "
        f"{cause.rstrip('.')}.{cure}"
    )
