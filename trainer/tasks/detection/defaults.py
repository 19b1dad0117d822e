"""A recipe for two CPU cores, from the number of pictures and the sizes of their objects."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data.boxes import Boxes
from data.images import ImageSet
from data.images.placement import Size
from networks.models.detectors.assignment import CELLS_PER_OBJECT
from networks.models.detectors.detector import CANDIDATES_PER_BOX
from trainer.config import Config
from trainer.tasks.common.annotated import usual_frame
from trainer.tasks.detection.spec import DEEPER_NETWORK, DEFAULT_NETWORK, DESIGNS

_OURS = DEFAULT_NETWORK, DEEPER_NETWORK
_MIN_SCORE = 0.45  # their scores estimate an IoU, and a box that overlaps much less than half is wrong
_FRAME_MULTIPLE = 32
_FEWEST_PIXELS, _MOST_PIXELS = 256 * 256, 384 * 448
_SMALL_OBJECT_SIDE = 16  # in the frame: two of the default network's finest cells
_SMALL_SHARE = 0.2
_PIXELS_TO_SEE = 4e8
_FEWEST_EPOCHS, _MOST_EPOCHS = 8, 150
_VALIDATIONS = 5
_RATE, _ZOO_RATE, _BACKBONE_RATE = 0.003, 0.001, 0.0003
_FROZEN = r"^(conv1|bn1|layer1)\.|\.(bn\d|downsample\.1)\."
"""The first layers need the least change and take a third of a step. A small batch would upset the batch norms."""


def default_network(config: Config) -> str:
    """GluonCV names a file of weights after its network."""
    weights = Path(config.network.pretrained or config.network.init_from or "").name
    named = (name for name in DESIGNS if name in weights)
    return next(named, DEEPER_NETWORK if "resnet50" in weights else DEFAULT_NETWORK)


def score_defaults(network: str) -> dict[str, Any]:
    return {"detection.min_score": _MIN_SCORE} if network in _OURS else {}


def default_frame(network: str, images: ImageSet, annotations: Sequence[Boxes]) -> Size:
    """As small as leaves the small objects visible, since time goes by pixels."""
    if network in DESIGNS and (side := DESIGNS[network].side):
        return side, side
    wanted = (_SMALL_OBJECT_SIDE / _small_side(images, annotations)) ** 2
    return usual_frame(images, min(max(wanted, _FEWEST_PIXELS), _MOST_PIXELS), _FRAME_MULTIPLE)


def _small_side(images: ImageSet, annotations: Sequence[Boxes]) -> float:
    """The side of a small object, as a share of its picture's. Each class has the same say, as it has in the score."""
    areas = [np.prod(each.boxes[:, 2:] - each.boxes[:, :2], axis=1) for each in annotations]
    sides = np.sqrt(np.concatenate([own / math.prod(images.size(index)) for index, own in enumerate(areas)]))
    if not (counts := ~np.concatenate([each.difficult | each.crowd for each in annotations])).any():
        return 1
    sides, labels = sides[counts], np.concatenate([each.labels for each in annotations])[counts]
    order = sides.argsort()
    say = np.cumsum(1 / np.bincount(labels)[labels[order]])
    return float(sides[order][np.searchsorted(say, _SMALL_SHARE * say[-1])])


def boxes_needed(annotations: Sequence[Boxes]) -> int:
    """Enough that suppression sees each cell of each object in the fullest picture, and so loses no object."""
    return min(math.ceil(max(map(len, annotations)) * CELLS_PER_OBJECT / CANDIDATES_PER_BOX), 10_000)


def training_defaults(config: Config, network: str, frame: Size, images: ImageSet) -> dict[str, Any]:
    pixels, settings = math.prod(frame), config.network
    epochs = min(max(round(_PIXELS_TO_SEE / (pixels * len(images))), _FEWEST_EPOCHS), _MOST_EPOCHS)
    batch_size = 4 if len(images) < 1000 else 8
    steps_per_epoch = math.ceil(
        len(images) / (config.data.batch_size if "data.batch_size" in config.given else batch_size)
    )
    steps = config.run.train_steps or (config.run.epochs or epochs) * steps_per_epoch // config.update.accum_steps
    # Validating or saving after each epoch of a few seconds would take longer than training.
    period = max(1, min(math.ceil(steps / steps_per_epoch / _VALIDATIONS), 1000 // steps_per_epoch))
    is_ours = network in _OURS
    rate = _RATE if is_ours else _ZOO_RATE
    defaults: dict[str, Any] = {
        "data.augment": ("resized-crop", "flip", *(["colour"] if not images.scale.prepared else [])),
        "data.colour_strength": 0.25,
        "data.batch_size": batch_size,
        "run.epochs": epochs,
        "run.epochs_per_val": period,
        "run.save_every_epochs": period,
        "optimizer.lr": rate,
        "schedule.name": "cosine",
        "schedule.warmup_steps": min(steps // 20, 200),
    }
    if settings.pretrained and not settings.freeze_backbone:
        defaults["network.backbone_lr_scale"] = round(_BACKBONE_RATE / rate, 2)
        if is_ours and not config.update.trainable:
            defaults["update.frozen"] = _FROZEN
    return defaults
