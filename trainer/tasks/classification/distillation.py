"""Learning from a teacher's softened predictions as well as from the labels, with GluonCV's loss."""

import functools
import logging

import numpy as np

from data.images import ImageBatches, Preprocessing
from data.labels import abridged
from data.loader import BatchRequest
from networks.runner import Shortcuts
from networks.structure import parameters
from networks.tuning import tune
from trainer.base.arrays import error_text, to_device
from trainer.base.errors import InputError
from trainer.base.internals import replace_value
from trainer.base.mx import Context, NDArray, mx
from trainer.checkpoints.formats import encode_params
from trainer.tasks.classification.spec import DistillationSettings
from trainer.tasks.classification.teachers import ABOUT_A_NETWORK, Teacher, find_teacher, saved_teacher
from trainer.tasks.common.images import ImageTask
from trainer.weights.matching import checkpoint_arrays

log = logging.getLogger(__name__)

_DESCRIPTION_FILE, _WEIGHTS_FILE = "teacher.json", "teacher.params"
_TRIAL_IMAGES = 32


def open_distillation(student: ImageTask) -> "Distillation | None":
    """The run keeps a copy of its teacher, so going on from it does not depend on what has become of the original."""
    settings, config = student.settings, student.config
    if not settings.teacher:
        if settings != DistillationSettings():
            log.warning("There is no --teacher, so the settings of distillation have no effect.")
        return None
    if config.mode.tests:
        return None
    if settings.hard_weight == 1:
        log.warning("With --hard-weight 1, the teacher has no effect.")
        return None
    found = functools.cache(lambda: find_teacher(student))
    is_inherited = config.network.continue_from and all(
        config.origin(f"distillation.{name}") in ("saved run", "default") for name in ("teacher", *ABOUT_A_NETWORK)
    )
    kept = student.fitted.get if is_inherited else functools.partial(student.fitted_to_data, has_training_data=True)
    description = kept(_DESCRIPTION_FILE, lambda: found().describe())
    weights = kept(_WEIGHTS_FILE, lambda: encode_params(found().weights))
    teacher = found() if found.cache_info().currsize else saved_teacher(student, description, weights)
    code = teacher.task.user_code().get("network.name")
    student.config = config.completed({"distillation.code": code and code.reference})
    if code:
        student.loaded_user_code["distillation.code"] = code
    distillation = Distillation(teacher, student)
    _try_teacher(distillation, student)
    return distillation


class Distillation:
    """The teacher sees the student's own inputs, augmented and mixed, but normalised as it was trained."""

    def __init__(self, teacher: Teacher, student: ImageTask) -> None:
        self._task, self._network, self._settings = teacher.task, teacher.network, student.settings
        self.columns = _columns(teacher.task.classes, student.classes)
        _check_shapes(teacher.task.preprocessing.shape, student.preprocessing.shape, self._settings.resize)
        self._scale, self._shift = _renormalisation(teacher.task.preprocessing, student.preprocessing)
        self._contexts: list[Context] = [mx.cpu()]
        arrays = checkpoint_arrays(self._network, teacher.weights)
        for name, parameter in parameters(self._network).items():
            parameter.grad_req = "null"
            replace_value(parameter, to_device(arrays[name], mx.cpu()), self._contexts)
        if student.config.devices.tuned:
            tune(self._network, shortcuts=Shortcuts(student.config.devices.fused_convolutions))

    def loss(self, hard: NDArray, logits: NDArray, inputs: NDArray) -> NDArray:
        """For each sample, from its loss against the label. The squared temperature keeps the gradients comparable."""
        temperature, share = self._settings.temperature, self._settings.hard_weight
        with mx.autograd.pause():
            targets = mx.nd.softmax(self.logits(inputs) / temperature)
        soft = -(targets * mx.nd.log_softmax(logits / temperature)).sum(axis=1)
        return share * hard + (1 - share) * temperature**2 * soft

    def logits(self, inputs: NDArray) -> NDArray:
        """The teacher's, for the student's classes in the student's order."""
        return self.all_logits(inputs).take(to_device(self.columns, inputs.context), axis=1)

    def all_logits(self, inputs: NDArray) -> NDArray:
        context, shape = inputs.context, self._task.preprocessing.shape
        if context not in self._contexts:
            self._contexts = [*self._contexts, context]
            self._network.collect_params().reset_ctx(self._contexts)
        if inputs.shape[2:] != shape[1:]:
            inputs = mx.nd.contrib.BilinearResize2D(inputs, height=shape[1], width=shape[2], align_corners=False)
        inputs = inputs * to_device(self._scale, context) + to_device(self._shift, context)
        batch = {"inputs": inputs, "labels": mx.nd.zeros(len(inputs), context, "int32")}
        return self._task.forward(self._network, batch, {}, False).outputs["scores"]


def _columns(taught: list[str], own: list[str]) -> np.ndarray:
    places = {name: place for place, name in enumerate(taught)}
    if missing := [name for name in own if name not in places]:
        raise InputError(
            f"The teacher does not know the classes {abridged(missing)}: it has {abridged(taught)}. "
            "If they are only named otherwise, give --classes, or for a teacher network --teacher-classes."
        )
    if taught != own:
        log.info("Matched this run's %d classes by name to the teacher's %d.", len(own), len(taught))
    return np.array([places[name] for name in own], np.int32)


def _check_shapes(taught: tuple[int, ...], own: tuple[int, ...], may_resize: bool) -> None:
    if len(taught) != len(own) or taught[0] != own[0]:
        raise InputError(f"The teacher takes inputs of shape {taught}, and this run's are {own}. Choose another.")
    if taught != own and not may_resize:
        raise InputError(
            f"The teacher was trained on images of {taught[1]}x{taught[2]}, and this run's are {own[1]}x{own[2]}. "
            f"Give --image-size {taught[1]},{taught[2]}, or scale them for it with --set distillation.resize=true."
        )


def _renormalisation(taught: Preprocessing, own: Preprocessing) -> tuple[np.ndarray, np.ndarray]:
    """The scale and shift that turn the student's inputs into the teacher's."""
    theirs, ours = ((each.scale.prepared, each.transforms, each.layout) for each in (taught, own))
    place = "For the teacher, this run's data"
    intake = taught.intake(own.scale, own.shape, place, are_files=False) if theirs == ours else None
    if not intake or intake.doubt:
        raise InputError(
            f"The teacher's data was prepared otherwise: {taught.layout or taught.transforms or taught.scale}, "
            f"against this run's {own.layout or own.transforms or own.scale}. Give both the same."
        )

    def converted(value: float) -> np.ndarray:
        inputs = np.full((1, own.shape[0], *(1 for _ in own.shape[1:])), value, np.float32)
        return taught.normalise(own.restore(inputs) * own.scale.white, intake.white)

    return converted(1) - converted(0), converted(0)


def _try_teacher(distillation: Distillation, student: ImageTask) -> None:
    """A teacher with wrong weights, inputs or classes still gives a loss, so its accuracy is shown."""
    images = student.data.splits["train"]
    indices = np.unique(np.linspace(0, len(images) - 1, _TRIAL_IMAGES).astype(int))
    batch = ImageBatches(images, student.preprocessing, seed=student.config.seed)(BatchRequest(0, 0, indices))
    inputs, labels = to_device(batch["inputs"], mx.cpu()), batch["labels"]
    try:
        outputs = distillation.all_logits(inputs).asnumpy()
    except Exception as error:  # the user's own code may raise anything
        raise InputError(f"The teacher fails on inputs of shape {inputs.shape[1:]}: {error_text(error)}") from error
    if not np.isfinite(outputs).all():
        raise InputError("The teacher's outputs are not finite. Check its weights.")
    if outputs.min() >= 0 and np.allclose(outputs.sum(axis=1), 1, atol=1e-4):
        raise InputError("The teacher gives probabilities, and must give logits. Remove its softmax.")
    right = int((outputs[:, distillation.columns].argmax(axis=1) == labels).sum())
    log.info("The teacher is right on %d of %d training images.", right, len(labels))
    if right <= np.bincount(labels).max():
        log.warning(
            "The teacher does no better than naming the commonest class. Check its weights, inputs and classes."
        )
