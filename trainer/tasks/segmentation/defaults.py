"""A recipe for segmentation that suits two CPU cores."""

import math
from typing import Any

from data.images import ImageSet
from data.images.placement import Size
from trainer.config import Config
from trainer.tasks.common.annotated import usual_frame
from trainer.tasks.segmentation.spec import GLUONCV, UNETS

DEFAULT_NETWORK = "unet_resnet18"
_MOST_PIXELS = 512 * 384
_CROP_SIDE = 256
_BATCH_SIZE = 4
_WARMUP_STEPS = 30
_FEWEST_SAMPLES, _MOST_SAMPLES = 3000, 20_000
_USUAL_EPOCHS, _FEWEST_EPOCHS = 20, 3
_VALIDATIONS = 8
_FIRST_LAYERS = r"^(conv1|bn1|layer1)\."
"""They need the least change and take a third of a step."""


def frame_for(config: Config, images: ImageSet) -> Size:
    size = config.data.image_size
    height, width = size or usual_frame(images, _MOST_PIXELS, 8 if _network(config) in (*UNETS, *GLUONCV) else 32)
    return height, width


def training_defaults(config: Config, images: ImageSet) -> dict[str, Any]:
    network, frame = _network(config), frame_for(config, images)
    defaults: dict[str, Any] = {"network.name": network}
    if config.mode.tests:
        return defaults
    samples = min(max(_USUAL_EPOCHS * len(images), _FEWEST_SAMPLES), _MOST_SAMPLES)
    epochs = max(math.ceil(samples / len(images)), _FEWEST_EPOCHS)
    batch_size = config.data.batch_size if "data.batch_size" in config.given else _BATCH_SIZE
    steps_per_epoch = math.ceil(len(images) / (batch_size * config.update.accum_steps))
    steps = config.run.train_steps or (config.run.epochs or epochs) * steps_per_epoch
    between = math.ceil(steps / steps_per_epoch / _VALIDATIONS)
    defaults |= {
        "data.augment": () if images.scale.prepared else ("resized-crop", "flip", "colour"),
        "data.colour_strength": 0.25,
        "data.batch_size": _BATCH_SIZE,
        "run.epochs": epochs,
        "run.epochs_per_val": between,
        "run.save_every_epochs": between,
        "optimizer.lr": 0.002,
        "schedule.name": "cosine",
        "schedule.warmup_steps": min(_WARMUP_STEPS, steps // 4),
    }
    if network in UNETS:
        defaults["segmentation.crop_size"] = tuple(min(side, _CROP_SIDE) for side in frame)
    if network in GLUONCV and GLUONCV[network].classifier:
        defaults["optimizer.lr"] = 0.0001  # their heads ask for ten times the rate
    elif network in UNETS and config.network.pretrained and not config.network.freeze_backbone:
        defaults["network.backbone_lr_scale"] = 0.2
        if not config.update.trainable and images.scale.is_ordinary:
            defaults["update.frozen"] = _FIRST_LAYERS
    return defaults


def _network(config: Config) -> str:
    return config.network.name or (
        "unet_resnet50" if "resnet50" in (config.network.pretrained or "") else DEFAULT_NETWORK
    )
